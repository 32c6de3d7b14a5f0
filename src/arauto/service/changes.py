"""Reading a tenant, and changing it under its lock, on a caller's behalf."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from arauto.contracts import Contract
from arauto.errors import Conflict, Forbidden, NotFound
from arauto.ledger import lifecycle
from arauto.ledger.directory import no_tenant
from arauto.service.access import MANAGE, Caller, Right, require
from arauto.service.node import Node
from arauto.store import tenants
from arauto.store.database import Tx
from arauto.store.records import Endpoint, Tenant


@dataclass(frozen=True)
class Change:
    """An open transaction that holds a tenant's lock. `tenant` was read under it."""

    tx: Tx
    node: Node
    caller: Caller
    tenant: Tenant
    now: int

    @property
    def contract(self) -> Contract:
        return self.node.directory.contract(self.tenant.contract)

    async def log(self, action: str, subject: str, **details: object) -> None:
        await lifecycle.log(self.tx, self.tenant, self.caller.actor, action, subject, self.now, **details)


async def reach(node: Node, caller: Caller, right: Right, tenant_id: str) -> Tenant:
    """The tenant as it now is, if the caller has the right."""
    require(caller, right, tenant_id)
    tenant = await node.directory.find(caller.environment, tenant_id)
    if right is MANAGE and caller.role != "admin":
        if node.directory.contract(tenant.contract).operator_only:
            raise Forbidden("Under this contract only the operator manages endpoints.")
        if not tenant.enabled:
            raise Forbidden("This account's plan does not include webhooks.")
    return tenant


async def begin(tx: Tx, node: Node, caller: Caller, tenant: Tenant) -> Change:
    await tenants.lock(tx, [tenant.pk])
    current = (await tenants.load(tx, [tenant.pk])).get(tenant.pk)
    if current is None or current.erased:
        raise no_tenant(tenant.id)
    return Change(tx, node, caller, current, node.clock.now())


async def change[T](
    node: Node, caller: Caller, right: Right, tenant_id: str, work: Callable[[Change], Awaitable[T]]
) -> T:
    """Runs `work` as one transaction. This process follows its effects before the caller hears of them."""
    tenant = await reach(node, caller, right, tenant_id)

    async def run(tx: Tx) -> tuple[T, Tenant]:
        result = await work(await begin(tx, node, caller, tenant))
        return result, (await tenants.load(tx, [tenant.pk]))[tenant.pk]

    result, changed = await node.database.write(run)
    node.directory.put(changed)
    return result


async def catch_up(node: Node) -> None:
    """Has this process follow every change that is committed, without waiting for its next poll."""
    await node.directory.catch_up(await node.database.read(tenants.counters))


def endpoint_of(tenant: Tenant, id: str) -> Endpoint:
    for endpoint in tenant.endpoints.values():
        if endpoint.id == id:
            return endpoint
    raise NotFound("The tenant has no endpoint {id!r}.", field="endpoint_id", id=id[:256])


def require_sending(tenant: Tenant, endpoint: Endpoint | None = None) -> None:
    if not tenant.enabled:
        raise Conflict("The tenant is not enabled, so nothing is sent to it. Enable it first.")
    if endpoint and endpoint.state != "active":
        raise Conflict("The endpoint is paused: resume first.")
