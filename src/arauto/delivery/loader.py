"""Reads due deliveries for the lanes that are running out, many lanes to a transaction."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from math import inf
from typing import NamedTuple

from arauto.clock import Clock
from arauto.contracts import Contract, Message
from arauto.delivery.lane import JOB_BYTES, Lane
from arauto.delivery.memory import Memory
from arauto.errors import Unavailable
from arauto.ledger.batch import Job
from arauto.store import events, queue
from arauto.store.database import Database, Row, Tx

log = logging.getLogger("arauto")

# Small enough that building one read's jobs holds the loop for a few milliseconds at most.
_ROWS_PER_READ = (2_048, 256)
_BYTES_PER_READ = 4 * 1024 * 1024
_RETRY_SECONDS = 0.2


class _Order(NamedTuple):
    endpoint: int
    ordered: bool
    limit: int
    known: list[int]
    room: int


class Loader:
    def __init__(
        self,
        database: Database,
        contracts: Mapping[str, Contract],
        memory: Memory,
        clock: Clock,
        loaded: Callable[[Lane], None],
    ) -> None:
        self._database = database
        self._contracts = contracts
        self._memory = memory
        self._clock = clock
        self._loaded = loaded
        # Lanes whose endpoints answer, and the rest. A thousand that hang must not stand in front of one.
        self._queues: tuple[deque[Lane], deque[Lane]] = deque(), deque()
        self._task: asyncio.Task[None] | None = None

    def want(self, lane: Lane) -> None:
        """A loading lane takes no handovers: one could be sent and settled, and then come back in the read."""
        lane.loading = True
        self._queues[not lane.proven].append(lane)
        if self._task is None:
            self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self._queues = deque(), deque()
        if self._task:
            await self._task

    async def _run(self) -> None:
        try:
            while any(self._queues):
                lanes = []
                for waiting, rows in zip(self._queues, _ROWS_PER_READ, strict=True):
                    while waiting and rows > 0:
                        lanes.append(waiting.popleft())
                        rows -= lanes[-1].appetite
                await self._load(lanes)
        finally:
            self._task = None

    async def _load(self, lanes: list[Lane]) -> None:
        now = self._clock.now()
        versions = [lane.endpoint for lane in lanes]
        orders = [
            _Order(lane.pk, lane.ordered, lane.appetite, list(lane.known), self._memory.room(lane.share))
            for lane in lanes
        ]
        for lane in lanes:
            lane.more_at = inf
        try:
            heads, more, contents = await self._database.read(lambda tx: _read(tx, orders, now), hot=True)
        except Exception as error:
            log.warning("Reading deliveries failed: %s", error, exc_info=not isinstance(error, Unavailable))
            await asyncio.sleep(_RETRY_SECONDS)
            heads, more, contents = {}, {lane.pk: 0 for lane in lanes}, {}
        for lane, version in zip(lanes, versions, strict=True):
            lane.loading = False
            if lane.endpoint is version and version and (tenant := lane.share.tenant):
                lane.more_at = min(lane.more_at, more.get(lane.pk, inf))
                for _, delivery, _, round, failures, _ in heads.get(lane.pk, ()):
                    _, url, contract, extra, id, type, occurred_at, accepted_at, attributes, data = contents[
                        delivery
                    ]
                    message = Message(id, type, data, occurred_at, accepted_at, attributes, delivery)
                    rules = self._contracts.get(contract) or self._contracts[tenant.contract]
                    traceparent = (rare := events.read_extra(extra)) and rare.traceparent
                    self._memory.keep(lane, Job(message, rules, round, failures, url, traceparent or None))
            else:
                lane.more_at = 0
            self._loaded(lane)


async def _read(
    tx: Tx, orders: list[_Order], now: int
) -> tuple[dict[int, list[Row]], dict[int, int], dict[int, Row]]:
    """Each endpoint's due rows, when the first one left behind is due, and the rows' contents."""
    alike: dict[tuple[bool, int], list[_Order]] = defaultdict(list)
    for order in orders:
        alike[order.ordered, order.limit].append(order)
    heads: dict[int, list[Row]] = defaultdict(list)
    more: dict[int, int] = {}
    room = {order.endpoint: min(order.room, _BYTES_PER_READ // len(orders)) for order in orders}
    total = 0
    for (ordered, limit), group in alike.items():
        known = [delivery for order in group for delivery in order.known]
        for row in await queue.heads(
            tx, [order.endpoint for order in group], known, limit + 1, ordered=ordered
        ):
            endpoint, due_at, size = row[0], row[2], row[5]
            if endpoint in more:
                continue
            if (
                due_at > now
                or room[endpoint] <= 0
                or len(heads[endpoint]) == limit
                or total > 2 * _BYTES_PER_READ
            ):
                more[endpoint] = due_at
                continue
            heads[endpoint].append(row)
            room[endpoint] -= size + JOB_BYTES
            total += size
    wanted = [row[1] for rows in heads.values() for row in rows]
    return heads, more, {row[0]: row for row in await queue.contents(tx, wanted)} if wanted else {}
