"""Calls to a server's API from Python, for setting up and for paced publishes.

It writes prebuilt bytes to a socket: a general HTTP client takes longer over a request than Arauto does.
"""

import asyncio
from collections.abc import Iterable
from contextlib import closing
from urllib.parse import urlsplit

import httptools
import uvloop

from bench import BenchError
from bench.dialects import Call
from bench.servers import Server

CALL_TIMEOUT_S = 60
SETUP_CONNECTIONS = 16

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class _Answer:
    def __init__(self) -> None:
        self.body = b""
        self.complete = False

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.complete = True


class Pool:
    """Opens another connection whenever all are busy, so that no request waits behind a slow one."""

    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)
        self._idle: list[Stream] = []

    async def send(self, request: bytes) -> bytes:
        """The status, a space and the body."""
        async with asyncio.timeout(CALL_TIMEOUT_S):
            reader, writer = await self._take()
            writer.write(request)
            answer = _Answer()
            parser = httptools.HttpResponseParser(answer)
            while not answer.complete:
                if not (data := await reader.read(65536)):
                    raise BenchError("The server closed a connection without answering.")
                parser.feed_data(data)
        self._idle.append((reader, writer))
        return b"%d %s" % (parser.get_status_code(), answer.body)

    def close(self) -> None:
        for _, writer in self._idle:
            writer.close()

    async def _take(self) -> Stream:
        while self._idle:
            reader, writer = self._idle.pop()
            if not reader.at_eof():
                return reader, writer
            writer.close()
        return await asyncio.open_connection(self._address.hostname, self._address.port or 80)


def make_calls(server: Server, calls: Iterable[Call]) -> None:
    """Makes the calls, in no fixed order. Each must succeed."""
    waiting = iter(calls)

    async def work() -> None:
        with closing(Pool(server.url)) as pool:
            for call in waiting:
                answer = await pool.send(server.request(call))
                if not answer.startswith(b"2"):
                    raise BenchError(f"{call.method} {call.path} answered {answer[:500]!r}")

    async def work_together() -> None:
        await asyncio.gather(*(work() for _ in range(SETUP_CONNECTIONS)))

    uvloop.run(work_together())
