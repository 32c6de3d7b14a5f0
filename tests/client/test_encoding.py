import enum
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from types import MappingProxyType
from typing import Any
from uuid import UUID

import msgspec
import pydantic
import pytest
from django.utils.safestring import mark_safe

from arauto.encoding import encode
from arauto.errors import Invalid

NAN = float("nan")


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Line:
    price: Any


class Order(pydantic.BaseModel):
    order_id: int = pydantic.Field(default=7, alias="orderId")
    total: Decimal = Decimal("19.90")
    site: pydantic.HttpUrl = pydantic.HttpUrl("https://127.0.0.1/a")
    lines: list[Line] = []
    weight: float | None = None


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"z": 1, "a": None, "t": "ação 😱"}, '{"z":1,"a":null,"t":"ação 😱"}'),
        ([Decimal("1.10"), Decimal("0.1234567890123456789012")], "[1.10,0.1234567890123456789012]"),
        ([2**80, None, msgspec.Raw(b"1.50")], f"[{2**80},null,1.50]"),
        ([datetime(2026, 1, 2, 3, 4, tzinfo=UTC), date(2026, 1, 2)], '["2026-01-02T03:04:00Z","2026-01-02"]'),
        ([UUID(int=1), Colour.RED], '["00000000-0000-0000-0000-000000000001","red"]'),
        (MappingProxyType({"a": mark_safe("<b>")}), '{"a":"<b>"}'),
        (Line(Decimal("2.00")), '{"price":2.00}'),
        (
            Order(lines=[Line(Decimal("0.10"))]),
            '{"orderId":7,"total":19.90,"site":"https://127.0.0.1/a","lines":[{"price":0.10}],"weight":null}',
        ),
    ],
)
def test_values_are_written_as_they_are(value, text):
    assert encode(value) == text.encode()


def looped():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (NAN, "$ is nan"),
        ({"a": [1, {"b": float("-inf")}]}, "$.a[1].b is -inf"),
        ([2**80, msgspec.Raw(b"1"), {NAN}], "$[2][0] is nan"),
        (Line(Decimal("NaN")), "$.price is NaN"),
        (Order(weight=float("inf")), "$.weight is inf"),
        (Order(lines=[Line(NAN)]), "$.lines[0].price is nan"),
        ({"a": "\ud800"}, "lone surrogate"),
        ({"a": object()}, "no JSON form for object"),
        (looped(), "contains itself"),
    ],
)
def test_what_json_cannot_hold_is_refused(value, cause):
    with pytest.raises(Invalid) as refusal:
        encode(value)
    assert cause in str(refusal.value)
