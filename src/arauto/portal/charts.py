"""Hourly counts, gathered into the columns of a chart in the viewer's zone."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from arauto.clock import to_instant
from arauto.portal.visit import Visit
from arauto.portal.wording import Wording
from arauto.service import activity

# Hours in a column, and columns.
_RANGES = {"day": (1, 24), "week": (6, 28), "month": (24, 30)}


@dataclass
class Column:
    start: datetime
    successes: int = 0
    failures: int = 0
    duration_ms: int = 0

    @property
    def attempts(self) -> int:
        return self.successes + self.failures

    @property
    def mean_ms(self) -> float:
        return self.duration_ms / self.attempts if self.attempts else 0


@dataclass(frozen=True)
class Chart:
    range: str
    columns: list[Column]
    total: Column
    top_attempts: int
    top_ms: int


async def load(visit: Visit, tenant_id: str | None, endpoint_id: str | None = None) -> Chart:
    name = visit.asked("range") if visit.asked("range") in _RANGES else "day"
    columns = [Column(start) for start in _starts(visit.words, *_RANGES[name])]
    total, edges = Column(columns[0].start), [to_instant(column.start) for column in columns]
    for hour in await activity.hours(visit.node, visit.caller, tenant_id, endpoint_id, total.start):
        for column in (columns[bisect_right(edges, hour.start) - 1], total):
            column.successes += hour.successes
            column.failures += hour.failures
            column.duration_ms += hour.duration_ms
    tops = _top(max(c.attempts for c in columns)), _top(max(c.mean_ms for c in columns))
    return Chart(name, columns, total, *tops)


def _starts(words: Wording, hours: int, columns: int) -> list[datetime]:
    """Hours are counted in UTC, so that a change of summer time repeats none. Longer columns follow the wall."""
    now = words.now.astimezone(UTC) if hours == 1 else words.now
    last = now.replace(hour=now.hour - now.hour % hours, minute=0, second=0, microsecond=0)
    return [last - timedelta(hours=hours * back) for back in reversed(range(columns))]


def _top(highest: float) -> int:
    """The next round number whose half is round too."""
    rounds = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10, 12, 16))
    return int(next(top for top in rounds if top >= highest))
