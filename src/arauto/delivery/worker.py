"""The two loops that keep a process in step with the others: the lease's beat, and the poll."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from arauto.clock import Clock
from arauto.delivery.lease import Lease
from arauto.delivery.scheduler import Scheduler
from arauto.errors import Unavailable
from arauto.ledger.batch import Batch
from arauto.ledger.commit import LOOKAHEAD
from arauto.ledger.directory import Directory
from arauto.ledger.writer import Writer
from arauto.store import schedules, tenants
from arauto.store.database import Database, Tx

log = logging.getLogger("arauto")

_POLL_SECONDS = 0.25
# Other processes' hints do not pass a pooler, and SQLite has none.
_POLL_IN_COMPANY_SECONDS = 0.05
_POLL_AT_REST_SECONDS = 0.6
# A change made on another node must govern every attempt that starts a second later.
_FRESH_SECONDS = 0.95


class Worker:
    def __init__(
        self,
        database: Database,
        directory: Directory,
        writer: Writer,
        scheduler: Scheduler,
        lease: Lease,
        clock: Clock,
        *,
        works: bool,
    ) -> None:
        self._database = database
        self._directory = directory
        self._writer = writer
        self._scheduler = scheduler
        self._clock = clock
        self._works = works
        self.lease = lease
        # Monotonic: when the last poll that succeeded began.
        self.polled_at = 0.0
        self._tended_at = 0.0
        self._poll_now = asyncio.Event()
        self._polling = asyncio.Lock()
        self._loops: list[asyncio.Task[None]] = []
        writer.on_commit.append(self._committed)
        writer.on_failure.append(self._commit_failed)

    async def start(self) -> None:
        await self._beat()
        await self.poll()
        self._loops = [
            asyncio.create_task(_repeat(self._beat, lambda: asyncio.sleep(self.lease.interval))),
            asyncio.create_task(_repeat(self.poll, self._until_next_poll)),
        ]

    def nudge(self) -> None:
        """Deliveries were queued outside the writer."""
        self._look()
        self._database.notify()

    async def drain(self) -> None:
        """Returns once every attempt that is due on this process has been made and recorded."""
        while await self.poll() or not (self._writer.idle and self._scheduler.quiet):
            self._scheduler.tend_all()
            self._writer.hurry()
            await asyncio.sleep(0.005)

    async def stop(self, seconds: float) -> None:
        """Starts nothing more, waits up to `seconds` for what is in flight, and hands the endpoints back."""
        scheduler = self._scheduler
        scheduler.stopping, self._writer.holdings.takes_more = True, False
        scheduler.shed(len(scheduler.lanes))
        deadline = monotonic() + seconds
        while scheduler.lanes and monotonic() < deadline:
            await asyncio.sleep(0.01)
        await self._writer.close(max(1.0, min(5.0, deadline - monotonic())))
        for loop in self._loops:
            loop.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)
        scheduler.forget_all()
        await scheduler.loader.close()
        with suppress(Unavailable):
            await self.lease.end()

    def _look(self) -> None:
        if self._writer.holdings.lease is not None:
            self._writer.look()

    async def _beat(self) -> None:
        scheduler, holdings = self._scheduler, self._writer.holdings
        freed = await self.lease.beat(len(scheduler.lanes))
        if not self._works:
            return
        if self.lease.number != holdings.lease:
            if holdings.lease is not None:
                log.warning("This process lost its lease, and has taken a new one.")
            scheduler.forget_all()
            holdings.lease = self.lease.number
        scheduler.alone = not any(member.works for member in self.lease.others)
        scheduler.shed(self.lease.excess(len(scheduler.lanes)))
        if freed:
            self.nudge()
        await self._database.listen(self._look)

    async def _until_next_poll(self) -> None:
        seconds = _POLL_SECONDS
        if self.lease.others:
            seconds = _POLL_IN_COMPANY_SECONDS if self._works and not self._database.hints else seconds
        elif self._scheduler.at_rest:
            seconds = _POLL_AT_REST_SECONDS
        timer = asyncio.get_running_loop().call_later(seconds, self._poll_now.set)
        await self._poll_now.wait()
        timer.cancel()
        self._poll_now.clear()

    async def poll(self) -> bool:
        """Catches up with other processes' changes. True if an endpoint is due that was not known to be."""
        async with self._polling:
            started, scheduler, holdings = monotonic(), self._scheduler, self._writer.holdings
            lease, horizon = holdings.lease, self._clock.now() + LOOKAHEAD
            shunned, takes_more = list(holdings.shunned), not scheduler.stopping and holdings.takes_more

            async def read(tx: Tx) -> tuple[dict[str, int], bool]:
                due = lease is not None and await schedules.any_due(tx, lease, horizon, shunned, takes_more)
                return await tenants.counters(tx), due

            scheduler.dispatcher.good_until = min(self.lease.good_until, self.polled_at + _FRESH_SECONDS)
            counters, due = await self._database.read(read, hot=True)
            await self._directory.catch_up(counters)
            if unread := set(scheduler.unread):
                await self._directory.load(list(unread))
                scheduler.have_read(unread)
            was_stale = monotonic() >= scheduler.dispatcher.good_until
            self.polled_at = started
            scheduler.dispatcher.good_until = min(self.lease.good_until, started + _FRESH_SECONDS)
            if was_stale or started - self._tended_at >= _POLL_SECONDS:
                self._tended_at = started
                scheduler.tend_all()
            if due:
                self._look()
            if self._writer.tally.due():
                self._writer.wake()
            return due

    def _committed(self, batch: Batch) -> None:
        if batch.fenced and batch.lease == self._writer.holdings.lease:
            self._lose_lease()
        if self._scheduler.unread:
            self._poll_now.set()

    def _commit_failed(self, batch: Batch, error: Exception) -> None:
        if not isinstance(error, Unavailable):
            self._lose_lease()

    def _lose_lease(self) -> None:
        log.warning("This process lost its lease. Attempts in flight will be made again.")
        self.lease.abandon()
        self._scheduler.forget_all()


async def _repeat(step: Callable[[], Awaitable[object]], pause: Callable[[], Awaitable[object]]) -> None:
    failing = False
    while True:
        await pause()
        try:
            await step()
            failing = False
        except Exception as error:
            if not failing:
                log.warning("%s", error, exc_info=not isinstance(error, Unavailable))
            failing = True
