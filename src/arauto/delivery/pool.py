"""Runs transfers on libcurl multi handles, which keep the connections, from the event loop."""

import asyncio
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
# Past this many transfers, a shard's cold ones go to a spare shard. Those that hang are cold, and each
# would otherwise be passed by every healthy request to its origin.
_CROWDED = 16
# An idle TLS connection holds about 75 KB.
IDLE_CONNECTIONS = 1024
# Seconds after which an unused shard is closed. libcurl reuses no connection that was idle for 118 s.
SHARD_IDLE = 120.0
# Seconds for which a shard keeps the connections of its busiest moment.
_PEAK_KEPT = 2.0
# Seconds that each kind of work may take in one turn of the loop. A TLS handshake takes about a
# millisecond, so a thousand at once would stall everything else.
_SLICE = 0.003
_COLD_SLICE = 0.001
_WARM_BATCH = 16
# libcurl's timeout starts when it gets the transfer. A shorter wait is not worth taking off it.
_NOTICEABLE_WAIT = 0.02

# Called only when its turn has come, so that a burst goes through a few handles and not one each.
Load = Callable[[], Transfer | None]


class _Shard:
    __slots__ = ("due", "limit", "multi", "number", "peaked", "timer", "transfers", "used")

    def __init__(self, number: int) -> None:
        self.number = number
        self.multi = pycurl.CurlMulti()
        self.transfers: dict[pycurl.Curl, Transfer] = {}
        self.limit = 0
        self.used = self.peaked = monotonic()
        self.due = inf
        self.timer: asyncio.TimerHandle | None = None


class Pool:
    def __init__(self, finished: Callable[[Transfer, int, str], None], *, proxied: bool) -> None:
        self._finished = finished
        self._proxied = proxied
        self._loop = asyncio.get_running_loop()
        # libcurl looks up a proxy's name itself, on descriptors that `opened` never hears of.
        self._sockets: Sockets[_Shard] = Sockets(self._on_ready, park=not proxied)
        self._shards: dict[int, _Shard] = {}
        self._warm: deque[Load] = deque()
        self._cold: deque[Load] = deque()
        self.on_room: Callable[[], object] = lambda: None
        self._tick: asyncio.Handle | None = None
        self.opened = self._sockets.forget
        # When a slice last ran out with work left.
        self.behind_at = -inf
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._idle = IDLE_CONNECTIONS if descriptors < 0 else min(IDLE_CONNECTIONS, descriptors // 4)

    def add(self, load: Load, *, warm: bool) -> None:
        """Start it on a later turn of the loop. A `warm` one will probably find a connection open."""
        (self._warm if warm else self._cold).append(load)
        if self._tick is None:
            self._tick = self._loop.call_soon(self._on_tick)

    @property
    def busy(self) -> bool:
        return self._tick is not None or any(shard.transfers for shard in self._shards.values())

    @property
    def cold(self) -> int:
        return len(self._cold)

    def _on_tick(self) -> None:
        try:
            self._start(self._warm, _WARM_BATCH, _SLICE)
            if self._cold:
                self._start(self._cold, 1, _COLD_SLICE)
                self.on_room()
        finally:
            self._tick = self._loop.call_soon(self._on_tick) if self._warm or self._cold else None

    def _start(self, queue: deque[Load], batch: int, seconds: float) -> None:
        now = monotonic()
        end = now + seconds
        while queue and now < end:
            touched, handed = set(), []
            for _ in range(min(batch, len(queue))):
                if (transfer := queue.popleft()()) is None:
                    continue
                route = transfer.route
                shard = self._shard(hash(route.origin) % _SHARDS)
                if queue is self._cold and shard and len(shard.transfers) >= _CROWDED:
                    shard = self._shard(_SHARDS)
                if shard is None:
                    self._finished(transfer, pycurl.E_OUT_OF_MEMORY, "")
                    continue
                if now - transfer.started > _NOTICEABLE_WAIT:
                    transfer.keep_deadline()
                if route.named and not self._proxied and (shard, route.port) not in route.answer.handed:
                    transfer.hand_over(route.answer.addresses)
                    handed.append((route.answer, shard, route.port))
                shard.multi.add_handle(transfer.curl)
                shard.transfers[transfer.curl] = transfer
                touched.add(shard)
            for shard in touched:
                self._run(shard, now)
            # Not sooner, because libcurl starts the transfers of a batch in an order of its own.
            for answer, shard, port in handed:
                answer.handed.add((shard, port))
            if queue:
                # The answers that are in by now free connections, so that a burst need not open more.
                self._on_ready()
            now = monotonic()
        if queue:
            self.behind_at = now

    def _shard(self, number: int) -> _Shard | None:
        """None if there are no descriptors for it."""
        if number in self._shards:
            return self._shards[number]
        try:
            shard = self._shards[number] = _Shard(number)
        except pycurl.error:
            return None
        shard.multi.setopt(pycurl.M_SOCKETFUNCTION, self._sockets.watcher(shard))
        # A multi handle opens descriptors of its own.
        self._sockets.forget_parked()
        return shard

    def _run(self, shard: _Shard, now: float) -> None:
        # The limit counts busy connections too: were it fixed, hanging ones would push out the rest.
        limit = len(shard.transfers) + max(1, self._idle // len(self._shards))
        if limit > shard.limit or now - shard.peaked > _PEAK_KEPT:
            shard.limit, shard.peaked = limit, now
            shard.multi.setopt(M_MAXCONNECTS, limit)
        self._collect(shard, shard.multi.socket_action(SOCKET_TIMEOUT, 0)[1])

    def _on_ready(self) -> None:
        running = {}
        end = monotonic() + _SLICE
        for shard, descriptor, action in self._sockets.ready():
            running[shard] = shard.multi.socket_action(descriptor, action)[1]
            if monotonic() > end:
                self.behind_at = end
                break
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
        else:
            self._run(shard, monotonic())

    def _close_shard(self, shard: _Shard) -> None:
        if shard.timer is not None:
            shard.timer.cancel()
        for curl in shard.transfers:
            shard.multi.remove_handle(curl)
        shard.multi.close()
        del self._shards[shard.number]

    def close(self) -> list[Transfer]:
        """Close every connection, and return the transfers that had not finished."""
        unfinished = [transfer for load in (*self._warm, *self._cold) if (transfer := load())]
        for shard in list(self._shards.values()):
            unfinished += shard.transfers.values()
            self._close_shard(shard)
        if self._tick is not None:
            self._tick.cancel()
        self._sockets.close()
        return unfinished
