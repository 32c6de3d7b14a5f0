"""A second process that sends a busy node's requests, so that TLS and libcurl have a core of their own."""

import asyncio
import logging
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable
from itertools import count
from typing import Any

from arauto.delivery.link import Link, Orders, Report
from arauto.delivery.outcome import Failure
from arauto.delivery.sender import Done, Route, Sender, report
from arauto.version import VERSION

log = logging.getLogger("arauto")

ROLL_CALL_SECONDS = 1.0
# Counted, not timed, so that a stall of the whole machine is not taken for the courier's.
_MISSED_CALLS = 10
# -P keeps the working directory out of the import path.
_COMMAND = [sys.executable, "-P", "-m", "arauto.delivery.courier_main", VERSION]
_LOST = Failure("resources", "The process that was sending it ended.", own_fault=True)


class _Number:
    """A route's number at the courier, which hears of it when the node lets go of the route."""

    __slots__ = ("answered", "closed", "value")

    def __init__(self, value: int, closed: list[int]) -> None:
        self.value, self.closed, self.answered = value, closed, False

    def __del__(self) -> None:
        self.closed.append(self.value)


def _launch() -> tuple[subprocess.Popen[bytes], socket.socket]:
    """Not by the event loop, which would fork this whole process with its threads."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ARAUTO_")}
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = subprocess.Popen(
            _COMMAND, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, env=environment
        )
        return process, socket.socket(fileno=ours.detach())


class Courier:
    """Sends as a `Sender` does, once it is `ready`. If it ends, its attempts end as our own fault."""

    def __init__(self, make_sender: Callable[[], Sender], changed: Callable[[], None]) -> None:
        """`changed` is called when `ready` changes or `opening` falls."""
        self._loop = asyncio.get_running_loop()
        self._changed = changed
        self._link = Link(Report, self._received, self._lost)
        self._numbers = count()
        self._flights: dict[int, tuple[Done, object, _Number]] = {}
        self._orders: Orders | None = None
        self._closed: list[int] = []
        self._unseen = self._missed = 0
        self._ended = asyncio.Event()
        self.ready = self.behind = False
        self.opening = 0
        self.task = self._loop.create_task(self._run(make_sender))

    async def _run(self, make_sender: Callable[[], Sender]) -> None:
        try:
            process, ours = _launch()
        except OSError as error:
            log.warning("The courier cannot be started, so this process sends by itself: %s", error)
            return
        try:
            transport, _ = await self._loop.connect_accepted_socket(lambda: self._link, ours)
            try:
                self._link.send(Orders(pickle.dumps(make_sender), roll_call=True))
                await self._watch()
            finally:
                transport.abort()
        finally:
            self._lost()
            process.kill()
            flights, self._flights = self._flights, {}
            for done, token, _ in flights.values():
                self._loop.call_soon(done, token, _LOST.outcome(0))
            await asyncio.to_thread(process.wait)

    async def _watch(self) -> None:
        while self._missed < _MISSED_CALLS:
            try:
                async with asyncio.timeout(ROLL_CALL_SECONDS):
                    await self._ended.wait()
                break
            except TimeoutError:
                if self._flights or not self.ready:
                    self._missed += 1
                    self._next_orders().roll_call = True
        log.error("The courier has ended or fallen silent. Its attempts will be made again.")

    def _lost(self) -> None:
        self.ready = False
        self._ended.set()
        self._changed()

    @property
    def idle(self) -> bool:
        return not self._flights

    def send(
        self, route: Route, headers: list[str], body: bytes, done: Done, token: object, good_until: float
    ) -> None:
        orders = self._orders or self._next_orders()
        orders.good_until = good_until
        number: Any = route.abroad
        if number is None or number.closed is not self._closed:
            number = route.abroad = _Number(next(self._numbers), self._closed)
            orders.opened.append((number.value, pickle.dumps(route.recipe)))
        if not number.answered:
            orders.cold += 1
            self._unseen += 1
            self.opening += 1
        ticket = next(self._numbers)
        self._flights[ticket] = done, token, number
        orders.requests.append((ticket, number.value, headers, body))

    def _next_orders(self) -> Orders:
        if self._orders is None:
            self._orders = Orders()
            self._loop.call_soon(self._send, self._orders)
        return self._orders

    def _send(self, orders: Orders) -> None:
        self._orders = None
        while self._closed:
            orders.closed.append(self._closed.pop())
        self._link.send(orders)

    def _received(self, news: Report) -> None:
        self._unseen -= news.cold
        opening = self._unseen + news.opening
        changed = opening < self.opening or not self.ready
        self.ready, self.opening, self.behind, self._missed = True, opening, news.behind, 0
        if changed:
            self._changed()
        for record in map(pickle.loads, news.logs):
            logging.getLogger(record.name).handle(record)
        for ticket, outcome in news.outcomes:
            done, token, number = self._flights.pop(ticket)
            number.answered = outcome.status_code is not None
            report(done, token, outcome)
