"""When to attempt a delivery, and when to pause an endpoint."""

import random
import re
from datetime import UTC
from email.utils import parsedate_to_datetime

from arauto.clock import MINUTE, SECOND, to_instant
from arauto.contracts.spec import Delivery, Pause

_DEFAULT_BACKOFF = 5 * SECOND
# One answer should not silence a whole endpoint for as long as it may delay its own delivery.
_LONGEST_BACKOFF = 5 * MINUTE
_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


class Schedule:
    def __init__(self, delivery: Delivery, pause: Pause) -> None:
        self._delivery = delivery
        self._pause = pause
        jitter = delivery.jitter
        self.waits = [(round(low * (1 - jitter)), round(high * (1 + jitter))) for low, high in delivery.waits]

    def first_attempt_at(self, occurred_at: int, now: int) -> int:
        delay = self._delivery.first_attempt_after
        return max(now, occurred_at + delay) if delay else now

    def next_attempt_at(
        self, failures: int, now: int, retry_after: str | None, rng: random.Random
    ) -> int | None:
        """`failures` counts the one that has just happened. None when no attempt is left."""
        if failures > len(self.waits):
            return None
        asked = _asked_wait(retry_after, now, self._delivery.retry_after_up_to or 0)
        return now + max(rng.randint(*self.waits[failures - 1]), asked or 0)

    def endpoint_backoff(self, retry_after: str | None, now: int) -> int:
        """For how long a 429 holds back the whole endpoint."""
        cap = min(_LONGEST_BACKOFF, self._delivery.retry_after_up_to or _LONGEST_BACKOFF)
        asked = _asked_wait(retry_after, now, cap)
        return min(_DEFAULT_BACKOFF, cap) if asked is None else asked

    def pause_reason(
        self, *, status_code: int | None, failures: int, failing_since: int, now: int
    ) -> str | None:
        """After a failed attempt. `failures` in a row, this one included, began at `failing_since`."""
        pause = self._pause
        if pause.on_410 and status_code == 410:
            return "gone"
        if pause.after_failures is not None and failures >= pause.after_failures:
            return "failures"
        if pause.after_failing_for is not None and now - failing_since >= pause.after_failing_for:
            return "failing"
        return None


def _asked_wait(header: str | None, now: int, cap: int) -> int | None:
    """The wait in a Retry-After header, in seconds or as an HTTP date. None for anything else."""
    if not header:
        return None
    if _SECONDS.fullmatch(header.strip()):
        return round(min(float(header.strip()) * SECOND, cap))
    try:
        moment = parsedate_to_datetime(header)
        # HTTP's asctime form names no zone and means GMT.
        instant = to_instant(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except ValueError, OverflowError:
        return None
    return max(0, min(instant - now, cap))
