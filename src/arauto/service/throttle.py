"""The publish rate limit of each API key: a bucket that holds one second's events."""

from math import ceil

from arauto.clock import SECOND
from arauto.errors import Busy


class Throttle:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._full_at: dict[int | None, float] = {}

    def take(self, key_pk: int | None, events: int, now: int) -> None:
        """A batch may overdraw the bucket, or one larger than the limit could never pass."""
        full_at = max(self._full_at.get(key_pk, 0), now)
        if full_at >= now + SECOND:
            busy = Busy("This key may publish {limit} events a second.", limit=self._per_second)
            busy.retry_after = max(1, ceil((full_at - now) / SECOND) - 1)
            raise busy
        self._full_at[key_pk] = full_at + events * SECOND / self._per_second
