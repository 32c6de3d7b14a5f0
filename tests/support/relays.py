"""Relays for the tests of the outbox, the brokers and the examples."""

import asyncio
import subprocess
from contextlib import asynccontextmanager, contextmanager

import httpx

from arauto.client import AsyncClient
from arauto.relays.address import opener_of
from arauto.relays.publisher import Publisher
from arauto.relays.relay import Relay
from tests.support.process import ARAUTO, environment
from tests.support.waiting import until


@asynccontextmanager
async def _relay(source, server, key, once):
    # With no certificates to load, a client is made at once.
    async with httpx.AsyncClient(verify=False, trust_env=False) as http:
        client = AsyncClient(server.url, key or server.key, retries=0, http=http)
        yield Relay(opener_of(str(source)), Publisher(client), once=once)


async def relay_once(source, server, key=None):
    """How many it published, and how many it set aside."""
    async with _relay(source, server, key, once=True) as relay:
        await relay.run()
    return relay.published, relay.refused


@asynccontextmanager
async def relaying(source, server, key=None):
    async with _relay(source, server, key, once=False) as relay:
        task = asyncio.create_task(relay.run())
        try:
            yield relay
        finally:
            assert not task.cancelled(), "The relay ended by itself."
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()


@contextmanager
def relay_process(source, server, *flags):
    env = environment(url=server.url, api_key=server.key, source=source)
    with subprocess.Popen([*ARAUTO, "relay", *flags], env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


async def feed(server, tenant="acme"):
    events, page = [], {"next_cursor": "", "has_more": True}
    while page["has_more"]:
        page = await server.call("GET", f"{tenant}/events", limit=1000, cursor=page["next_cursor"])
        events += page["data"]
    return events


async def numbers(server, at_least=0, seconds=30):
    """The `n` of each event's data, in the feed's order."""

    async def enough():
        return [found] if len(found := await feed(server)) >= at_least else None

    [events] = await until(enough, seconds)
    return [event["data"]["n"] for event in events]


class Gate:
    """Stands before a server. It can answer in the server's place, or hold back the server's answers."""

    def __init__(self, server):
        self.key = server.key
        self.answer = None
        self.answered = 0
        self.open = asyncio.Event()
        self.open.set()
        self._server = server
        self._tasks = set()

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        try:
            lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[1:-2]
            headers = httpx.Headers([line.split(": ", 1) for line in lines])
            body = await reader.readexactly(int(headers["content-length"]))
            if self.answer:
                status, content = self.answer
                self.answered += 1
            else:
                response = await self._server.http.post("/v1/events", content=body, headers=headers)
                status, content = response.status_code, response.content
                if b'"type"' in body:
                    await self.open.wait()
            if status:
                head = f"HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {len(content)}\r\n\r\n"
                writer.write(head.encode() + content)
        except asyncio.CancelledError, asyncio.IncompleteReadError, OSError:
            pass
        finally:
            writer.close()
