"""The audit log."""

from arauto import views
from arauto.api.routing import Limit, Routes, T, TheCaller, TheNode
from arauto.service import audit
from arauto.service.paging import DEFAULT_LIMIT

routes = Routes(tags=["Audit log"])


@routes.on("GET", "/v1/audit")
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


@routes.on("GET", T + "/audit")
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
