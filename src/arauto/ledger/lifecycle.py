"""Endpoints' changes of state. Each needs its tenant's lock, and a record read under that lock.

The `_many` forms take as many statements for many endpoints as for one.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from arauto.contracts import Contract
from arauto.store import audit, endpoints, queue, recoveries, schedules, tenants
from arauto.store.database import Tx
from arauto.store.records import Credentials, Endpoint, Tenant

# Few enough rows that the writer's wait behind one step goes unnoticed.
STEP = 1_000


async def save(tx: Tx, endpoint: Endpoint, now: int) -> Endpoint:
    return (await save_many(tx, [endpoint], now))[0]


async def save_many(tx: Tx, changed: Sequence[Endpoint], now: int) -> list[Endpoint]:
    """Store endpoints under a new version, which tells every node to read them again."""
    if not changed:
        return []
    version = await tenants.touch(tx, *{endpoint.tenant for endpoint in changed})
    saved = [replace(endpoint, version=version, updated_at=now) for endpoint in changed]
    await endpoints.save(tx, *saved)
    return saved


async def flag(tx: Tx, endpoint: Endpoint, now: int) -> None:
    await flag_many(tx, [endpoint], now)


async def flag_many(tx: Tx, flagged: Sequence[Endpoint], now: int) -> None:
    """Have whoever holds each endpoint, or some node if none does, look at its deliveries."""
    await tx.run(schedules.FLAG, [(endpoint.pk, now) for endpoint in flagged])


async def pause(tx: Tx, endpoint: Endpoint, contract: Contract, reason: str, now: int) -> None:
    await pause_many(tx, [(endpoint, contract)], reason, now)


async def pause_many(tx: Tx, active: Sequence[tuple[Endpoint, Contract]], reason: str, now: int) -> None:
    paused = [
        replace(
            endpoint,
            state="paused",
            options=replace(endpoint.options, paused_at=now, pause_reason=reason),
            sweep=None if contract.holds_while_paused else "cancelled",
        )
        for endpoint, contract in active
    ]
    await _stop(tx, paused, now)


async def delete(tx: Tx, endpoint: Endpoint, now: int) -> None:
    await _stop(tx, [replace(endpoint, state="deleted", sweep="cancelled", credentials=Credentials())], now)


async def _stop(tx: Tx, stopped: Sequence[Endpoint], now: int) -> None:
    pks = [endpoint.pk for endpoint in stopped]
    await recoveries.cut_short(tx, *pks)
    await save_many(tx, stopped, now)
    await sweep(tx, *pks)


async def sweep(tx: Tx, *pks: int) -> bool:
    """One step of ending these endpoints' pending deliveries, where that is under way. True once none is left."""
    missed = await endpoints.sweeps_of(tx, *pks)
    if not missed:
        return True
    ended, lost = await queue.sweep(tx, missed, STEP)
    await recoveries.undo(tx, {(pk, round) for pk, round in lost if round})
    if ended == STEP:
        return False
    await endpoints.end_sweeps(tx, *missed)
    return True


async def resume(tx: Tx, endpoint: Endpoint, now: int, *, skip_held: bool) -> bool:
    if skip_held and endpoint.sweep is None:
        await endpoints.save(tx, replace(endpoint, sweep="skipped"))
    return await resume_many(tx, [endpoint], now)


async def resume_many(tx: Tx, paused: Sequence[Endpoint], now: int) -> bool:
    """One step of resuming. All of them stay paused until the step that returns True."""
    pks = [endpoint.pk for endpoint in paused]
    if not await sweep(tx, *pks) or await queue.hasten_retries(tx, pks, now, STEP) == STEP:
        return False
    await tx.run(schedules.SET_FAILURES, [(pk, 0, None) for pk in pks])
    await flag_many(tx, paused, now)
    active = [
        replace(e, state="active", options=replace(e.options, paused_at=None, pause_reason=None), sweep=None)
        for e in paused
    ]
    await save_many(tx, active, now)
    return True


async def log(
    tx: Tx, tenant: Tenant, actor: str, action: str, subject: str, now: int, **details: object
) -> None:
    await audit.add(tx, audit.entry(tenant.environment, tenant.id, now, actor, action, subject, **details))
