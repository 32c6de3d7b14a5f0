"""Creating, changing, reading and deleting endpoints."""

from math import inf
from typing import Any, cast

from msgspec.structs import replace

from arauto import views
from arauto.clock import to_datetime
from arauto.contracts import algorithm_of, new_ulid
from arauto.delivery.channel import MASK
from arauto.errors import Conflict, Invalid
from arauto.ledger import lifecycle
from arauto.service import paging, secrets
from arauto.service.access import ADMINISTER, MANAGE, READ, Caller, require
from arauto.service.changes import Change, change, endpoint_of, reach
from arauto.service.endpoint_rules import edited, masked_url
from arauto.service.forms import EndpointChange, EndpointForm
from arauto.service.node import Node
from arauto.store import endpoints, schedules, tallies, tenants
from arauto.store.database import Tx
from arauto.store.records import Credentials, Endpoint, Options, Person, Tenant


async def create(node: Node, caller: Caller, tenant_id: str, form: EndpointForm) -> views.NewEndpoint:
    async def work(change: Change) -> views.NewEndpoint:
        endpoint = await create_in(change, form)
        secret = change.contract.shown_secret(endpoint.credentials.secrets[0])
        return views.NewEndpoint(**vars(await shown_in(change, endpoint)), secret=secret)

    return await change(node, caller, MANAGE, tenant_id, work)


async def create_in(change: Change, form: EndpointForm) -> Endpoint:
    endpoint = replace(drafted(change, form), version=await tenants.touch(change.tx, change.tenant.pk))
    (pk,) = await endpoints.create(change.tx, endpoint)
    await change.log("endpoint.created", endpoint.id, url=endpoint.url)
    return replace(endpoint, pk=pk)


def drafted(change: Change, form: EndpointForm) -> Endpoint:
    """A new endpoint that has passed every check, and is not yet stored."""
    tenant, caller, now = change.tenant, change.caller, change.now
    if form.id is not None:
        require(caller, ADMINISTER)
    id = form.id or f"ep_{new_ulid(now)}"
    if any(other.id == id for other in tenant.endpoints.values()):
        raise Conflict("The tenant already has an endpoint {id}.", field="id", id=id)
    if len(tenant.endpoints) >= (limit := change.node.settings.max_endpoints):
        raise Invalid("A tenant may have {limit} endpoints. Remove one first.", limit=limit)
    paused = form.state == "paused"
    options = Options(
        created_by=caller.person
        or (Person(form.created_by.id, form.created_by.email) if form.created_by else None),
        paused_at=now if paused else None,
        pause_reason="manual" if paused else None,
    )
    credentials = Credentials(secrets.first_secrets(change, form))
    blank = Endpoint(0, tenant.pk, id, "", form.state or "active", None, 0, options, credentials, now, now)
    return edited(change, blank, form)


async def update(node: Node, caller: Caller, tenant_id: str, id: str, form: EndpointChange) -> views.Endpoint:
    async def work(change: Change) -> views.Endpoint:
        return await shown_in(change, await update_in(change, endpoint_of(change.tenant, id), form))

    endpoint = await change(node, caller, MANAGE, tenant_id, work)
    node.worker.nudge()
    return endpoint


async def update_in(change: Change, before: Endpoint, form: EndpointChange) -> Endpoint:
    after = edited(change, before, form)
    if after == before:
        return before
    await reschedule(change.tx, [(before, after)], change.now)
    await change.log("endpoint.changed", before.id, url=after.url, fields=sorted(form.given()))
    return await lifecycle.save(change.tx, after, change.now)


async def reschedule(tx: Tx, edits: list[tuple[Endpoint, Endpoint]], now: int) -> None:
    """For each (before, after), lets out the deliveries that only the earlier options held back."""
    if unordered := [new for old, new in edits if old.options.ordered and not new.options.ordered]:
        await lifecycle.flag_many(tx, unordered, now)
    faster = [
        new.pk for old, new in edits if (new.options.rate_limit or inf) > (old.options.rate_limit or inf)
    ]
    if faster:
        await schedules.end_waits(tx, faster)


async def delete(node: Node, caller: Caller, tenant_id: str, id: str) -> None:
    async def work(change: Change) -> None:
        endpoint = endpoint_of(change.tenant, id)
        await lifecycle.delete(change.tx, endpoint, change.now)
        await change.log("endpoint.deleted", id, url=endpoint.url)

    await change(node, caller, MANAGE, tenant_id, work)


async def get(node: Node, caller: Caller, tenant_id: str, id: str) -> views.Endpoint:
    tenant = await reach(node, caller, READ, tenant_id)
    endpoint = endpoint_of(tenant, id)
    return (await node.database.read(lambda tx: _shown(tx, node, caller, tenant, [endpoint])))[0]


async def every(node: Node, caller: Caller, tenant_id: str) -> dict[int, views.Endpoint]:
    """Oldest first, by a number that grows with each new endpoint."""
    tenant = await reach(node, caller, READ, tenant_id)
    return await node.database.read(lambda tx: every_in(tx, node, caller, tenant))


async def every_in(tx: Tx, node: Node, caller: Caller, tenant: Tenant) -> dict[int, views.Endpoint]:
    shown = await _shown(tx, node, caller, tenant, [*tenant.endpoints.values()])
    return dict(zip(tenant.endpoints, shown, strict=True))


async def page(
    node: Node, caller: Caller, tenant_id: str, cursor: str | None, limit: int
) -> views.Page[views.Endpoint]:
    """Oldest first."""
    tenant = await reach(node, caller, READ, tenant_id)
    after = paging.read_cursor(cursor, 0)
    found, next_cursor = paging.cut(
        [e for e in tenant.endpoints.values() if e.pk > after], limit, lambda e: e.pk
    )
    return views.Page(
        await node.database.read(lambda tx: _shown(tx, node, caller, tenant, list(found))), next_cursor
    )


async def shown_in(change: Change, endpoint: Endpoint) -> views.Endpoint:
    return (await _shown(change.tx, change.node, change.caller, change.tenant, [endpoint]))[0]


async def _shown(
    tx: Tx, node: Node, caller: Caller, tenant: Tenant, found: list[Endpoint]
) -> list[views.Endpoint]:
    health = await tallies.health(tx, [endpoint.pk for endpoint in found])
    contract = node.directory.contract(tenant.contract)
    reveals = caller.role == "admin" or (caller.role == "tenant" and not contract.operator_only)
    return [
        _view(each, health[each.pk], contract.max_concurrency, reveals, node.clock.now()) for each in found
    ]


def _view(endpoint: Endpoint, health: tallies.Health, cap: int, reveals: bool, now: int) -> views.Endpoint:
    options, secret = endpoint.options, endpoint.credentials
    creator, oauth = options.created_by, secret.oauth
    return views.Endpoint(
        id=endpoint.id,
        url=masked_url(endpoint),
        name=options.name,
        state="active" if endpoint.state == "active" else "paused",
        event_types=options.event_types,
        channels=options.channels,
        filter=options.filter,
        headers=secret.headers if reveals else dict.fromkeys(secret.headers, MASK),
        created_by=views.Person(creator.id, creator.email) if creator else None,
        max_concurrency=options.max_concurrency or cap,
        rate_limit=options.rate_limit,
        ordered=options.ordered,
        query_order=options.query_order,
        has_client_key=secret.client_key is not None,
        has_client_cert=secret.client_cert is not None,
        ca_cert=options.ca_cert,
        oauth=views.OAuthClient(oauth["token_url"], oauth["client_id"], oauth["scope"], oauth["audience"])
        if oauth
        else None,
        metadata=options.metadata,
        algorithm=algorithm_of(secret.secrets[0]),
        key_id=secret.secrets[0].key_id,
        previous_secret_ends_at=secrets.overlap_end(endpoint, now),
        paused_at=paging.moment(options.paused_at),
        pause_reason=cast(Any, options.pause_reason),
        failures=health.failures,
        failing_since=paging.moment(health.failing_since),
        last_attempt_at=paging.moment(health.last_at),
        last_attempt_ok=None if health.last_ok is None else bool(health.last_ok),
        created_at=to_datetime(endpoint.created_at),
        updated_at=to_datetime(endpoint.updated_at),
    )
