"""Endpoints with an alias: a second name, unique in the tenant, that can be changed."""

from msgspec import UNSET

from arauto import views
from arauto.errors import Conflict
from arauto.ledger import lifecycle
from arauto.service import endpoints
from arauto.service.access import MANAGE, READ, Caller
from arauto.service.changes import Change, change, endpoint_of, reach
from arauto.service.forms import EndpointChange, EndpointForm
from arauto.service.node import Node
from arauto.service.tenant_aliases import Alias, Aliased
from arauto.service.two_way_pages import TwoWayPage, Walk
from arauto.store import aliases
from arauto.store.database import Tx
from arauto.store.records import Endpoint


async def id_of(node: Node, caller: Caller, tenant_id: str, name: str) -> str:
    """The id of the endpoint that has this id or alias."""
    tenant = await reach(node, caller, READ, tenant_id)
    if not any(endpoint.id == name for endpoint in tenant.endpoints.values()):
        for pk, alias in (await node.database.read(lambda tx: aliases.of_endpoints(tx, tenant.pk))).items():
            if alias == name and pk in tenant.endpoints:
                return tenant.endpoints[pk].id
    return endpoint_of(tenant, name).id


async def create(
    node: Node, caller: Caller, tenant_id: str, form: EndpointForm, alias: str | None
) -> Aliased[views.Endpoint]:
    async def work(change: Change) -> Aliased[views.Endpoint]:
        endpoint = await endpoints.create_in(change, form)
        await _set(change, endpoint, alias)
        return Aliased(await endpoints.shown_in(change, endpoint), alias)

    return await change(node, caller, MANAGE, tenant_id, work)


async def update(
    node: Node, caller: Caller, tenant_id: str, id: str, form: EndpointChange, alias: Alias
) -> None:
    async def work(change: Change) -> None:
        endpoint = await endpoints.update_in(change, endpoint_of(change.tenant, id), form)
        if alias is not UNSET and alias != (await aliases.of_endpoints(change.tx, endpoint.tenant)).get(
            endpoint.pk
        ):
            await _set(change, await lifecycle.save(change.tx, endpoint, change.now), alias)
            await change.log("endpoint.changed", id, url=endpoint.url, fields=["alias"])

    await change(node, caller, MANAGE, tenant_id, work)
    node.worker.nudge()


async def _set(change: Change, endpoint: Endpoint, alias: str | None) -> None:
    ids = [other.id for other in change.tenant.endpoints.values() if other.pk != endpoint.pk]
    if alias in (*ids, *(await aliases.of_endpoints(change.tx, endpoint.tenant)).values()):
        raise Conflict("Another endpoint is already called {name}.", field="alias", name=alias)
    await aliases.set_for_endpoint(change.tx, endpoint.pk, alias)


async def get(node: Node, caller: Caller, tenant_id: str, id: str) -> Aliased[views.Endpoint]:
    tenant = await reach(node, caller, READ, tenant_id)
    names = await node.database.read(lambda tx: aliases.of_endpoints(tx, tenant.pk))
    return Aliased(await endpoints.get(node, caller, tenant_id, id), names.get(endpoint_of(tenant, id).pk))


async def every(node: Node, caller: Caller, tenant_id: str) -> dict[int, Aliased[views.Endpoint]]:
    """As `endpoints.every`."""
    tenant = await reach(node, caller, READ, tenant_id)

    async def read(tx: Tx) -> dict[int, Aliased[views.Endpoint]]:
        names = await aliases.of_endpoints(tx, tenant.pk)
        shown = await endpoints.every_in(tx, node, caller, tenant)
        return {pk: Aliased(view, names.get(pk)) for pk, view in shown.items()}

    return await node.database.read(read)


async def walk(node: Node, caller: Caller, tenant_id: str, walk: Walk) -> TwoWayPage[Aliased[views.Endpoint]]:
    found = walk.through((await every(node, caller, tenant_id)).items(), lambda pair: pair[0])
    return TwoWayPage([endpoint for _, endpoint in found.items], found.first, found.last, found.more)
