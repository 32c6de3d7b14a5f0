"""What probes and scrapes read from the database, at a cost that does not grow with how often they ask."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from time import monotonic
from typing import Any

from arauto.delivery.flights import Flights
from arauto.errors import Unavailable

# Under Prometheus's default timeout of 10 s.
_PATIENCE_SECONDS = 8
_LONGEST_REUSE_SECONDS = 60


@dataclass
class _Kept[T]:
    value: T
    expires: float


class Reading[T]:
    def __init__(self, read: Callable[[], Coroutine[Any, Any, T]], *, reuse: int) -> None:
        """A value is used again for `reuse` times as long as it took to read."""
        self._read = read
        self._reuse = reuse
        self._flights: Flights[None, _Kept[T]] = Flights(1)

    async def get(self) -> T | None:
        """None if the database is down or does not answer."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return (await self._flights.get(None, self._fetch)).value
        except Unavailable, TimeoutError:
            return None

    async def _fetch(self) -> _Kept[T]:
        started = monotonic()
        value, ended = await self._read(), monotonic()
        return _Kept(value, ended + min(self._reuse * (ended - started), _LONGEST_REUSE_SECONDS))

    async def close(self) -> None:
        await self._flights.close()
