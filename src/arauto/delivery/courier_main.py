"""The courier's own process: a sender that takes its requests from the socket on its standard input."""

import asyncio
import gc
import logging
import os
import pickle
import signal
import socket
import sys
from logging.handlers import QueueHandler
from time import monotonic
from typing import Any, cast

import uvloop

from arauto.delivery.link import Link, Orders, Report
from arauto.delivery.outcome import Failure
from arauto.delivery.sender import Outcome, Route, Sender
from arauto.version import VERSION

_LATE = Failure("resources", "The process that was to send it fell behind.", own_fault=True)


class _Rounds:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._routes: dict[int, Route] = {}
        self._report: Report | None = None
        # Its node has gone, and with it the right to send.
        self.link = Link(Orders, self._received, lambda: os._exit(0))

    def _received(self, message: Orders) -> None:
        if message.make_sender:
            self._sender: Sender = pickle.loads(message.make_sender)()
            self._sender.on_room(self._next_report)
        sender, routes, done = self._sender, self._routes, self._done
        for number, recipe in message.opened:
            url, options = pickle.loads(recipe)
            routes[number] = sender.route(url, **options)
        late = monotonic() >= message.good_until
        for ticket, number, headers, body in message.requests:
            if late:
                done(ticket, _LATE.outcome(0))
            else:
                sender.send(routes[number], headers, body, done, ticket)
        for number in message.closed:
            del routes[number]
        if message.cold or message.roll_call:
            self._next_report().cold += message.cold

    def _done(self, ticket: int, outcome: Outcome) -> None:
        (self._report or self._next_report()).outcomes.append((ticket, outcome))

    def put_nowait(self, record: Any) -> None:
        """The node writes the log, in its format and with its secrets masked."""
        self._next_report().logs.append(pickle.dumps(record))

    def _next_report(self) -> Report:
        if self._report is None:
            self._report = Report()
            self._loop.call_soon(self._send, self._report)
        return self._report

    def _send(self, report: Report) -> None:
        self._report = None
        report.opening, report.behind = self._sender.opening, self._sender.behind
        self.link.send(report)


async def _serve() -> None:
    rounds = _Rounds()
    logging.basicConfig(handlers=[QueueHandler(cast(Any, rounds))], format="%(message)s")
    await asyncio.get_running_loop().connect_accepted_socket(lambda: rounds.link, socket.socket(fileno=0))
    await asyncio.Future()


if __name__ == "__main__":
    if sys.argv[1] != VERSION:
        sys.exit("Another release of Arauto has been installed under this one. Restart it.")
    # A terminal or a service manager signals the whole group, and the node needs its attempts finished.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    uvloop.run(_serve())
