"""Figures for charts and statistics, for what a paused endpoint has missed, and for the console."""

from dataclasses import dataclass
from datetime import datetime

from arauto import views
from arauto.clock import MINUTE, to_datetime, to_instant
from arauto.contracts import EventType
from arauto.service import event_types, tenants
from arauto.service.access import READ, Caller, require
from arauto.service.changes import endpoint_of, reach
from arauto.service.node import Node
from arauto.store import activity, counts, recoveries, tallies
from arauto.store.activity import Hour, Standing
from arauto.store.database import Tx
from arauto.store.records import Endpoint, Tenant

_MOST_WAITING, _MOST_MISSED, _MOST_UNREAD = 100_000, 2_000, 99


@dataclass(frozen=True)
class Count:
    """Counting stops at a limit, and the figure is then `at_least`."""

    value: int
    at_least: bool = False


@dataclass(frozen=True)
class Gap:
    """Resuming sends `held`. A recovery from `since` sends `missed`."""

    held: Count
    missed: Count
    since: datetime | None


@dataclass(frozen=True)
class Overview:
    tenants: int
    endpoints: int
    pending: Count
    held: Count
    failing: list[Standing]
    backlog: list[tuple[Standing, Count]]


async def summary(node: Node, caller: Caller, tenant_id: str) -> tuple[views.Tenant, list[EventType], Count]:
    """What every page of the portal starts from: the tenant, its catalog and its unread notices."""
    tenant = await reach(node, caller, READ, tenant_id)
    unread = await node.database.read(lambda tx: activity.unread_notices(tx, tenant.pk, _MOST_UNREAD))
    return tenants.view(tenant), event_types.catalog_of(node, tenant), Count(unread, unread == _MOST_UNREAD)


async def hours(
    node: Node, caller: Caller, tenant_id: str | None, endpoint_id: str | None, since: datetime
) -> list[Hour]:
    """Without a tenant, of the caller's whole environment."""
    require(caller, READ, tenant_id)
    tenant = None if tenant_id is None else await reach(node, caller, READ, tenant_id)
    endpoint = endpoint_of(tenant, endpoint_id).pk if tenant and endpoint_id else None
    tenant_pk = tenant.pk if tenant else None
    return await node.database.read(
        lambda tx: activity.hours(tx, caller.environment, tenant_pk, endpoint, to_instant(since))
    )


async def counted(
    node: Node, caller: Caller, tenant_id: str, endpoint_id: str, since: int, until: int
) -> counts.Counts:
    endpoint = endpoint_of(await reach(node, caller, READ, tenant_id), endpoint_id)
    now = node.clock.now()
    return await node.database.read(lambda tx: counts.of_endpoint(tx, endpoint.pk, since, until, now))


async def gaps(node: Node, caller: Caller, tenant_id: str, endpoint_id: str | None = None) -> dict[str, Gap]:
    """By the id of each paused endpoint."""
    tenant = await reach(node, caller, READ, tenant_id)
    paused = [e for e in tenant.endpoints.values() if e.state == "paused" and endpoint_id in (None, e.id)]
    retrying = sum(longest for _, longest in node.directory.contract(tenant.contract).waits)

    async def read(tx: Tx) -> dict[str, Gap]:
        return {endpoint.id: await _gap(tx, tenant, endpoint, retrying, len(paused)) for endpoint in paused}

    return await node.database.read(read) if paused else {}


async def _gap(tx: Tx, tenant: Tenant, endpoint: Endpoint, retrying: int, sharers: int) -> Gap:
    """What was left unsent at an earlier resume was the tenant's choice, and is not part of this gap."""
    floor = await activity.last_resumed(tx, tenant.environment, tenant.id, endpoint.id) or endpoint.created_at
    for recovery in await recoveries.latest(tx, endpoint.pk, 1):
        if recovery.state == "incomplete":
            floor = min(floor, recovery.since)
    failing_since = (await tallies.health(tx, [endpoint.pk]))[endpoint.pk].failing_since
    starts = {"cancelled": floor, "skipped": floor}
    if failing_since is not None:
        starts["failed"] = max(floor, failing_since - retrying)
    most_missed, most_held = _MOST_MISSED // sharers, _MOST_WAITING // sharers
    found = [await activity.missed(tx, endpoint.pk, state, at, most_missed) for state, at in starts.items()]
    first = min((accepted_at for count, accepted_at in found if count), default=None)
    queued = await activity.held(tx, endpoint.pk, most_held)
    return Gap(
        # A sweep that is under way is cancelling these.
        Count(0) if endpoint.sweep else Count(queued, queued == most_held),
        Count(
            sum(row[0] for row in found), bool(endpoint.sweep) or any(row[0] == most_missed for row in found)
        ),
        # Events are not committed in quite the order in which they were accepted.
        None if first is None else to_datetime(min(first, max(floor, first - MINUTE))),
    )


async def overview(node: Node, caller: Caller) -> Overview:
    require(caller, READ)

    async def read(tx: Tx) -> Overview:
        tenant_count, endpoint_count = await activity.sizes(tx, caller.environment)
        found = await activity.standings(tx, caller.environment, _MOST_WAITING)
        return Overview(
            tenant_count,
            endpoint_count,
            pending=_waiting([each for each in found if each.state == "active"]),
            held=_waiting([each for each in found if each.state == "paused"]),
            failing=sorted((each for each in found if each.failures), key=lambda each: -each.failures),
            backlog=[(e, _waiting([e])) for e in sorted(found, key=lambda each: -each.waiting) if e.waiting],
        )

    return await node.database.read(read)


def _waiting(found: list[Standing]) -> Count:
    return Count(sum(each.waiting for each in found), any(each.waiting == _MOST_WAITING for each in found))
