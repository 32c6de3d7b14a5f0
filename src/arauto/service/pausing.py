"""Pausing and resuming an endpoint by hand."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from arauto import views
from arauto.ledger import lifecycle
from arauto.service import endpoints
from arauto.service.access import MANAGE, Caller
from arauto.service.changes import Change, change, endpoint_of
from arauto.service.forms import ResumeForm
from arauto.service.node import Node
from arauto.store import endpoints as stored_endpoints
from arauto.store import tenants
from arauto.store.database import Tx
from arauto.store.records import Endpoint


async def pause(node: Node, caller: Caller, tenant_id: str, id: str) -> views.Endpoint:
    async def work(change: Change) -> None:
        endpoint = endpoint_of(change.tenant, id)
        if endpoint.state == "active":
            await lifecycle.pause(change.tx, endpoint, change.contract, "manual", change.now)
            await change.log("endpoint.paused", id, reason="manual")

    await change(node, caller, MANAGE, tenant_id, work)
    return await endpoints.get(node, caller, tenant_id, id)


async def resume(node: Node, caller: Caller, tenant_id: str, id: str, form: ResumeForm) -> views.Endpoint:
    async def step(change: Change) -> bool:
        endpoint = endpoint_of(change.tenant, id)
        if endpoint.state == "active":
            return True
        if done := await lifecycle.resume(change.tx, endpoint, change.now, skip_held=form.skip_held):
            await change.log("endpoint.resumed", id, skip_held=form.skip_held)
        return done

    while not await change(node, caller, MANAGE, tenant_id, step):
        pass
    node.worker.nudge()
    return await endpoints.get(node, caller, tenant_id, id)


class _LastStep(Exception):
    """Rolls it back."""


async def prepare_resume(node: Node, paused: Sequence[Endpoint]) -> None:
    """Takes all but the last step of resuming these, each in a transaction of its own. They stay paused."""
    pks, tenant_pks = {each.pk for each in paused}, list({each.tenant for each in paused})

    async def step(tx: Tx) -> None:
        await tenants.lock(tx, tenant_pks)
        current = await stored_endpoints.of_tenants(tx, tenant_pks)
        still = [each for each in current if each.pk in pks and each.state == "paused"]
        if not still or await lifecycle.resume_many(tx, still, node.clock.now()):
            raise _LastStep

    with suppress(_LastStep):
        while True:
            await node.database.write(step)


async def finish_sweeps(node: Node) -> bool:
    """Ends the pending deliveries that a pause or a deletion had too many of to end at once."""

    async def step(tx: Tx, tenant: int, endpoint: int) -> bool:
        await tenants.lock(tx, [tenant])
        return await lifecycle.sweep(tx, endpoint)

    unfinished = await node.database.read(stored_endpoints.to_sweep)
    done = [await node.database.write(partial(step, tenant=tenant, endpoint=pk)) for tenant, pk in unfinished]
    return not all(done)
