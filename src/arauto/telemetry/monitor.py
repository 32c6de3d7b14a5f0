"""A node's readiness and metrics."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from arauto.clock import Clock
from arauto.errors import Unavailable
from arauto.store import backlog, key_check
from arauto.store.database import Database
from arauto.telemetry.board import STALLED, Board
from arauto.telemetry.readings import Reading
from arauto.telemetry.watch import Watch
lazy from arauto.telemetry.exposition import expose


class Monitor:
    def __init__(self, board: Board, watch: Watch, database: Database, clock: Clock) -> None:
        self._board = board
        self._watch = watch
        self._key_is_current = Reading(lambda: database.read(key_check.is_current, hot=True), reuse=0)
        # So scrapes keep at most a fiftieth of one connection busy.
        self._backlog = Reading(lambda: database.read(lambda tx: backlog.survey(tx, clock.now())), reuse=50)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        looking = asyncio.create_task(self._watch.keep_looking())
        try:
            yield
        finally:
            looking.cancel()
            await asyncio.wait([looking])
            await self._key_is_current.close()
            await self._backlog.close()

    async def require_ready(self) -> None:
        """Anyone may ask, so a refusal quotes nothing that the database said."""
        if (current := await self._key_is_current.get()) is None:
            raise Unavailable("The database cannot be reached.")
        if not current:
            raise key_check.rekeyed()
        if any(self._board.present(STALLED)):
            cause = self._watch.stall or "another process of this node says why in the log"
            raise Unavailable("Delivery has stalled: {cause}.", cause=cause)

    async def metrics(self) -> bytes:
        waiting = await self._backlog.get()
        self._watch.post()
        return expose(self._board, waiting)
