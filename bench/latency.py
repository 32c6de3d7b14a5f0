"""Time from publish to arrival at a steady rate.

nginx logs whole milliseconds, so here one Python process is both publisher and receiver, on one clock.
"""

import asyncio
import gc
import re
import socket
import ssl
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import httptools
import uvloop

from bench import BenchError
from bench.calls import Pool
from bench.load import EVENT_ID, accepted_ids
from bench.receiver import STALL_TIMEOUT_S
from bench.samples import ID_HEADERS, ID_IN_BODY, LONG_AGO, SERIAL, timestamp

RATE = 200
# Where a contract delays the first attempt, events are dated to fall due this long after their publish.
DUE_AFTER_S = 0.5
_ID_HEADERS = {name.encode() for name in ID_HEADERS}
_ID_IN_BODY = re.compile(ID_IN_BODY.encode())


class _Connection(asyncio.Protocol):
    def __init__(self, arrived: dict[bytes, float], transports: list[asyncio.Transport]) -> None:
        self._arrived = arrived
        self._transports = transports
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        self._transports.append(transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._id = self._body = b""

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() in _ID_HEADERS:
            self._id = value

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        now = time.time()
        self._arrived.setdefault(self._id or _ID_IN_BODY.findall(self._body)[0], now)
        self._transport.write(b"HTTP/1.1 204 No Content\r\n\r\n")


class Stopwatch:
    """Holds its port from the start, so that endpoints can be pointed at it before `measure` serves it."""

    def __init__(self, certificate: Path, first_attempt_after: float) -> None:
        self._delay = first_attempt_after
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate)

    def url(self, number: int) -> str:
        return f"https://127.0.0.1:{self._socket.getsockname()[1]}/{number}"

    def close(self) -> None:
        self._socket.close()

    def measure(
        self, url: str, requests: Sequence[bytes], serials: Iterator[int], warm_up: float, seconds: float
    ) -> dict[str, float]:
        count = round((warm_up + seconds) * RATE)
        paced = [requests[n % len(requests)].replace(SERIAL, b"%d" % next(serials)) for n in range(count)]
        # A collection here would pass for the server's delay.
        gc.disable()
        try:
            delays = uvloop.run(self._time(url, paced))[round(warm_up * RATE) :]
        finally:
            gc.enable()
        cuts = statistics.quantiles(delays, n=100, method="inclusive")
        return {"events": len(delays), "p50_ms": cuts[49], "p99_ms": cuts[98], "max_ms": max(delays)}

    async def _time(self, url: str, requests: Sequence[bytes]) -> list[float]:
        arrived: dict[bytes, float] = {}
        transports: list[asyncio.Transport] = []
        loop = asyncio.get_running_loop()
        listener = await loop.create_server(
            lambda: _Connection(arrived, transports), sock=self._socket, ssl=self._tls, backlog=1024
        )
        try:
            sent = await _publish_paced(url, requests, self._delay)
            accepted_ids([answer for _, answer in sent], 1)
            published = {EVENT_ID.findall(answer)[0]: at for at, answer in sent}
            with suppress(TimeoutError):
                async with asyncio.timeout(STALL_TIMEOUT_S):
                    while not published.keys() <= arrived.keys():
                        await asyncio.sleep(0.25)
        finally:
            listener.close()
            for transport in transports:
                transport.close()
        if missing := published.keys() - arrived.keys():
            raise BenchError(f"{len(missing):,} of {len(published):,} accepted events did not arrive.")
        return [(arrived[event] - at) * 1000 for event, at in published.items()]


async def _publish_paced(url: str, requests: Sequence[bytes], delay: float) -> list[tuple[float, bytes]]:
    """Sends on the beat whether or not earlier requests were answered, so a stall delays many events."""
    with closing(Pool(url)) as pool:

        async def publish(request: bytes) -> tuple[float, bytes]:
            due = time.time()
            if delay:
                due = round(due + DUE_AFTER_S, 3)
                request = request.replace(LONG_AGO.encode(), timestamp(due - delay).encode())
            return due, await pool.send(request)

        tasks = []
        began = time.perf_counter()
        for number, request in enumerate(requests):
            await asyncio.sleep(began + number / RATE - time.perf_counter())
            tasks.append(asyncio.create_task(publish(request)))
        return await asyncio.gather(*tasks)
