"""The one writer of a process. It commits whatever has gathered, at once when idle."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic

from arauto.clock import Clock
from arauto.errors import Refusal, Unauthorized, Unavailable
from arauto.ledger.admission import Admission, Admitted
from arauto.ledger.batch import Batch, Holdings, Result
from arauto.ledger.commit import KeysRevoked, commit
from arauto.ledger.directory import Directory
from arauto.ledger.routine import commit_routine
from arauto.ledger.tally import Tally
from arauto.store.database import Database

log = logging.getLogger("arauto")

_BATCH_BYTES = 4 * 1024 * 1024
_QUEUED_BYTES = 96 * 1024 * 1024
# About what an event or a delivery weighs in memory, beside the data.
_ROW_BYTES = 400
_RETRY_SECONDS = 0.2
# Nothing waits for a plain success to be recorded, and a publish would wait behind a commit of its own.
_SUCCESS_WAITS_SECONDS = 0.04
# They also lengthen the publish's commit that they share, so a few gather for this long first.
_SUCCESS_GATHERS_SECONDS = 0.02
_FEW = 16

_Waiter = tuple[list[Admitted], int | None, int, "asyncio.Future[bool]"]


class Writer:
    def __init__(self, database: Database, directory: Directory, admission: Admission, clock: Clock) -> None:
        self._database = database
        self._directory = directory
        self._admission = admission
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self.holdings = Holdings()
        self.tally = Tally()
        # Called after each commit, and after each that failed, when it may or may not have been stored.
        self.on_commit: list[Callable[[Batch], None]] = []
        self.on_failure: list[Callable[[Batch, Exception], None]] = []
        self._waiters: deque[_Waiter] = deque()
        self._queued_bytes = 0
        self._results: list[Result] = []
        self._releases: list[tuple[int, int, int]] = []
        self._looks = self._in_doubt = self._awake = False
        self._era = 0
        self._results_due = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._task: asyncio.Task[None] | None = None

    def publish(self, admitted: list[Admitted], key_pk: int | None) -> asyncio.Future[bool]:
        """Done once the events are on disk, or each has been marked as a duplicate or refused.

        True if some may have been refused for a tenant that another node had deleted.
        """
        if self._queued_bytes > _QUEUED_BYTES:
            raise Unavailable("Events are arriving faster than the database can store them. Try again.")
        size = 0
        for event, _, _, endpoints in admitted:
            size += len(event.data) + _ROW_BYTES * (1 + len(endpoints))
        self._queued_bytes += size
        future = self._loop.create_future()
        self._waiters.append((admitted, key_pk, size, future))
        self.wake()
        return future

    def settle(self, result: Result) -> None:
        self._results.append(result)
        if result.counts or not result.ok or result.endpoint.options.ordered:
            self.hurry()
        elif len(self._results) == 1:
            self._results_due = monotonic() + _SUCCESS_GATHERS_SECONDS
            self._timer = self._loop.call_later(_SUCCESS_WAITS_SECONDS, self.hurry)

    def release(self, tenant: int, endpoint: int, not_before: int) -> None:
        self._releases.append((tenant, endpoint, not_before))
        self.wake()

    def look(self) -> None:
        """Have the next commit lease the endpoints that are due."""
        self._looks = True
        self.wake()

    def forget_lease(self) -> None:
        self.holdings.lease = None
        self._results, self._releases = [], []

    def wake(self) -> None:
        self._awake = True
        if self._task is None:
            self._task = self._loop.create_task(self._run())

    def hurry(self) -> None:
        """Record the successes that wait."""
        if self._results:
            self._results_due = 0.0
            self.wake()

    @property
    def has_next(self) -> bool:
        """Whether publishers are waiting for another commit."""
        return bool(self._waiters)

    @property
    def idle(self) -> bool:
        return self._task is None and not self._results

    async def close(self, seconds: float) -> None:
        self.tally.hurry()
        self._results_due = 0.0
        self.wake()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._task or asyncio.sleep(0), seconds)

    async def _run(self) -> None:
        try:
            while self._waiters or (
                self._awake and (self._results or self._releases or self._looks or self.tally.due())
            ):
                await self._commit()
        finally:
            self._task = None

    def _gather(self) -> tuple[Batch, list[_Waiter]]:
        holdings, self._awake = self.holdings, False
        batch = Batch(
            self._clock.now(), holdings.lease, holdings.endpoints, holdings.takes_more, set(holdings.shunned)
        )
        batch.releases, batch.looks, self._releases, self._looks = self._releases, self._looks, [], False
        batch.tallies_in_doubt = self._in_doubt and bool(self.tally.unwritten)
        batch.tallies, batch.recounts, batch.era = self.tally.unwritten, self._in_doubt, self._era
        if not self._waiters or len(self._results) > _FEW or monotonic() >= self._results_due:
            batch.results, batch.tallies, self._results = self._results, self.tally.take(), []
            if self._timer:
                self._timer.cancel()
        waiters, total = [], 0
        while self._waiters and total < _BATCH_BYTES:
            admitted, key_pk, size, _ = waiter = self._waiters.popleft()
            waiters.append(waiter)
            batch.admitted += admitted
            total += size
            if key_pk is not None:
                batch.key_pks.add(key_pk)
        self._queued_bytes -= total
        return batch, waiters

    async def _commit(self) -> None:
        batch, waiters = self._gather()
        work = partial(commit, batch=batch, admission=self._admission, contracts=self._directory.contracts)
        try:
            if not await commit_routine(self._database, batch):
                await self._database.write(work, hot=True)
        except KeysRevoked as revoked:
            _refuse(
                [w for w in waiters if w[1] in revoked.pks], Unauthorized("This API key has been revoked.")
            )
            innocent = [waiter for waiter in waiters if waiter[1] not in revoked.pks]
            self._waiters.extendleft(reversed(innocent))
            self._queued_bytes += sum(waiter[2] for waiter in innocent)
            self._put_back(batch)
        except Exception as error:
            await self._failed(batch, waiters, error)
        else:
            self.tally.written()
            self._in_doubt = False
            for tenant in batch.reloaded.values():
                self._directory.put(tenant)
            try:
                # First, so that the requests leave before the publishers' answers are written.
                for listener in self.on_commit:
                    listener(batch)
            finally:
                for _, _, _, future in waiters:
                    if not future.done():
                        future.set_result(batch.orphans)
            if batch.work_for_others:
                self._database.notify()

    def _put_back(self, batch: Batch) -> None:
        if batch.lease == self.holdings.lease:
            self._results[:0] = batch.results
            self._releases[:0] = batch.releases
        self._looks |= batch.looks
        self._awake, self._results_due = True, 0.0

    async def _failed(self, batch: Batch, waiters: list[_Waiter], error: Exception) -> None:
        if isinstance(error, Unavailable):
            log.warning("A commit failed: %s", error)
            for result in batch.results:
                # The commit may have gone through, and a failure must not count twice toward a pause.
                result.counts &= result.ok
            self._put_back(batch)
            self._looks = self._in_doubt = batch.lease is not None
            self._era += 1
            # Those who queued behind it would each wait out a timeout of their own.
            waiters += self._waiters
            self._waiters, self._queued_bytes = deque(), 0
            _refuse(waiters, error)
        else:
            log.error("A commit failed", exc_info=error)
            self.tally.written()
            _refuse(waiters, Unavailable("The event could not be stored; the server's log has the cause."))
        for listener in self.on_failure:
            listener(batch, error)
        await asyncio.sleep(_RETRY_SECONDS)


def _refuse(waiters: list[_Waiter], refusal: Refusal) -> None:
    for _, _, _, future in waiters:
        if not future.done():
            future.set_exception(refusal)
