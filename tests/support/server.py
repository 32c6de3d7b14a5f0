"""A whole Arauto in the test's own process, on a clock that the test moves."""

import asyncio
from contextlib import AsyncExitStack

from arauto.api.server import bind, serving
from arauto.clock import Clock
from arauto.contracts import parse_duration
from arauto.service import chores
from arauto.settings import Settings
from tests.support.api import API_KEY, SECRET_KEY, Api


class StillClock(Clock):
    """Starts at the real time, so that other people's verifiers accept the first requests."""

    def __init__(self):
        self.instant = super().now()

    def now(self):
        return self.instant


def settings_for(database, ca_file):
    return {
        "database": database,
        "listen": "127.0.0.1:0",
        "api_key": API_KEY,
        "secret_key": SECRET_KEY,
        "allow_networks": "127.0.0.0/8",
        "ca_file": ca_file,
    }


class Server(Api):
    def __init__(self, settings, clock):
        self._listener, self.settings = bind(Settings(**settings))
        self._stack = AsyncExitStack()
        super().__init__(self.settings.base_url, clock)

    async def start(self):
        self.node = await self._stack.enter_async_context(serving(self.settings, self._listener, self.clock))
        return self

    async def stop(self):
        await self.http.aclose()
        await self._stack.aclose()

    async def drain(self):
        """Returns once every attempt that is due has been made and recorded."""
        await asyncio.wait_for(self.node.worker.drain(), 60)

    async def advance(self, span):
        """Moves the clock by a duration such as "30s", or by milliseconds, and drains."""
        self.clock.instant += parse_duration(span) if isinstance(span, str) else span
        await self.drain()

    async def do_chores(self):
        """Does all background work that is waiting, and drains."""
        for chore in chores.CHORES:
            while await chore(self.node):
                pass
        await self.drain()
