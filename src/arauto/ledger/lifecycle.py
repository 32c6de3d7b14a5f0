"""An endpoint's changes of state. Each needs its tenant's lock, and a record read under that lock."""

import msgspec
from msgspec.structs import replace

from arauto.contracts import Contract
from arauto.store import audit, endpoints, queue, recoveries, schedules, tenants
from arauto.store.database import Tx
from arauto.store.records import Credentials, Endpoint, Missed, Tenant

# Few enough rows that the writer's wait behind one step goes unnoticed.
STEP = 1_000


async def save(tx: Tx, endpoint: Endpoint, now: int) -> Endpoint:
    """Store an endpoint under a new version, which tells every node to read it again."""
    endpoint = replace(endpoint, version=await tenants.touch(tx, endpoint.tenant), updated_at=now)
    await endpoints.save(tx, endpoint)
    return endpoint


async def flag(tx: Tx, endpoint: Endpoint, now: int) -> None:
    """Have whoever holds the endpoint, or some node if none does, look at its deliveries."""
    await tx.run(schedules.FLAG, [(endpoint.pk, now)])


async def pause(tx: Tx, endpoint: Endpoint, contract: Contract, reason: str, now: int) -> None:
    cancels = not contract.holds_while_paused
    await recoveries.cut_short(tx, endpoint.pk)
    options = replace(endpoint.options, paused_at=now, pause_reason=reason)
    await save(
        tx, replace(endpoint, state="paused", options=options, sweep="cancelled" if cancels else None), now
    )
    await sweep(tx, endpoint.pk)


async def delete(tx: Tx, endpoint: Endpoint, now: int) -> None:
    await recoveries.cut_short(tx, endpoint.pk)
    await save(tx, replace(endpoint, state="deleted", sweep="cancelled", credentials=Credentials()), now)
    await sweep(tx, endpoint.pk)


async def sweep(tx: Tx, pk: int) -> bool:
    """One step of ending an endpoint's pending deliveries, if that is under way. True once none is left."""
    missed = await endpoints.sweep_of(tx, pk)
    if missed is None:
        return True
    rounds = await queue.sweep(tx, pk, missed, STEP)
    await recoveries.undo(tx, pk, [round for round in rounds if round])
    if len(rounds) == STEP:
        return False
    await endpoints.end_sweep(tx, pk)
    return True


async def resume(tx: Tx, endpoint: Endpoint, now: int, *, skip_held: bool) -> bool:
    """One step of resuming. The endpoint stays paused until the step that returns True."""
    skipped: Missed = "skipped"
    if skip_held and endpoint.sweep is None:
        await endpoints.save(tx, replace(endpoint, sweep=skipped))
    if not await sweep(tx, endpoint.pk) or await queue.hasten_retries(tx, endpoint.pk, now, STEP) == STEP:
        return False
    await tx.run(schedules.SET_FAILURES, [(endpoint.pk, 0, None)])
    await flag(tx, endpoint, now)
    options = replace(endpoint.options, paused_at=None, pause_reason=None)
    await save(tx, replace(endpoint, state="active", options=options, sweep=None), now)
    return True


async def log(
    tx: Tx, tenant: Tenant, actor: str, action: str, subject: str, now: int, **details: object
) -> None:
    text = msgspec.json.encode(details).decode()
    await audit.add(tx, audit.Entry(tenant.environment, tenant.id, now, actor, action, subject, text))
