"""Erasing on request: one event's data, or a whole tenant."""

from functools import partial
from itertools import batched

from msgspec.structs import replace

from arauto import views
from arauto.clock import MINUTE
from arauto.errors import NotFound
from arauto.ledger import lifecycle
from arauto.ledger.lifecycle import STEP
from arauto.service import feed
from arauto.service.access import ADMINISTER, Caller
from arauto.service.changes import Change, change
from arauto.service.node import Node
from arauto.store import (
    aliases,
    answers,
    audit,
    erasure,
    events,
    history,
    notices,
    portal_links,
    purging,
    tenants,
)
from arauto.store.database import Tx
from arauto.store.erasure import ErasedTenant
from arauto.store.events import FOREVER
from arauto.store.records import Credentials, Options

# A blank row stays this long: it is how other nodes learn of the deletion, and their tallies may come late.
TOMBSTONE = 10 * MINUTE
ENDPOINTS_PER_STEP = 5
_WATCHED_PER_STEP = 200


def _flight_time(node: Node) -> int:
    """Longer than an attempt takes, from a change that its node has yet to hear of to its commit."""
    return max(contract.timeout for contract in node.contracts.values()) + MINUTE


async def erase_event(node: Node, caller: Caller, tenant_id: str, id: str) -> views.Event:
    """The event stays in the history without its data, and is never sent again. `id` may be a resend's."""

    async def work(change: Change) -> views.Event:
        tx, tenant, now = change.tx, change.tenant, change.now
        numbers = sorted(await history.events_known_as(tx, tenant.pk, id))
        if not numbers:
            raise NotFound("The tenant has no event {id!r}.", id=id[:256])
        (first,) = await events.by_numbers(tx, numbers[:1])
        namesakes = await events.with_ids(tx, [(tenant.pk, first.id)])
        if numbers := [event.number for event in namesakes if event.data is not None]:
            waiting = await erasure.erase_data(tx, numbers, now + _flight_time(node))
            await answers.erase(tx, tenant.pk, first.id)
            endpoints = [endpoint for endpoint in tenant.endpoints.values() if endpoint.pk in waiting]
            # The delivery behind a cancelled one may now be due. Scheduling rows lock before the counter.
            await lifecycle.flag_many(tx, endpoints, now)
            # A new version makes every lane drop the copies that it holds.
            for endpoint in endpoints:
                await lifecycle.save(tx, endpoint, endpoint.updated_at)
            await change.log("event.erased", first.id)
        return feed.view(replace(first, data=None))

    event = await change(node, caller, ADMINISTER, tenant_id, work)
    node.worker.nudge()
    return event


async def blank_late_responses(node: Node) -> bool:
    """An attempt that was in flight when its event was erased records its response afterwards."""

    async def step(tx: Tx, some: list[tuple[int, int, int]]) -> None:
        await tenants.lock(tx, {tenant for tenant, _, _ in some})
        await erasure.blank_responses(tx, [event for _, event, _ in some])
        await erasure.end_watch(tx, [event for _, event, until in some if until <= now])

    now = node.clock.now()
    watched = await node.database.read(erasure.watched)
    for some in batched(watched, _WATCHED_PER_STEP, strict=False):
        await node.database.write(partial(step, some=list(some)))
    return False


async def delete_tenant(node: Node, caller: Caller, id: str) -> None:
    """The tenant is gone, and its id free, at once. `purge_tenants` removes its rows."""

    async def work(change: Change) -> None:
        tx, tenant, now = change.tx, change.tenant, change.now
        environment = tenant.environment
        blanks = [
            replace(each, url="", state="deleted", sweep=None, options=Options(), credentials=Credentials())
            for each in tenant.endpoints.values()
        ]
        await lifecycle.save_many(tx, blanks, now)
        await tenants.save(
            tx, replace(tenant, name="", attributes="{}", metadata="{}", erased=True, updated_at=now)
        )
        await tenants.touch(tx, tenant.pk)
        await portal_links.delete_of_tenant(tx, tenant.pk)
        await aliases.erase(tx, tenant.pk)
        await answers.erase(tx, tenant.pk)
        last_entry = await audit.last_of(tx, environment, id)
        await erasure.add_tenant(tx, ErasedTenant(tenant.pk, environment, id, last_entry, now))
        revoked = await erasure.revoke_keys(tx, environment, id, now)
        entry = audit.entry(environment, None, now, caller.actor, "tenant.deleted", id, revoked_keys=revoked)
        await audit.add(tx, entry)

    await change(node, caller, ADMINISTER, id, work)
    node.publishers.clear()
    node.chores_wanted.set()


async def purge_tenants(node: Node) -> bool:
    now = node.clock.now()
    erased = await node.database.read(lambda tx: erasure.next_tenant(tx, now))
    if erased:
        await node.database.write(partial(_purge_step, erased=erased, now=now))
    return erased is not None


async def _purge_step(tx: Tx, erased: ErasedTenant, now: int) -> None:
    pk = erased.tenant
    await tenants.lock(tx, [pk])
    if first := await purging.first_events(tx, pk, 0):
        numbers = await purging.one_step_of(tx, [number for number, _ in first])
        await purging.delete_pending(tx, numbers)
        await purging.delete_events(tx, numbers)
    elif await notices.delete_older(tx, pk, FOREVER, STEP, unannounced=True):
        pass
    elif entries := await audit.of_tenant(
        tx, erased.environment, erased.tenant_id, erased.audit_through, STEP
    ):
        await audit.delete(tx, entries)
    elif now < erased.erased_at + TOMBSTONE:
        await erasure.postpone_tenant(tx, pk, erased.erased_at + TOMBSTONE)
    elif endpoints := await purging.endpoints_of(tx, pk, ENDPOINTS_PER_STEP):
        await purging.delete_endpoints(tx, endpoints)
    else:
        await erasure.remove_tenant(tx, pk)
