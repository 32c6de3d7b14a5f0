"""Time. Inside Arauto an instant is whole milliseconds since the Unix epoch, and a span is milliseconds."""

import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class Clock:
    """The wall clock. Every decision reads it here, so a test can pass one that it moves by hand."""

    def now(self) -> int:
        return time.time_ns() // 1_000_000


def to_datetime(instant: int) -> datetime:
    return _EPOCH + instant * _MILLISECOND


def to_instant(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND
