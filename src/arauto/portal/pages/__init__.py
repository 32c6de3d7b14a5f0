"""The pages of a tenant's portal."""

from arauto.portal.pages import deliveries, editing, endpoints, reading, recovering, secrets
from arauto.portal.visit import Visit
from arauto.service import event_types, notices, tenants
from arauto.service.activity import Count

_MOST_UNREAD = 99

ROUTES = [
    route
    for module in (endpoints, editing, secrets, recovering, deliveries, reading)
    for route in module.pages.routes
]


async def enter(visit: Visit) -> None:
    node, caller = visit.node, visit.caller
    visit.tenant = tenant = await tenants.get(node, caller, caller.tenant_id or "")
    visit.contract = contract = node.directory.contract(tenant.contract)
    visit.catalog = catalog = {kind.name: kind for kind in await event_types.catalog(*visit.on_tenant)}
    unread = await notices.page(*visit.on_tenant, None, _MOST_UNREAD, unread=True)
    locale = visit.words.locale
    visit.shared |= {
        "tenant": tenant,
        "contract": contract,
        "catalog": catalog,
        "label": lambda type: catalog[type].label[locale] if type in catalog else type,
        "manages": caller.role == "tenant" and tenant.enabled and not contract.operator_only,
        "unread": Count(len(unread.data), unread.next_cursor is not None),
    }
