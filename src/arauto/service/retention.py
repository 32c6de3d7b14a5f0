"""Removes what has outlived its tenant's history window.

Two walks share the work. One follows all events in the order in which they were stored, so that a step
deletes neighbouring pages, and never looks back. The other makes a slow round of the tenants for what that
one passed over (events with a pending delivery, commits out of order) and for everything but events.
"""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from time import monotonic
from typing import NamedTuple

from arauto.clock import HOUR, MINUTE, SECOND
from arauto.ledger import expiry
from arauto.ledger.lifecycle import STEP
from arauto.service.erasure import ENDPOINTS_PER_STEP, TOMBSTONE
from arauto.service.node import Node
from arauto.store import audit, notices, purging, retention, tenants
from arauto.store.database import Row, Tx
from arauto.store.purging import EVENTS_PER_STEP
from arauto.store.retention import Ages, Bookmark

# The other walks are named by their window.
_ROUND = 0
_TENANTS_PER_STEP = 200
_VISITS_PER_STEP = 50
# Spaces the rounds so that even a window of seconds costs many idle tenants next to nothing.
_MS_PER_TENANT = 10
# A chore that has more to do gets a third of the time under load. One that works this long gets three quarters.
_CATCH_UP_SECONDS = 3
# Steps take turns with commits, so under a flood they must grow to the size of those.
_LARGEST_SCALE = 16


class _Step(NamedTuple):
    window: int
    start: Bookmark
    end: Bookmark
    events: list[int]
    tenants: set[int]
    more: bool
    behind: bool
    # How long its events took to arrive.
    span: int


async def purge_events(node: Node) -> bool:
    now, more = node.clock.now(), False

    async def delete(tx: Tx, step: _Step) -> None:
        if await retention.move_bookmark(tx, step.window, step.start, step.end) and step.events:
            await tenants.lock(tx, step.tenants)
            await _delete_unused(tx, step.events)

    for window in {contract.history for contract in node.contracts.values()}:
        started, scale = monotonic(), 1
        deadline, read = (
            started + _CATCH_UP_SECONDS,
            partial(_next_step, node=node, window=window, now=now),
        )
        while step := await node.database.read(partial(read, scale=scale)):
            await node.database.write(partial(delete, step=step))
            if not (step.more and step.behind and monotonic() < deadline):
                more |= step.more
                break
            gaining = step.span > 2 * (monotonic() - started) * SECOND
            started, scale = monotonic(), max(1, scale // 2) if gaining else min(_LARGEST_SCALE, scale * 2)
    return more


async def _next_step(tx: Tx, node: Node, window: int, now: int, scale: int) -> _Step | None:
    start, cutoff = await retention.bookmark(tx, window), now - window
    if not _passed(await retention.events_after(tx, start.event, 1), cutoff, now):
        return None
    rows = _passed(await retention.events_after(tx, start.event, scale * EVENTS_PER_STEP), cutoff, now)
    names = {name for name, contract in node.contracts.items() if contract.history == window}
    old = {number: tenant for number, at, tenant, contract in rows if at < cutoff and contract in names}
    events = await purging.one_step_of(tx, list(old), scale)
    cut = len(events) < len(old)
    end = Bookmark(event=events[-1] if cut else rows[-1][0])
    more, behind = cut or len(rows) == scale * EVENTS_PER_STEP, rows[0][1] < cutoff - min(HOUR, window // 10)
    span = next(row[1] for row in rows if row[0] == end.event) - rows[0][1]
    return _Step(window, start, end, events, {old[number] for number in events}, more, behind, span)


def _passed(events: Sequence[Row], cutoff: int, now: int) -> list[Row]:
    """Up to the first that is within the window. One that a wrong clock dated ahead does not stop a walk."""
    return list(takewhile(lambda event: not cutoff <= event[1] <= now + MINUTE, events))


async def _delete_unused(tx: Tx, events: list[int]) -> None:
    kept = await retention.in_use(tx, events)
    await purging.delete_events(tx, [event for event in events if event not in kept])


async def visit_tenants(node: Node) -> bool:
    database, now = node.database, node.clock.now()
    start = await database.read(lambda tx: retention.bookmark(tx, _ROUND))
    first, after, due_at = start
    if not first:
        # A due time further off than any pause was set by a wrong clock.
        if now < due_at <= now + 2 * HOUR:
            return False
        due_at = now + _pause(node, await database.read(retention.count_tenants))
    found = await database.read(lambda tx: retention.ages(tx, first, now, _TENANTS_PER_STEP))
    overdue = [ages.tenant for ages in found if _is_overdue(node, ages, now)]
    end = Bookmark(found[-1].tenant + 1 if len(found) == _TENANTS_PER_STEP else 0, 0, due_at)
    for visits, pk in enumerate(overdue):
        reached: int | None = 0
        if visits < _VISITS_PER_STEP:
            visit = partial(_visit, node=node, pk=pk, after=after if pk == first else 0, now=now)
            reached = await database.write(visit)
        if reached is not None:
            end = Bookmark(pk, reached, due_at)
            break
    moved = await database.write(lambda tx: retention.move_bookmark(tx, _ROUND, start, end))
    return not moved or bool(end.tenant) or due_at <= now


def _pause(node: Node, tenant_count: int) -> int:
    """From the start of one round to the start of the next."""
    shortest = min(contract.history for contract in node.contracts.values())
    return min(HOUR, max(SECOND, shortest // 30, tenant_count * _MS_PER_TENANT))


def _is_overdue(node: Node, ages: Ages, now: int) -> bool:
    if (contract := node.contracts.get(ages.contract)) is None:
        return False
    cutoff = now - contract.history
    if ages.held is not None and ages.held <= cutoff + expiry.warning_time(contract.history):
        return True
    # Another tally ages out each hour, which alone is not worth a visit to every active tenant.
    if ages.tally is not None and ages.tally < cutoff - contract.history // 30:
        return True
    others = (ages.event, ages.notice, ages.recovery, ages.deleted_endpoint)
    return any(at is not None and at < cutoff for at in others)


async def _visit(tx: Tx, node: Node, pk: int, after: int, now: int) -> int | None:
    """One step for one tenant. Gives the event to go on from, or None when the tenant is done."""
    await tenants.lock(tx, [pk])
    tenant = (await tenants.load(tx, [pk])).get(pk)
    if tenant is None or tenant.erased or tenant.contract not in node.contracts:
        return None
    window = node.contracts[tenant.contract].history
    cutoff = now - window
    for endpoint in tenant.endpoints.values() if after == 0 else ():
        if await expiry.expire_step(tx, endpoint, window, now):
            return after

    rows = _passed(await purging.first_events(tx, pk, after), cutoff, now)
    old = [number for number, accepted_at in rows if accepted_at < cutoff]
    if events := await purging.one_step_of(tx, old):
        await _delete_unused(tx, events)
    if len(events) < len(old):
        return events[-1]
    after = rows[-1][0] if rows else after
    if len(rows) == EVENTS_PER_STEP or await notices.delete_older(tx, pk, cutoff, STEP) == STEP:
        return after

    await retention.delete_summaries(tx, pk, cutoff)
    if spent := await retention.spent_endpoints(tx, pk, min(cutoff, now - TOMBSTONE), ENDPOINTS_PER_STEP):
        await purging.delete_endpoints(tx, spent)
    return after if len(spent) == ENDPOINTS_PER_STEP else None


async def trim_audit(node: Node) -> bool:
    cutoff = node.clock.now() - node.settings.audit_keep
    if old := await node.database.read(lambda tx: audit.older(tx, cutoff, STEP)):
        await node.database.write(lambda tx: audit.delete(tx, old))
    return len(old) == STEP
