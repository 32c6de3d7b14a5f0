"""What the relay needs of an outbox or a broker."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from arauto.relays.entry import Entry

# The server's default limit on a batch's events, and a quarter of that on its size.
BATCH_EVENTS = 1000
BATCH_BYTES = 4 * 1024 * 1024
# How long `take` waits on a quiet source, and how long any other step may last.
IDLE_S = 1.0
PATIENCE_S = 60.0
_CLOSING_S = 5.0


class Source(Protocol):
    """One connection. After any error the relay drops it and opens another, which reads again whatever
    was not settled."""

    async def take(self) -> list[Entry]:
        """The next entries in order, or none after a short wait."""

    async def settle(self, entries: Sequence[Entry]) -> None:
        """Keeps each entry that has a `refusal` somewhere durable, and only then lets go of them all."""

    async def is_empty(self) -> bool:
        """Whether nothing is left to take."""


Opener = Callable[[], AbstractAsyncContextManager[Source]]


async def closing_soon(close: Callable[[], Awaitable[object]]) -> None:
    """A client whose broker is gone may hang or raise as it closes, and would hide why it is being closed.

    aiokafka even lets out the cancellation of one of its own tasks, which would end the relay.
    """
    closing = asyncio.gather(close(), return_exceptions=True)
    try:
        await asyncio.wait([closing], timeout=_CLOSING_S)
    finally:
        closing.cancel()
