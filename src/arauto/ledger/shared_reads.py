"""Look-ups by key that share their reads. Those who ask while one read is under way share the next."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping


class SharedReads[K, V]:
    def __init__(self, read: Callable[[list[K]], Awaitable[Mapping[K, V]]]) -> None:
        self._read = read
        self._waiting: list[tuple[Collection[K], asyncio.Future[Mapping[K, V]]]] = []
        self._task: asyncio.Task[None] | None = None

    def get(self, keys: Collection[K]) -> asyncio.Future[Mapping[K, V]]:
        """All that was found by a read that began after this call, others' keys among them."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Mapping[K, V]] = loop.create_future()
        self._waiting.append((keys, future))
        if self._task is None:
            self._task = loop.create_task(self._run())
        return future

    async def _run(self) -> None:
        try:
            while self._waiting:
                await self._read_once()
        finally:
            self._task = None

    async def _read_once(self) -> None:
        waiting, self._waiting = self._waiting, []
        try:
            found = await self._read(list({key for keys, _ in waiting for key in keys}))
        except Exception as error:
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
        else:
            for _, future in waiting:
                if not future.done():
                    future.set_result(found)
