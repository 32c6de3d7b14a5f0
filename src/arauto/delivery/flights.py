"""A bounded cache of values that expire, each fetched once however many attempts wait for it."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from time import monotonic
from typing import Any, Protocol


class Expiring(Protocol):
    expires: float


class Flights[K: Hashable, V: Expiring]:
    def __init__(self, size: int) -> None:
        self._size = size
        self._values: dict[K, V] = {}
        self._fetching: dict[K, asyncio.Task[V]] = {}

    def fresh(self, key: K) -> V | None:
        value = self._values.get(key)
        return value if value is not None and value.expires > monotonic() else None

    async def get(self, key: K, fetch: Callable[[], Coroutine[Any, Any, V]]) -> V:
        if (value := self.fresh(key)) is not None:
            return value
        if (task := self._fetching.get(key)) is None:
            task = self._fetching[key] = asyncio.create_task(fetch())
            task.add_done_callback(lambda task: self._landed(key, task))
        # One waiter's timeout must not cancel the fetch that the others wait for.
        return await asyncio.shield(task)

    def _landed(self, key: K, task: asyncio.Task[V]) -> None:
        del self._fetching[key]
        self._values.pop(key, None)
        if not task.cancelled() and task.exception() is None:
            self._values[key] = task.result()
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]

    async def close(self) -> None:
        for task in self._fetching.values():
            task.cancel()
        await asyncio.gather(*self._fetching.values(), return_exceptions=True)
