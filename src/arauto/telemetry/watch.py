"""Notices when this process, and not a receiver, is why nothing is delivered."""

import asyncio
import logging
from time import monotonic

from arauto.clock import SECOND, Clock
from arauto.delivery.scheduler import Scheduler
from arauto.ledger.writer import Writer
from arauto.telemetry.board import IN_FLIGHT, LEASED, SEEN_AT, STALLED, Board
from arauto.telemetry.counting import Counting

log = logging.getLogger("arauto")

LOOK_SECONDS = 1.0
# Longer than the database's own waits for a lock or a connection, so that one of those is no stall.
STALL_SECONDS = 15.0


class Watch:
    def __init__(
        self, board: Board, writer: Writer, scheduler: Scheduler, clock: Clock, *, works: bool
    ) -> None:
        self._cells = board.own
        self._writer = writer
        self._scheduler = scheduler
        self._clock = clock
        self._works = works
        self._counting = Counting(board, writer, clock)
        self._commits = self._attempts = 0
        self._well_at = monotonic()
        # Why this process has stalled, if it has.
        self.stall: str | None = None

    async def keep_looking(self) -> None:
        while True:
            self._look()
            await asyncio.sleep(LOOK_SECONDS)

    def post(self) -> None:
        cells = self._cells
        cells[IN_FLIGHT], cells[LEASED] = self._scheduler.dispatcher.sending, len(self._scheduler.lanes)
        cells[STALLED], cells[SEEN_AT] = self.stall is not None, int(monotonic())

    def _look(self) -> None:
        if (trouble := self._trouble()) is None:
            self._well_at = monotonic()
            if self.stall:
                log.info("Delivery is moving again.")
            self.stall = None
        elif self.stall != trouble and monotonic() - self._well_at > STALL_SECONDS:
            self.stall = trouble
            log.warning("Delivery has stalled: %s.", trouble)
        self._commits, self._attempts = self._counting.commits, self._counting.attempts
        self.post()

    def _trouble(self) -> str | None:
        if self._counting.attempts != self._attempts:
            return None
        if not self._writer.idle and self._counting.commits == self._commits:
            return "nothing can be committed"
        if self._works and monotonic() >= self._scheduler.dispatcher.good_until:
            return "the lease cannot be renewed, or other nodes' changes cannot be read"
        if self._scheduler.overdue(self._clock.now() + SECOND):
            return "deliveries are due and none is being started"
        return None
