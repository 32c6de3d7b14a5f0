"""A verified event, and its place in the order of its object's events."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from arauto.contracts import Contract
from arauto.contracts.template import value_at


@dataclass(frozen=True, slots=True)
class Event:
    """`id` and `type` are None where the contract sends none, and `sent_at` where it signs no time.

    `body` is the whole parsed document, and `raw` its bytes. Only the inbox sets `stale` and `attempt`.
    """

    id: str | None
    type: str | None
    data: Any
    body: Any = field(repr=False)
    raw: bytes = field(repr=False)
    sent_at: datetime | None = None
    test: bool = False
    stale: bool = False
    attempt: int = 1


def object_in(contract: Contract, event: Event) -> list[Any] | None:
    """What tells the event's object from every other, where the contract names it."""
    order = contract.order_of(event.type or "")
    if order is None or order.per is None or (found := _at(event, order.per)) is None:
        return None
    return [order.per, str(found)]


def tenant_in(contract: Contract, event: Event) -> list[Any]:
    paths = contract.wire.body.paths
    return [value_at(event.body, path) for name, path in paths.items() if name.startswith("tenant.")]


def position_of(contract: Contract, event: Event) -> float | None:
    """A number or an ISO 8601 time, as a number. A float holds today's times to the microsecond."""
    order = contract.order_of(event.type or "")
    value: Any = _at(event, order.by) if order else None
    for read in (float, _seconds):
        try:
            position = read(value)
        except TypeError, ValueError, OverflowError:
            continue
        return position if math.isfinite(position) else None
    return None


def _seconds(text: Any) -> float:
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _at(event: Event, path: str) -> Any:
    return value_at(event.body, path.split("."))
