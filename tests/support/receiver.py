"""A loopback HTTPS receiver that keeps what it gets and answers as it is told."""

import asyncio
import inspect
import json
import ssl
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from tests.support.waiting import until


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    """By lower-case name."""
    body: bytes
    at: float
    status: int | None = None

    @cached_property
    def json(self):
        return json.loads(self.body)


class Receiver:
    def __init__(self, authority):
        self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self._context)
        self.requests = []
        self.in_flight = Counter()
        self.most_in_flight = Counter()
        self._scripts = defaultdict(lambda: deque([200]))
        self._connections = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(
            self._serve, "127.0.0.1", 0, ssl=self._context, backlog=2048
        )
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)
        await asyncio.sleep(0)

    def url(self, path="/hook"):
        return f"https://127.0.0.1:{self.port}{path}"

    def answer(self, *script, path="/hook"):
        """One step a request; the last repeats. A step is a status, an `Answer`, or a function of the request."""
        self._scripts[path] = deque(script)

    def hold(self, then=200, *, path="/hook"):
        """Requests get no answer until the returned event is set."""
        released = asyncio.Event()

        async def wait(_):
            await released.wait()
            return then

        self.answer(wait, path=path)
        return released

    def at(self, path="/hook"):
        return [request for request in self.requests if request.target.partition("?")[0] == path]

    async def wait(self, count=1, *, path="/hook", seconds=30):
        await until(lambda: len(self.at(path)) >= count, seconds)
        return self.at(path)

    async def _serve(self, reader, writer):
        self._connections.add(task := asyncio.current_task())
        try:
            with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
                while True:
                    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
                    headers = {
                        name.lower(): value.strip() for name, value in (line.split(":", 1) for line in lines)
                    }
                    body = await reader.readexactly(int(headers.get("content-length", 0)))
                    answer = await self._decide(Received(*first.split()[:2], headers, body, time.monotonic()))
                    head = "".join(f"{name}: {value}\r\n" for name, value in answer.headers.items())
                    head = f"HTTP/1.1 {answer.status} -\r\n{head}Content-Length: {len(answer.body)}\r\n\r\n"
                    writer.write(head.encode() + answer.body)
        finally:
            self._connections.discard(task)
            writer.transport.abort()

    async def _decide(self, request):
        path = request.target.partition("?")[0]
        self.requests.append(request)
        script = self._scripts[path]
        step = script.popleft() if len(script) > 1 else script[0]
        self.in_flight[path] += 1
        self.most_in_flight[path] = max(self.most_in_flight[path], self.in_flight[path])
        try:
            step = step(request) if callable(step) else step
            step = await step if inspect.isawaitable(step) else step
        finally:
            self.in_flight[path] -= 1
        answer = step if isinstance(step, Answer) else Answer(step)
        request.status = answer.status
        return answer
