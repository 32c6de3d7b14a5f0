"""Tenants with an alias: a second name, unique in the environment, that can be changed."""

from dataclasses import dataclass

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from arauto import views
from arauto.errors import Conflict
from arauto.ledger.shared_reads import SharedReads
from arauto.service import tenants
from arauto.service.access import ADMINISTER, READ, Caller, require
from arauto.service.changes import Change, change, reach
from arauto.service.forms import TenantForm
from arauto.service.node import Node
from arauto.service.two_way_pages import TwoWayPage, Walk, page_of
from arauto.store import aliases, walks
from arauto.store import tenants as stored
from arauto.store.database import Tx
from arauto.store.records import Tenant

# None removes the alias, and UNSET keeps it.
Alias = str | None | UnsetType


@dataclass(frozen=True)
class Aliased[T]:
    view: T
    alias: str | None


class Finder:
    """Looks aliases up in the database."""

    def __init__(self, node: Node) -> None:
        self._reads: SharedReads[tuple[str, str], str] = SharedReads(
            lambda names: node.database.read(lambda tx: aliases.tenants_called(tx, names), hot=True)
        )

    async def tenant_id(self, environment: str, name: str) -> str:
        """The id of the tenant with this alias, or else `name` itself."""
        return (await self._reads.get([(environment, name)])).get((environment, name), name)


async def create(
    node: Node, caller: Caller, id: str, form: TenantForm, alias: str | None
) -> Aliased[views.Tenant]:
    async def work(tx: Tx) -> Tenant:
        tenant, created = await tenants.put_in(tx, node, caller, id, form)
        if not created:
            raise _taken(id)
        await _set(tx, tenant, alias, tenant.updated_at)
        return replace(tenant, alias=alias)

    require(caller, ADMINISTER)
    tenant = await node.database.write(work)
    node.directory.put(tenant)
    return _view(tenant)


async def update(
    node: Node, caller: Caller, id: str, form: TenantForm, alias: Alias
) -> Aliased[views.Tenant]:
    async def work(change: Change) -> Aliased[views.Tenant]:
        tx, pk = change.tx, change.tenant.pk
        await tenants.put_in(tx, node, caller, id, form)
        if alias is not UNSET and alias != change.tenant.alias:
            await stored.touch(tx, pk)
            await _set(tx, change.tenant, alias, change.now)
            await change.log("tenant.changed", id, fields=["alias"])
        return (await _shown(tx, [pk]))[0]

    return await change(node, caller, ADMINISTER, id, work)


async def _set(tx: Tx, tenant: Tenant, alias: str | None, now: int) -> None:
    """Touch the tenant first: that locks the configuration counter, so no one else takes the alias meanwhile."""
    if alias is not None:
        namesake = await stored.find(tx, tenant.environment, alias)
        if (namesake and namesake.pk != tenant.pk) or await aliases.tenants_called(
            tx, [(tenant.environment, alias)]
        ):
            raise _taken(alias)
    await aliases.set_for_tenant(tx, tenant.pk, alias, now)


def _taken(name: str) -> Conflict:
    return Conflict("The name {name} is already in use.", field="alias", name=name)


async def get(node: Node, caller: Caller, id: str) -> Aliased[views.Tenant]:
    return _view(await reach(node, caller, READ, id))


async def walk(node: Node, caller: Caller, walk: Walk) -> TwoWayPage[Aliased[views.Tenant]]:
    """In order of creation."""
    require(caller, READ)
    window = walk.window(1)

    async def read(tx: Tx) -> TwoWayPage[Aliased[views.Tenant]]:
        pks = await walks.tenants(tx, caller.environment, window)
        return page_of(await _shown(tx, pks[: walk.limit]), [(pk,) for pk in pks])

    return await node.database.read(read)


async def _shown(tx: Tx, pks: list[int]) -> list[Aliased[views.Tenant]]:
    found = await stored.load(tx, pks)
    return [_view(found[pk]) for pk in pks]


def _view(tenant: Tenant) -> Aliased[views.Tenant]:
    return Aliased(tenants.view(tenant), tenant.alias)
