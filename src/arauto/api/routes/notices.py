"""A tenant's notices."""

from arauto import views
from arauto.api.routing import Limit, Routes, T, TheCaller, TheNode
from arauto.service import notices
from arauto.service.paging import DEFAULT_LIMIT

routes = Routes(tags=["Notices"])


@routes.on("GET", T + "/notices")
async def list_notices(
    node: TheNode,
    caller: TheCaller,
    tenant: str,
    unread: bool = False,
    kind: views.NoticeKind | None = None,
    endpoint_id: str | None = None,
    recipient_id: str | None = None,
    cursor: str | None = None,
    limit: Limit = DEFAULT_LIMIT,
) -> views.Page[views.Notice]:
    """Newest first. `recipient_id` is the `created_by.id` of an endpoint."""
    return await notices.page(
        node,
        caller,
        tenant,
        cursor,
        limit,
        unread=unread,
        kind=kind,
        endpoint_id=endpoint_id,
        recipient_id=recipient_id,
    )


@routes.on("POST", T + "/notices/read", 204)
async def mark_notices_read(node: TheNode, caller: TheCaller, tenant: str) -> None:
    """All of the tenant's."""
    await notices.mark_all_read(node, caller, tenant)


@routes.on("POST", T + "/notices/{id}/read")
async def mark_notice_read(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.Notice:
    return await notices.mark_read(node, caller, tenant, id)
