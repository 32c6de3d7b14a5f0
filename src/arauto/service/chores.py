"""Background work. Every worker does it, so each step locks what it changes and is safe to repeat."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from arauto.errors import Unavailable
from arauto.service import announcing, answers, erasure, expiries, mailing, pausing, recovering, retention
from arauto.service.node import Node

log = logging.getLogger("arauto")

# A chore does one short step, and says whether more is waiting.
Chore = Callable[[Node], Awaitable[bool]]


async def renew_statistics(node: Node) -> bool:
    if not node.scheduler.at_rest:
        await node.database.renew_statistics()
    return False


# Each with the seconds between its turns while it has nothing to do.
CHORES: dict[Chore, float] = {
    renew_statistics: 2,
    pausing.finish_sweeps: 2,
    recovering.advance: 2,
    answers.expire: 60,
    expiries.erase_due: 60,
    erasure.blank_late_responses: 2,
    erasure.purge_tenants: 5,
    retention.purge_events: 5,
    retention.visit_tenants: 5,
    retention.trim_audit: 600,
    announcing.announce: 2,
    mailing.send_next: 5,
}


async def keep_doing(node: Node) -> None:
    wanted = {chore: asyncio.Event() for chore in CHORES}
    async with asyncio.TaskGroup() as tasks:
        for chore, interval in CHORES.items():
            tasks.create_task(_repeat(node, chore, interval, wanted[chore]))
        while await node.chores_wanted.wait():
            node.chores_wanted.clear()
            for event in wanted.values():
                event.set()


async def _repeat(node: Node, chore: Chore, interval: float, wanted: asyncio.Event) -> None:
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(interval):
                await wanted.wait()
        wanted.clear()
        try:
            started = monotonic()
            while await chore(node):
                # Leaves the delivery path at least two thirds of the database's time while it has work.
                await asyncio.sleep(0 if node.writer.idle else min(1.0, 2 * (monotonic() - started)))
                started = monotonic()
        except Exception as error:
            log.warning("%s failed: %s", chore.__name__, error, exc_info=not isinstance(error, Unavailable))
