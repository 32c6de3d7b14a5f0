"""Keeps a lane for each endpoint that this process leases, and decides what each lane does next."""

import asyncio
from math import ceil, inf
from time import monotonic

from arauto.clock import SECOND, Clock
from arauto.delivery.dispatcher import Dispatcher
from arauto.delivery.lane import JOB_BYTES, Lane, Share
from arauto.delivery.loader import Loader
from arauto.delivery.memory import Memory
from arauto.delivery.outlet import Outlet
from arauto.ledger.batch import Batch, Job, Result
from arauto.ledger.directory import Directory
from arauto.ledger.writer import Writer
from arauto.store.database import Database
from arauto.store.records import Endpoint, Tenant
from arauto.store.schedules import Claim

# An idle endpoint is kept this long, so that its next event costs no lease and no read.
_LINGER_SECONDS = 10
# And this many times as long where no other process, and no other endpoint, could use its place.
_LINGER_ALONE = 6
# And only this long where the places are running out, or other endpoints' deliveries would wait for one.
_LINGER_CROWDED_SECONDS = 1
_SHUN_SECONDS = 3
_MOST_LANES = 20_000
_TIMER_RANGE = SECOND


class Scheduler:
    def __init__(
        self,
        database: Database,
        directory: Directory,
        writer: Writer,
        outlet: Outlet,
        clock: Clock,
        slots: int,
    ) -> None:
        self._directory = directory
        self._writer = writer
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._memory = Memory()
        self.loader = Loader(database, directory.contracts, self._memory, clock, self.tend)
        self.dispatcher = Dispatcher(outlet, writer, self._memory, clock, slots, self.tend)
        self.lanes: dict[int, Lane] = {}
        # Those that the passing of time may concern. The others are looked at only to be given back.
        self._watched: set[Lane] = set()
        self._swept_at = self._committed_at = 0.0
        self.alone = False
        self._shares: dict[int, Share] = {}
        # Given back, but not yet committed as such.
        self._released: set[int] = set()
        # Tenants whose lanes wait for them to be read.
        self.unread: set[int] = set()
        self.stopping = False
        writer.holdings.endpoints = self.lanes
        writer.on_commit.append(self._committed)
        directory.listeners.append(self._follow)

    def tend(self, lane: Lane) -> None:
        self._watched.add(lane)
        if lane.endpoint is None:
            if not (lane.known or lane.loading or lane.closed or lane.share.pk in self.unread):
                self._release(lane)
            return
        now = self._clock.now()
        if lane.ready:
            self.dispatcher.pump(lane, now)
        if lane.more_at <= now and not lane.loading and self._is_hungry(lane, now):
            self.loader.want(lane)
        next_at = lane.not_before if lane.ready else max(lane.more_at, lane.not_before)
        if now < next_at <= now + _TIMER_RANGE and not lane.timed:
            lane.timed = True
            self._loop.call_later(ceil(next_at - now) / 1000, self._ring, lane)

    def _is_hungry(self, lane: Lane, now: int) -> bool:
        if lane.not_before > now + _TIMER_RANGE or self._memory.room(lane.share) <= 0:
            return False
        return not lane.known if lane.ordered else len(lane.ready) * 2 < lane.appetite

    def _ring(self, lane: Lane) -> None:
        lane.timed = False
        self.tend(lane)

    def tend_all(self) -> None:
        now, moment = self._clock.now(), monotonic()
        holdings = self._writer.holdings
        holdings.takes_more = len(self.lanes) < _MOST_LANES and not self.stopping
        holdings.shunned = {pk: until for pk, until in holdings.shunned.items() if until > moment}
        self.dispatcher.take_turns(now)
        if sweeps := moment - self._swept_at >= self._linger() / 5:
            self._swept_at = moment
        lanes, self._watched = list(self.lanes.values()) if sweeps else self._watched, set()
        for lane in lanes:
            if lane.closed:
                continue
            if lane.ready or lane.more_at <= now + _TIMER_RANGE or lane.endpoint is None:
                self.tend(lane)
            elif not (lane.known or lane.loading) and moment - lane.active_at > self._linger():
                self._release(lane)
            elif lane.loading or lane.more_at < inf:
                self._watched.add(lane)

    def _linger(self) -> float:
        if len(self.lanes) > _MOST_LANES * 0.8:
            return _LINGER_CROWDED_SECONDS
        return _LINGER_SECONDS * (_LINGER_ALONE if self.alone and len(self.lanes) < _MOST_LANES * 0.75 else 1)

    def _committed(self, batch: Batch) -> None:
        if batch.fenced or batch.lease != self._writer.holdings.lease:
            return
        lanes, now, moment = self.lanes, self._clock.now(), monotonic()
        self._committed_at = moment
        self._released.difference_update([endpoint for _, endpoint, _ in batch.releases])
        touched = {self._settled(result) for result in batch.results}
        touched.update(self.adopt(batch.claims))
        for endpoint, due_at, job in batch.handovers:
            if lane := lanes.get(endpoint.pk):
                self._hand_over(lane, endpoint, due_at, job, now)
                touched.add(lane)
        for lane in touched:
            lane.active_at = moment
        if self._writer.has_next:
            # The database works on the next commit while these requests are rendered.
            self._loop.call_soon(self._tend_each, touched)
        else:
            self._tend_each(touched)
        if batch.more_to_claim or (batch.releases and batch.work_for_others):
            self._writer.look()

    def _tend_each(self, lanes: set[Lane]) -> None:
        for lane in lanes:
            self.tend(lane)

    def _settled(self, result: Result) -> Lane:
        lane = self.lanes[result.endpoint.pk]
        self._memory.let_go(lane, result.job)
        if not result.ok or result.endpoint.options.ordered:
            lane.busy -= 1
        if not result.ok and lane.ordered:
            self._memory.drop_ready(lane)
        elif lane.endpoint is not result.endpoint:
            # It may have been cancelled and queued anew meanwhile, and a read would have passed over it.
            lane.more_at = 0
        elif result.next_attempt_at is not None:
            lane.more_at = min(lane.more_at, result.next_attempt_at)
        return lane

    def _hand_over(self, lane: Lane, endpoint: Endpoint, due_at: int, job: Job, now: int) -> None:
        """An ordered lane always reads: another node may have published just before this one."""
        if (
            due_at <= now < lane.more_at
            and lane.endpoint is not None
            and lane.endpoint.version == endpoint.version
            and not (lane.loading or lane.ordered)
            and len(lane.ready) < 2 * lane.appetite
            and job.message.delivery_number not in lane.known
            and self._memory.fits(lane.share, len(job.message.data) + JOB_BYTES)
        ):
            self._memory.keep(lane, job)
        elif due_at < lane.more_at:
            lane.more_at = due_at

    def adopt(self, claims: list[Claim]) -> list[Lane]:
        adopted = []
        for claim in claims:
            if claim.endpoint in self._released:
                continue
            share = self._shares.get(claim.tenant) or self._shares.setdefault(
                claim.tenant, Share(claim.tenant)
            )
            share.tenant = share.tenant or self._directory.by_pk.get(claim.tenant)
            if share.tenant is None or share.tenant.version < claim.tenant_version:
                self.unread.add(share.pk)
            if (lane := self.lanes.get(claim.endpoint)) is None:
                lane = self.lanes[claim.endpoint] = share.lanes[claim.endpoint] = Lane(share, claim)
                lane.leaving = self.stopping
                if share.tenant and share.pk not in self.unread:
                    self._bind(lane, share.tenant)
            if claim.due_at is not None:
                lane.more_at = min(lane.more_at, claim.due_at)
            adopted.append(lane)
        return adopted

    def _bind(self, lane: Lane, tenant: Tenant) -> None:
        endpoint = None if tenant.erased else tenant.endpoints.get(lane.pk)
        lane.follow(endpoint, self._directory.contracts.get(tenant.contract))

    def _follow(self, tenant: Tenant) -> None:
        share = self._shares.get(tenant.pk)
        if share is None or (share.tenant and share.tenant.version > tenant.version):
            return
        share.tenant = tenant
        for lane in list(share.lanes.values()):
            endpoint = tenant.endpoints.get(lane.pk)
            if tenant.erased or not (endpoint and lane.endpoint) or endpoint.version != lane.endpoint.version:
                self._memory.drop_ready(lane)
                self._bind(lane, tenant)
                self._loop.call_soon(self.tend, lane)

    def have_read(self, tenants: set[int]) -> None:
        self.unread -= tenants
        for pk in tenants:
            if tenant := self._directory.by_pk.get(pk):
                self._follow(tenant)

    def shed(self, count: int) -> None:
        """Give endpoints to other nodes, each once its attempts in flight are recorded."""
        staying = [lane for lane in self.lanes.values() if not lane.leaving]
        count -= len(self.lanes) - len(staying)
        for lane in sorted(staying, key=lambda lane: lane.hangs)[: max(0, count)]:
            lane.leaving = True
            self._memory.drop_ready(lane)
            lane.follow(None, None)
            self.tend(lane)

    def _release(self, lane: Lane) -> None:
        lane.closed, lane.endpoint = True, None
        del self.lanes[lane.pk], lane.share.lanes[lane.pk]
        if not lane.share.lanes:
            del self._shares[lane.share.pk]
        tenant = lane.share.tenant
        if lane.leaving or (tenant and tenant.contract not in self._directory.contracts):
            self._writer.holdings.shunned[lane.pk] = monotonic() + _SHUN_SECONDS
        self._released.add(lane.pk)
        self._writer.release(lane.share.pk, lane.pk, ceil(lane.not_before))

    def forget_all(self) -> None:
        """The lease is gone. Attempts in flight run out, and are not recorded."""
        for lane in self.lanes.values():
            self._memory.drop_ready(lane)
            lane.closed, lane.endpoint = True, None
        self._memory.forget()
        self.lanes.clear()
        self._shares, self._released = {}, set()
        self._writer.forget_lease()

    def overdue(self, by: int) -> bool:
        """Whether a lane has work that none of its limits, and no other request, keeps from starting by then."""
        return any(
            (lane.ready or ((lane.loading or lane.more_at <= by) and self._memory.room(lane.share) > 0))
            for lane in self._watched
            if lane.endpoint and not (lane.busy or lane.waiting) and lane.not_before <= by
        )

    @property
    def at_rest(self) -> bool:
        return not self._watched and monotonic() - self._committed_at > 1

    @property
    def quiet(self) -> bool:
        """Nothing is in flight, and nothing that this process knows of may be started now."""
        now = self._clock.now()
        return not any(
            lane.busy
            or lane.loading
            or lane.endpoint is None
            or len(lane.known) > len(lane.ready)
            or (lane.not_before <= now and (lane.ready or lane.more_at <= now))
            for lane in self.lanes.values()
        )
