"""Svix's lists: their filters, and iterators that go forward or, after a "-", back."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import Depends, Query

from arauto.clock import to_instant
from arauto.service.two_way_pages import TwoWayPage, Walk
from arauto.store.walks import Sieve

Json = dict[str, Any]
Order = Literal["ascending", "descending"]


@dataclass(frozen=True)
class Paging:
    cursor: str | None
    back: bool
    limit: int

    def walk(self, order: Order) -> Walk:
        return Walk(self.cursor, (order == "ascending") != self.back, self.limit)

    def page[T](self, found: TwoWayPage[T], show: Callable[[T], Json]) -> Json:
        data, first, last = [show(item) for item in found.items], found.first, found.last
        if self.back:
            data, first, last = data[::-1], last, first
        return {"data": data, "iterator": last, "prevIterator": first and f"-{first}", "done": not found.more}


async def _paging(limit: Annotated[int, Query(ge=1, le=250)] = 50, iterator: str = "") -> Paging:
    return Paging(iterator.removeprefix("-") or None, iterator.startswith("-"), limit)


ThePaging = Annotated[Paging, Depends(_paging)]


def instant_of(moment: datetime) -> int:
    """The Python SDK sends a time with no zone as it is, and means UTC."""
    return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


async def _sieve(
    event_types: Annotated[list[str] | None, Query()] = None,
    bracketed: Annotated[list[str] | None, Query(alias="event_types[]", include_in_schema=False)] = None,
    channel: str | None = None,
    before: datetime | None = None,
    after: datetime | None = None,
) -> Sieve:
    types = [
        name for names in (*(event_types or ()), *(bracketed or ())) for name in names.split(",") if name
    ]
    start, end = (instant_of(moment) if moment else None for moment in (after, before))
    return Sieve(types or None, channel or None, start, end)


TheSieve = Annotated[Sieve, Depends(_sieve)]


async def _history_paging(paging: ThePaging, sieve: TheSieve) -> Paging:
    """With `after` alone, Svix gives the page that comes right after that time, not the newest."""
    if paging.cursor is None and sieve.before is None and sieve.after is not None:
        return Paging(None, True, paging.limit)
    return paging


HistoryPaging = Annotated[Paging, Depends(_history_paging)]
