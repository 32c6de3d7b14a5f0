"""Creating, changing and reading tenants."""

import msgspec
from msgspec.structs import replace

from arauto import views
from arauto.clock import to_datetime
from arauto.contracts import Contract
from arauto.contracts.reader import nearest
from arauto.errors import Conflict, Invalid, Refusal, TooLarge
from arauto.ledger import lifecycle
from arauto.service import operator_tenant, paging
from arauto.service.access import ADMINISTER, READ, Caller, require
from arauto.service.changes import begin, reach
from arauto.service.endpoint_rules import check_contract
from arauto.service.forms import METADATA_BYTES, TenantForm
from arauto.service.node import Node
from arauto.store import tenants
from arauto.store.database import Tx
from arauto.store.records import Tenant

# Every event keeps a copy of its tenant's attributes.
_MOST_BYTES = {"attributes": 2_048, "metadata": METADATA_BYTES}


async def put(node: Node, caller: Caller, id: str, form: TenantForm) -> tuple[views.Tenant, bool]:
    """The tenant, and whether it is new."""
    tenant, created = await node.database.write(lambda tx: put_in(tx, node, caller, id, form))
    node.directory.put(tenant)
    return view(tenant), created


async def put_in(tx: Tx, node: Node, caller: Caller, id: str, form: TenantForm) -> tuple[Tenant, bool]:
    require(caller, ADMINISTER)
    now, created = node.clock.now(), False
    new = blank(node, caller, id, now)
    if (tenant := await tenants.find(tx, caller.environment, id)) is None:
        created = bool(await tenants.create(tx, new))
        tenant = await tenants.find(tx, caller.environment, id) or new
    change = await begin(tx, node, caller, tenant)
    before, after = change.tenant, filled(node, change.tenant, form)
    if not created and after == before:
        return before, False
    if after.contract != before.contract:
        require_fit(before, node.contracts[after.contract])
        await lifecycle.save_many(tx, list(before.endpoints.values()), change.now)
    await tenants.save(tx, replace(after, updated_at=now))
    await tenants.touch(tx, after.pk)
    await change.log("tenant.created" if created else "tenant.changed", id, fields=sorted(form.given()))
    return (await tenants.load(tx, [after.pk]))[after.pk], created


def blank(node: Node, caller: Caller, id: str, now: int, field: str = "tenant") -> Tenant:
    if not (0 < len(id) <= 256 and id.isprintable() and id == id.strip()) or "/" in id or id in (".", ".."):
        raise Invalid(
            "A tenant's id has 1 to 256 characters, with no slash and no space at its ends.", field=field
        )
    return Tenant(0, caller.environment, id, id, node.settings.contract, "{}", "{}", True, False, 0, now, now)


def filled(node: Node, tenant: Tenant, form: TenantForm) -> Tenant:
    values = {name: value for name, value in form.given().items() if value is not None}
    if tenant.id == operator_tenant.ID:
        values["contract"] = operator_tenant.contract_name(values.get("contract"))
    name = values.get("contract", tenant.contract)
    if name not in node.contracts:
        raise Invalid(
            "There is no contract {name!r}. The nearest is {nearest}.",
            field="contract",
            name=name,
            nearest=nearest(name, node.contracts, cutoff=0),
        )
    attributes = values.get("attributes", msgspec.json.decode(tenant.attributes))
    values["attributes"] = node.contracts[name].check_attributes(attributes)
    for field in _MOST_BYTES.keys() & values.keys():
        text = msgspec.json.encode(values[field])
        if len(text) > _MOST_BYTES[field]:
            raise TooLarge(
                "{name} may take {limit} bytes.", field=field, name=field, limit=_MOST_BYTES[field]
            )
        values[field] = text.decode()
    return replace(tenant, **values)


def require_fit(tenant: Tenant, contract: Contract) -> None:
    """Events keep the contract that they were published under, so a secret must suit both."""
    for endpoint in tenant.endpoints.values():
        try:
            check_contract(contract, endpoint, endpoint.url)
            for secret in endpoint.credentials.secrets:
                contract.import_secret(secret.value, secret.key_id)
        except Refusal as refusal:
            raise Conflict(
                "The endpoint {id} does not fit that contract. {cause}",
                field="contract",
                id=endpoint.id,
                cause=refusal,
            ) from None


async def get(node: Node, caller: Caller, id: str) -> views.Tenant:
    return view(await reach(node, caller, READ, id))


async def page(
    node: Node, caller: Caller, cursor: str | None, limit: int, search: str = ""
) -> views.Page[views.Tenant]:
    require(caller, READ)
    after = paging.read_cursor(cursor, "")
    found = await node.database.read(
        lambda tx: tenants.page(tx, caller.environment, after, limit + 1, search.strip())
    )
    shown, next_cursor = paging.cut(found, limit, lambda tenant: tenant.id)
    return views.Page([view(tenant) for tenant in shown], next_cursor)


def view(tenant: Tenant) -> views.Tenant:
    return views.Tenant(
        id=tenant.id,
        name=tenant.name,
        contract=tenant.contract,
        attributes=msgspec.json.decode(tenant.attributes),
        metadata=msgspec.json.decode(tenant.metadata),
        enabled=bool(tenant.enabled),
        created_at=to_datetime(tenant.created_at),
        updated_at=to_datetime(tenant.updated_at),
    )
