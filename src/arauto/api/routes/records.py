"""Look-up by id, the audit log, and erasure."""

from arauto import views
from arauto.api.routing import Limit, Routes, T, TheCaller, TheNode
from arauto.service import audit, erasure, lookup
from arauto.service.paging import DEFAULT_LIMIT

routes = Routes()


@routes.on("GET", "/v1/lookup", tags=["Look-up"])
async def look_up(node: TheNode, caller: TheCaller, id: str) -> views.Page[views.Match]:
    """What an id names: an event, a resend, a test, a delivery, an attempt, an endpoint or a tenant."""
    return await lookup.find(node, caller, id)


@routes.on("GET", T + "/lookup", tags=["Look-up"])
async def look_up_in_tenant(
    node: TheNode, caller: TheCaller, tenant: str, id: str
) -> views.Page[views.Match]:
    return await lookup.find(node, caller, id, tenant)


@routes.on("GET", "/v1/audit", tags=["Audit log"])
async def list_audit(
    node: TheNode,
    caller: TheCaller,
    action: str | None = None,
    subject: str | None = None,
    cursor: str | None = None,
    limit: Limit = DEFAULT_LIMIT,
) -> views.Page[views.AuditEntry]:
    """Newest first."""
    return await audit.page(node, caller, None, cursor, limit, action=action, subject=subject)


@routes.on("GET", T + "/audit", tags=["Audit log"])
async def list_tenant_audit(
    node: TheNode,
    caller: TheCaller,
    tenant: str,
    action: str | None = None,
    subject: str | None = None,
    cursor: str | None = None,
    limit: Limit = DEFAULT_LIMIT,
) -> views.Page[views.AuditEntry]:
    """Newest first."""
    return await audit.page(node, caller, tenant, cursor, limit, action=action, subject=subject)


@routes.on("DELETE", T + "/events/{id}/data", tags=["Events"])
async def erase_event(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.Event:
    """Erases the event's data and the responses to it, and cancels its pending and held deliveries."""
    return await erasure.erase_event(node, caller, tenant, id)


@routes.on("DELETE", T, 204, tags=["Tenants"])
async def delete_tenant(node: TheNode, caller: TheCaller, tenant: str) -> None:
    """Erases the tenant with its endpoints and history, and revokes its keys. Its id can be used again at once."""
    await erasure.delete_tenant(node, caller, tenant)
