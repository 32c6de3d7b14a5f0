"""Deliveries as CSV."""

import csv
import io
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import fields
from datetime import datetime

from arauto import views
from arauto.portal.visit import Visit
from arauto.service import browsing
from arauto.service.deliveries import Filters

_FIELDS = [field.name for field in fields(views.Delivery)]
# Few enough that writing them does not hold up deliveries.
_AT_ONCE = 250
# Where decimals have commas, a spreadsheet splits at semicolons whatever the quotes, so a cell can start there.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])""")


def cell(text: str) -> str:
    return _FORMULA.sub(r"\1'", text)


async def rows(visit: Visit, filters: Filters, endpoints: Mapping[str, views.Endpoint]) -> AsyncIterator[str]:
    def text(value: object) -> str:
        if isinstance(value, datetime):
            return value.astimezone(visit.words.zone).isoformat(timespec="milliseconds")
        return "" if value is None else cell(str(value))

    def row(delivery: views.Delivery) -> list[str]:
        endpoint = endpoints.get(delivery.endpoint_id)
        named = (endpoint.name, endpoint.url) if endpoint else (None, None)
        return [text(value) for value in (*(getattr(delivery, name) for name in _FIELDS), *named)]

    # Without the byte order mark, Excel misreads accents.
    yield "\ufeff" + _lines([[*_FIELDS, "endpoint_name", "endpoint_url"]])
    cursor: str | None = ""
    while cursor is not None:
        page = await browsing.page(*visit.on_tenant, filters, cursor, _AT_ONCE)
        cursor = page.next_cursor
        yield _lines(map(row, page.data))


def _lines(rows: Iterable[list[str]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()
