"""Starts attempts within each lane's limits, shares the slots by tenant, and passes results to the writer."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from math import inf
from time import monotonic

from arauto.clock import SECOND, Clock
from arauto.contracts import Request
from arauto.delivery.channel import Unsuited, attempt_row, check_earlier, open_channel
from arauto.delivery.lane import Lane, Share
from arauto.delivery.memory import Memory
from arauto.delivery.outcome import Outcome
from arauto.delivery.outlet import Outlet
from arauto.errors import Refusal
from arauto.ledger.batch import Job, Result
from arauto.ledger.writer import Writer
from arauto.store.records import Endpoint

log = logging.getLogger("arauto")

_FEW = 64
_OPENING = 16
_DOUBTFUL_SECONDS = 0.025
_HEALTHY_SECONDS = 0.5
_LATE_START = 20
_OWN_FAULT_WAIT = SECOND // 2

_Flight = tuple[Lane, Endpoint, Job, Request, int, bool]


def _may_start(lane: Lane, now: int) -> bool:
    return bool(lane.ready) and lane.busy < lane.window and lane.not_before <= now


class Dispatcher:
    """Past three quarters of the slots, lanes take turns by tenant.

    The last quarter is kept for tenants that have little in flight, on endpoints that do not hang.
    """

    def __init__(
        self,
        outlet: Outlet,
        writer: Writer,
        memory: Memory,
        clock: Clock,
        slots: int,
        tend: Callable[[Lane], None],
    ) -> None:
        self._outlet = outlet
        outlet.on_room = self._take_turns_soon
        self._writer = writer
        self._memory = memory
        self._clock = clock
        self._tend = tend
        self._loop = asyncio.get_running_loop()
        self._slots = slots
        self._shared_slots = slots * 3 // 4
        self._reserve_each = max(1, slots // 48)
        self._turns: deque[Share] = deque()
        self._usual_ms = 0.0
        self._soon = False
        self._doubtful: deque[Lane] = deque()
        self._answered_at = -inf
        self.sending = 0
        # Those of them that went to endpoints that answer.
        self._answering = 0
        # Monotonic. Past it the lease may be lost, or a change to an endpoint may have been missed.
        self.good_until = 0.0

    def pump(self, lane: Lane, now: int) -> None:
        """Start all that the lane may start now."""
        if monotonic() >= self.good_until:
            return
        share = lane.share
        while _may_start(lane, now):
            if not lane.proven and self._is_doubtful(lane):
                self._doubt(lane)
                return
            scarce = (
                self.sending >= self._shared_slots or self._turns or not (lane.proven or self._may_open())
            )
            if scarce and not self._may_use_reserve(lane):
                if not lane.waiting:
                    lane.waiting = True
                    if not share.waiting:
                        self._turns.append(share)
                    share.waiting.append(lane)
                    self._take_turns_soon()
                return
            self._start(lane, now)

    def _is_doubtful(self, lane: Lane) -> bool:
        """Whether it would probably hang, at a time when there are healthy endpoints to disturb."""
        silent = lane.hangs or (lane.share.sending > 0 and not lane.share.answers)
        return silent and self.sending >= _FEW and monotonic() - self._answered_at < _HEALTHY_SECONDS

    def _doubt(self, lane: Lane) -> None:
        if not lane.waiting:
            lane.waiting = True
            if not self._doubtful:
                self._loop.call_later(_DOUBTFUL_SECONDS, self._start_doubtful)
            self._doubtful.append(lane)

    def _start_doubtful(self) -> None:
        """One at a time, as each costs a TLS handshake and a stream of those slows everyone."""
        now = self._clock.now()
        while self._doubtful:
            lane = self._doubtful.popleft()
            lane.waiting = False
            if lane.proven or not (self._is_doubtful(lane) and _may_start(lane, now)):
                self._loop.call_soon(self._tend, lane)
                continue
            if self.sending < self._shared_slots and monotonic() < self.good_until:
                self._start(lane, now)
            self._loop.call_soon(self._tend, lane)
            break
        if self._doubtful:
            self._loop.call_later(_DOUBTFUL_SECONDS, self._start_doubtful)

    def _may_use_reserve(self, lane: Lane) -> bool:
        if lane.proven:
            return self.sending < self._slots and lane.share.sending < self._reserve_each
        return self.sending < self._slots and not (lane.hangs or lane.share.sending) and self._may_open(4)

    def _may_open(self, times: int = 1) -> bool:
        """New connections wait here, not in the sender, where the wait would be unfair and use up their timeout."""
        return self._outlet.current.opening < _OPENING * times

    def _take_turns_soon(self) -> None:
        if self._turns and not self._soon and self.sending < self._shared_slots:
            self._soon = True
            self._loop.call_soon(self._next_turn)

    def _next_turn(self) -> None:
        self._soon = False
        self.take_turns(self._clock.now())

    def take_turns(self, now: int) -> None:
        turns = self._turns
        while turns and self.sending < self._shared_slots and monotonic() < self.good_until:
            if not (turns[0].waiting[0].proven or self._may_open()):
                return
            share = turns.popleft()
            lane = share.waiting.popleft()
            if _may_start(lane, now) and (lane.proven or not self._is_doubtful(lane)):
                self._start(lane, now)
                share.waiting.append(lane)
            else:
                lane.waiting = False
            if share.waiting:
                turns.append(share)
            if not lane.waiting:
                self._tend(lane)

    def _start(self, lane: Lane, now: int) -> None:
        endpoint = lane.endpoint
        assert endpoint is not None, "a lane that may not send has nothing ready"
        job = lane.ready.popleft()
        lane.busy += 1
        lane.share.sending += 1
        self.sending += 1
        self._answering += lane.proven
        if lane.spacing:
            lane.not_before = (
                lane.not_before if now - lane.not_before <= _LATE_START else now
            ) + lane.spacing
        try:
            key = (job.contract, job.url)
            if (channel := lane.channels.get(key)) is None:
                if lane.share.tenant and lane.share.tenant.contract != job.contract.name:
                    check_earlier(job.contract, endpoint, now)
                channel = open_channel(self._outlet.sender, endpoint, job.contract, job.url or endpoint.url)
                lane.channels[key] = channel
            request = channel[0].render(job.message, now)
        except Exception as error:
            # The tenant's contract, or its file, was changed under this event.
            known = isinstance(error, Refusal)
            log.error("A request for endpoint %s cannot be made: %s", endpoint.id, error, exc_info=not known)
            outcome = Outcome(
                False, None, 0, "", "request", f"Nothing was sent. {error if known else ''}".strip()
            )
            outcome.final = isinstance(error, Unsuited)
            flight = (lane, endpoint, job, Request(b"", []), now, lane.proven)
            self._loop.call_soon(self._finished, flight, outcome)
            return
        flight = (lane, endpoint, job, request, now, lane.proven)
        # A courier that lags would send a rate-limited lane's requests in a bunch.
        if (courier := self._outlet.courier_for(self.sending)) and not lane.spacing:
            courier.send(channel[1], request.headers, request.body, self._finished, flight, self.good_until)
        else:
            self._outlet.sender.send(channel[1], request.headers, request.body, self._finished, flight)

    def _finished(self, flight: _Flight, outcome: Outcome) -> None:
        lane, endpoint, job, request, at, was_proven = flight
        share, ok = lane.share, outcome.ok
        self.sending -= 1
        self._answering -= was_proven
        share.sending -= 1
        if lane.closed or outcome.own_fault or share.tenant is None:
            self._take_back(lane, job)
        else:
            counts = lane.failing if ok else outcome.blames_endpoint
            lane.failing = not ok and (lane.failing or counts)
            row = attempt_row(job, endpoint, request, at, outcome)
            self._writer.tally.add(lane.pk, at, outcome.duration_ms, ok)
            self._writer.settle(
                Result(job, share.tenant, endpoint, ok, row, outcome.retry_after, counts, outcome.final)
            )
            if ok:
                lane.proven, lane.hangs, share.answers = True, False, True
                self._answered_at = monotonic()
                self._widen(lane, outcome.duration_ms)
                if not endpoint.options.ordered:
                    lane.busy -= 1
            else:
                self._learn_from(lane, job, outcome)
        if self._turns:
            self.take_turns(self._clock.now())
        if lane.ready or not ok:
            self._tend(lane)

    def _widen(self, lane: Lane, duration_ms: int) -> None:
        """Only where the wait is the receiver's. When it is ours, another connection just costs memory."""
        self._usual_ms += (duration_ms - self._usual_ms) / 64
        if (
            lane.ready
            and lane.window < lane.cap
            and lane.busy >= lane.window
            and (
                self._answering < _FEW or duration_ms > 3 * self._usual_ms or not self._outlet.current.behind
            )
        ):
            lane.window += 1

    def _learn_from(self, lane: Lane, job: Job, failure: Outcome) -> None:
        """A failure keeps its place in the window until it is committed, since it may pause the endpoint."""
        lane.proven, lane.hangs = failure.status_code is not None, failure.error_code == "timeout"
        if lane.hangs:
            lane.window = max(1, lane.window // 2)
        elif failure.status_code == 429 and job.contract.slows_on_429:
            now = self._clock.now()
            lane.window = max(1, lane.window // 2)
            lane.not_before = max(
                lane.not_before, now + job.contract.endpoint_backoff(failure.retry_after, now)
            )
        elif failure.status_code:
            self._widen(lane, failure.duration_ms)

    def _take_back(self, lane: Lane, job: Job) -> None:
        """An attempt that is not to be recorded. Its delivery is still pending, and will be read again."""
        lane.busy -= 1
        lane.not_before = max(lane.not_before, self._clock.now() + _OWN_FAULT_WAIT)
        lane.window = max(1, lane.window // 2)
        self._memory.let_go(lane, job)
        self._memory.drop_ready(lane)
