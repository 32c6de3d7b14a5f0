"""Measures the time for which this process did not run: frozen, swapped out or starved of CPU."""

import asyncio
from collections import deque
from collections.abc import Callable
from math import inf
from time import monotonic

_TICK = 0.25
# A busy loop is this late in the ordinary way.
_NOTICEABLE = 0.1


class Stalls:
    def __init__(self, needed: Callable[[], bool]) -> None:
        self._loop = asyncio.get_running_loop()
        self._needed = needed
        self._spans: deque[tuple[float, float]] = deque(maxlen=512)
        self._due = inf
        self.timer: asyncio.TimerHandle | None = None

    def watch(self) -> None:
        """Goes on for as long as it is `needed`."""
        self._due = monotonic() + _TICK
        self.timer = self._loop.call_later(_TICK, self._tick)

    def _tick(self) -> None:
        if (now := monotonic()) - self._due > _NOTICEABLE:
            self._spans.append((self._due, now))
        self._due, self.timer = inf, None
        if self._needed():
            self.watch()

    def within(self, seconds: float) -> float:
        """How many of the last `seconds` were lost."""
        now = monotonic()
        # After a stall, a request's own timer may run ahead of the tick.
        spans = [*self._spans, (self._due, now)]
        return sum(max(0.0, end - max(start, now - seconds)) for start, end in spans)

    def close(self) -> None:
        if self.timer:
            self.timer.cancel()
