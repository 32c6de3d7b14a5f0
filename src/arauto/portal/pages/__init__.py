"""The pages of a tenant's portal."""

from arauto.portal.pages import deliveries, editing, endpoints, reading, recovering, secrets
from arauto.portal.visit import Visit
from arauto.service import activity

ROUTES = [
    route
    for module in (endpoints, editing, secrets, recovering, deliveries, reading)
    for route in module.pages.routes
]


async def enter(visit: Visit) -> None:
    node, caller = visit.node, visit.caller
    tenant, types, unread = await activity.summary(node, caller, caller.tenant_id or "")
    contract, catalog = node.directory.contract(tenant.contract), {kind.name: kind for kind in types}
    visit.tenant, visit.contract, visit.catalog = tenant, contract, catalog
    locale = visit.words.locale
    visit.shared |= {
        "tenant": tenant,
        "contract": contract,
        "catalog": catalog,
        "label": lambda type: catalog[type].label[locale] if type in catalog else type,
        "manages": caller.role == "tenant" and tenant.enabled and not contract.operator_only,
        "unread": unread,
    }
