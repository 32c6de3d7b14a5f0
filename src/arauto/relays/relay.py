"""The loop that every source shares: take, publish, settle.

It may be killed at any step. What it had not settled is read again under the same idempotency keys.
"""

import asyncio
import gc
import logging
import random
from collections.abc import Awaitable, Callable
from functools import partial

from arauto.errors import ArautoError, SetupError
from arauto.relays.publisher import NotNow, Publisher
from arauto.relays.source import PATIENCE_S, Opener, Source

log = logging.getLogger("arauto.relay")

_FIRST_WAIT_S, _LONGEST_WAIT_S, _LONGEST_ASKED_S = 0.1, 10.0, 60.0


class Relay:
    """With `once`, it returns when the source is empty, and raises where it would wait and try again."""

    def __init__(self, open_source: Opener, publisher: Publisher, *, once: bool = False) -> None:
        self._open_source = open_source
        self._publisher = publisher
        self._once = once
        self._failures = 0
        self._stopping = False
        self.published = 0
        self.refused = 0

    def stop(self) -> None:
        """Makes `run` return after the batch in hand."""
        self._stopping = True

    async def run(self) -> None:
        has_opened = False
        while True:
            # A broker counts each message that it hands over, and may drop one that comes back too often.
            await self._insist(self._publisher.check)
            try:
                async with asyncio.timeout(PATIENCE_S) as opening, self._open_source() as source:
                    opening.reschedule(None)
                    has_opened = True
                    log.info("Connected to the source.")
                    await self._drain(source)
                    return
            except _Stop as stop:
                raise stop.error from None
            except SetupError as error:
                # What was there at the start and is now missing may be on its way back.
                if not has_opened:
                    raise
                await self._wait(error)
            except Exception as error:
                await self._wait(ArautoError(f"The source failed: {type(error).__name__}: {error}"))

    async def _drain(self, source: Source) -> None:
        while not self._stopping:
            async with asyncio.timeout(PATIENCE_S):
                entries = await source.take()
                if not entries and self._once and await source.is_empty():
                    return
            if entries:
                try:
                    await self._insist(partial(self._publisher.publish, entries))
                except ArautoError as error:
                    raise _Stop(error) from None
                async with asyncio.timeout(PATIENCE_S):
                    await source.settle(entries)
                # httpx leaves each request's body in a reference cycle. A few large events make too few
                # objects to start the collector, and the bodies would pile up.
                gc.collect(1)
            refused = [entry for entry in entries if entry.refusal]
            for entry in refused:
                log.warning("Set aside %a: %s", entry.key or "a message", entry.refusal)
            self.refused += len(refused)
            self.published += len(entries) - len(refused)
            if self._failures:
                log.info("Relaying again.")
                self._failures = 0

    async def _insist(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                return await step()
            except NotNow as error:
                await self._wait(error, error.wait)

    async def _wait(self, error: ArautoError, asked: float = 0) -> None:
        # A rate limit says nothing is wrong.
        if self._once and not (isinstance(error, NotNow) and error.throttled):
            raise error
        longest = min(_FIRST_WAIT_S * 2 ** min(self._failures, 10), _LONGEST_WAIT_S)
        seconds = max(random.uniform(longest / 2, longest), min(asked, _LONGEST_ASKED_S))
        self._failures += 1
        log.warning("%s Trying again in %.1f s.", f"{str(error).rstrip('.')}.", seconds)
        await asyncio.sleep(seconds)


class _Stop(Exception):
    """Carries the server's last word past the handling of the source's errors."""

    def __init__(self, error: ArautoError) -> None:
        self.error = error
