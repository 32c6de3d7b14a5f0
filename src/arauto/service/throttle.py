"""The publish rate limit of each API key: a bucket that holds one second's events."""

from math import ceil

from arauto.clock import SECOND
from arauto.errors import Busy


class Throttle:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        # How long each bucket needed to fill, and when. A clock that is set back then adds nothing to it.
        self._debts: dict[int | None, tuple[float, int]] = {}

    def take(self, key_pk: int | None, events: int, now: int) -> None:
        """A batch may overdraw the bucket, or one larger than the limit could never pass."""
        debt, at = self._debts.get(key_pk, (0, now))
        debt = max(0, debt - max(0, now - at))
        if debt >= SECOND:
            self._debts[key_pk] = debt, now
            busy = Busy("This key may publish {limit} events a second.", limit=self._per_second)
            busy.retry_after = max(1, ceil(debt / SECOND) - 1)
            raise busy
        self._debts[key_pk] = debt + events * SECOND / self._per_second, now
