"""Keeps several forked processes serving one port."""

import logging
import multiprocessing
import signal
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from time import monotonic
from typing import NamedTuple

from arauto.errors import ArautoError, SetupError

log = logging.getLogger("arauto")

_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 15
# A child that lived this long was not in a loop of crashes.
_STEADY_SECONDS = 30
# Only Linux spreads connections over the sockets of a port. Elsewhere the children accept from one socket.
_BALANCES = sys.platform == "linux"


class Child(NamedTuple):
    """What a child is given."""

    # From 0. A replacement has the place of the child that died.
    place: int
    listener: socket.socket
    # A descriptor that becomes readable when the parent stops or dies.
    lifeline: int
    started: Callable[[], None]


@dataclass
class _Place:
    number: int
    process: BaseProcess | None = None
    # Carries None once the child serves, or else the reason why it cannot.
    reports: Connection[None, str | None] | None = None
    # When its child was forked, or when the next is to be.
    since: float = 0.0
    next_wait: float = 0.0


class Supervisor:
    def __init__(self, listener: socket.socket, work: Callable[[Child], None]) -> None:
        """`listener` was bound without SO_REUSEPORT, which proves that no other server holds the port."""
        self._listener = listener
        self._address, self._family = listener.getsockname(), listener.family
        self._work = work
        self._lifeline, self._hold = multiprocessing.Pipe(duplex=False)
        if _BALANCES:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)

    def run(self, count: int, started: Callable[[], None]) -> None:
        """Returns after SIGTERM or SIGINT, once every child has finished."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._hold.close())
        places = [_Place(number) for number in range(count)]
        try:
            for place in places:
                self._fork(place)
            for place in places:
                if cause := _report_of(place):
                    raise SetupError(cause)
            started()
            self._watch(places)
        finally:
            self._hold.close()
            self._listener.close()
            for place in places:
                if place.process:
                    place.process.join()

    def _watch(self, places: list[_Place]) -> None:
        while True:
            sentinels = [place.process.sentinel for place in places if place.process]
            waits = [max(0.0, place.since - monotonic()) for place in places if not place.process]
            wait([self._lifeline, *sentinels], min(waits, default=None))
            if self._hold.closed:
                return
            for place in places:
                if place.process and wait([place.process.sentinel], 0):
                    _bury(place, place.process)
                if not place.process and place.since <= monotonic():
                    self._fork(place)

    def _fork(self, place: _Place) -> None:
        reports, reporter = multiprocessing.Pipe(duplex=False)
        # The parent keeps no balanced socket, or a dead child's share of the connections would wait on it.
        with self._next_listener() as listener, reporter:
            child = Child(place.number, listener, self._lifeline.fileno(), lambda: reporter.send(None))
            process = multiprocessing.get_context("fork").Process(target=self._live, args=(child, reporter))
            process.start()
        place.process, place.reports, place.since = process, reports, monotonic()

    def _next_listener(self) -> socket.socket:
        if not _BALANCES:
            return self._listener.dup()
        if self._listener.fileno() >= 0:
            return socket.socket(fileno=self._listener.detach())
        try:
            return socket.create_server(
                self._address, family=self._family, backlog=socket.SOMAXCONN, reuse_port=True
            )
        except OSError as error:
            raise SetupError(f"ARAUTO_LISTEN: cannot listen any more: {error.strerror}.") from None

    def _live(self, child: Child, reporter: Connection[str | None, None]) -> None:
        self._hold.close()
        self._listener.close()
        try:
            self._work(child)
        except ArautoError as error:
            reporter.send(str(error))
            sys.exit(1)
        except Exception:
            log.exception("This process failed.")
            sys.exit(1)


def _report_of(place: _Place) -> str | None:
    assert place.reports
    try:
        return place.reports.recv()
    except EOFError:
        return "A process ended before it began to serve."


def _bury(place: _Place, process: BaseProcess) -> None:
    process.join()
    status, unread = process.exitcode or 0, ""
    while place.reports and place.reports.poll():
        try:
            unread = place.reports.recv() or ""
        except EOFError:
            break
    pause = 0.0 if monotonic() - place.since > _STEADY_SECONDS else place.next_wait
    end = f"by signal {-status}" if status < 0 else f"with status {status}"
    log.error("Process %d ended %s; another starts in %g s. %s", process.pid, end, pause, unread)
    process.close()
    place.process, place.since = None, monotonic() + pause
    place.next_wait = min(max(2 * pause, _FIRST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
