"""Runs transfers on libcurl multi handles, which keep the connections, from the event loop."""

import asyncio
import os
import resource
from collections import deque
from collections.abc import Callable
from math import inf
from time import monotonic

import pycurl
from pycurl import M_MAXCONNECTS, SOCKET_TIMEOUT

from arauto.delivery.sockets import Sockets
from arauto.delivery.transfer import Transfer

# libcurl walks a multi handle's connections and names for each request, so origins are spread over several.
_SHARDS = 16
# An idle TLS connection holds about 75 KB.
IDLE_CONNECTIONS = 1024
# Seconds after which an unused shard is closed. libcurl reuses no connection that was idle for 118 s.
SHARD_IDLE = 120.0
# A TLS handshake takes about half a millisecond of the loop.
_CONNECTIONS_PER_TICK = 8


class _Shard:
    __slots__ = ("due", "limit", "multi", "number", "timer", "transfers", "used")

    def __init__(self, number: int) -> None:
        self.number = number
        self.multi = pycurl.CurlMulti()
        self.transfers: dict[pycurl.Curl, Transfer] = {}
        self.limit = 0
        self.used = monotonic()
        self.due = inf
        self.timer: asyncio.TimerHandle | None = None


class Pool:
    def __init__(self, finished: Callable[[Transfer, int, str], None], *, proxied: bool) -> None:
        self._finished = finished
        self._loop = asyncio.get_running_loop()
        # libcurl looks up a proxy's name itself, on descriptors that `opened` never hears of.
        self._sockets: Sockets[_Shard] = Sockets(self._on_ready, park=not proxied)
        self._shards: dict[int, _Shard] = {}
        self._dirty: set[_Shard] = set()
        self._paced: deque[Transfer] = deque()
        self._tick: asyncio.Handle | None = None
        self._opened = 0
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._idle = IDLE_CONNECTIONS if descriptors < 0 else min(IDLE_CONNECTIONS, descriptors // 4)

    def add(self, transfer: Transfer) -> None:
        """Start the transfer on the next turn of the loop, with whatever else has gathered."""
        number = hash(transfer.route.origin) % _SHARDS
        if (shard := self._shards.get(number)) is None:
            self.add_paced(transfer)
            return
        shard.multi.add_handle(transfer.curl)
        shard.transfers[transfer.curl] = transfer
        self._dirty.add(shard)
        if self._tick is None:
            self._tick = self._loop.call_soon(self._on_tick)

    def add_paced(self, transfer: Transfer) -> None:
        """For a transfer that will probably need a new connection: a thousand at once stall the loop."""
        self._paced.append(transfer)
        if self._tick is None:
            self._tick = self._loop.call_soon(self._on_tick)

    def opened(self, descriptor: int) -> None:
        # pycurl hands libcurl a duplicate of our socket, which has lost close-on-exec.
        os.set_inheritable(descriptor, False)
        self._sockets.forget(descriptor)
        self._opened += 1

    def _on_tick(self) -> None:
        self._opened = 0
        try:
            self._run_dirty()
            while self._paced:
                for _ in range(min(len(self._paced), _CONNECTIONS_PER_TICK)):
                    self._admit(self._paced.popleft())
                self._run_dirty()
                if self._opened >= _CONNECTIONS_PER_TICK:
                    break
        finally:
            self._tick = self._loop.call_soon(self._on_tick) if self._dirty or self._paced else None

    def _admit(self, transfer: Transfer) -> None:
        number = hash(transfer.route.origin) % _SHARDS
        if number not in self._shards:
            try:
                shard = self._shards[number] = _Shard(number)
            except pycurl.error:
                self._finished(transfer, pycurl.E_OUT_OF_MEMORY, "")
                return
            shard.multi.setopt(pycurl.M_SOCKETFUNCTION, self._sockets.watcher(shard))
            # A multi handle opens descriptors of its own.
            self._sockets.forget_parked()
        transfer.keep_deadline()
        self.add(transfer)

    def _run_dirty(self) -> None:
        dirty, self._dirty = self._dirty, set()
        for shard in dirty:
            # The limit counts busy connections too: were it fixed, hanging ones would push out the rest.
            limit = len(shard.transfers) + max(1, self._idle // len(self._shards))
            if limit != shard.limit:
                shard.limit = limit
                shard.multi.setopt(M_MAXCONNECTS, limit)
            self._collect(shard, shard.multi.socket_action(SOCKET_TIMEOUT, 0)[1])

    def _on_ready(self) -> None:
        running = {}
        for shard, descriptor, action in self._sockets.ready():
            running[shard] = shard.multi.socket_action(descriptor, action)[1]
        for shard, count in running.items():
            self._collect(shard, count)

    def _collect(self, shard: _Shard, running: int) -> None:
        multi, transfers, finished = shard.multi, shard.transfers, self._finished
        now = monotonic()
        if running < len(transfers):
            shard.used = now
            _, succeeded, failed = multi.info_read(len(transfers))
            for curl in succeeded:
                multi.remove_handle(curl)
                finished(transfers.pop(curl), 0, "")
            for curl, code, message in failed:
                multi.remove_handle(curl)
                finished(transfers.pop(curl), code, message)
        if shard in self._dirty:
            return
        wait = multi.timeout()
        due = now + (wait / 1000 if wait >= 0 else SHARD_IDLE)
        # A timer that fires too early does no harm, so it is moved only to bring it forward.
        if due < shard.due:
            if shard.timer is not None:
                shard.timer.cancel()
            shard.due, shard.timer = due, self._loop.call_later(due - now, self._on_timer, shard)

    def _on_timer(self, shard: _Shard) -> None:
        shard.due, shard.timer = inf, None
        if not shard.transfers and monotonic() - shard.used >= SHARD_IDLE:
            self._close_shard(shard)
            return
        self._dirty.add(shard)
        if self._tick is None:
            self._tick = self._loop.call_soon(self._on_tick)

    def _close_shard(self, shard: _Shard) -> None:
        if shard.timer is not None:
            shard.timer.cancel()
        for curl in shard.transfers:
            shard.multi.remove_handle(curl)
        shard.multi.close()
        self._dirty.discard(shard)
        del self._shards[shard.number]

    def close(self) -> list[Transfer]:
        """Close every connection, and return the transfers that had not finished."""
        unfinished = list(self._paced)
        for shard in list(self._shards.values()):
            unfinished += shard.transfers.values()
            self._close_shard(shard)
        if self._tick is not None:
            self._tick.cancel()
        self._sockets.close()
        return unfinished
