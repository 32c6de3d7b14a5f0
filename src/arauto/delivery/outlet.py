"""Chooses who sends: this process while little is in flight, and a courier once much is."""

import asyncio
from collections.abc import Callable
from time import monotonic

from arauto.delivery.courier import Courier
from arauto.delivery.sender import Sender

# With fewer requests in flight, the way to another process and back would only add to their latency.
BUSY = 32
# A courier is dismissed, and one that failed is replaced, only after this long. Starting one takes 0.3 s of CPU.
CALM_SECONDS = 30.0
_LOOK_SECONDS = 2.0


class Outlet:
    def __init__(self, make_sender: Callable[[], Sender], *, couriers: bool) -> None:
        """`make_sender` is pickled for the courier, so that both send by the same rules."""
        self._make_sender = make_sender
        self._couriers = couriers
        self._busy_at = 0.0
        self._courier: Courier | None = None
        self._employing: asyncio.Task[None] | None = None
        self.sender = make_sender()
        self.sender.on_room(self._changed)
        self.current: Sender | Courier = self.sender
        # Called when `current.opening` may have fallen.
        self.on_room: Callable[[], None] = lambda: None

    def courier_for(self, in_flight: int) -> Courier | None:
        """The courier, if one is ready. Starts one if it is time to."""
        if in_flight >= BUSY:
            self._busy_at = monotonic()
            if self._couriers and self._employing is None:
                self._employing = asyncio.create_task(self._employ())
        return None if isinstance(self.current, Sender) else self.current

    def _changed(self) -> None:
        self.current = self._courier if self._courier and self._courier.ready else self.sender
        self.on_room()

    async def _employ(self) -> None:
        self._courier = courier = Courier(self._make_sender, self._changed)
        try:
            while not courier.task.done():
                await asyncio.wait([courier.task], timeout=_LOOK_SECONDS)
                self._courier = courier if monotonic() - self._busy_at < CALM_SECONDS else None
                self._changed()
                if self._courier is None and courier.idle:
                    return
            await asyncio.sleep(CALM_SECONDS)
        finally:
            self._courier, self.current = None, self.sender
            courier.task.cancel()
            await asyncio.wait([courier.task])
            self._employing = None

    async def close(self) -> None:
        self._couriers = False
        if self._employing:
            self._employing.cancel()
            await asyncio.wait([self._employing])
        await self.sender.close()
