"""Reading messages, which are events, and erasing their payloads. `sending` creates them."""

from arauto.api.routing import Routes, TheCaller, TheNode
from arauto.api.svix import shapes
from arauto.api.svix.lists import HistoryPaging, Json, TheSieve
from arauto.api.svix.paths import A, M, TenantId
from arauto.service import erasure, walks

routes = Routes(tags=["Message"])


@routes.on("GET", f"{A}/msg")
async def list_messages(
    node: TheNode,
    caller: TheCaller,
    tenant: TenantId,
    paging: HistoryPaging,
    sieve: TheSieve,
    with_content: bool = True,
) -> Json:
    walk = paging.walk("descending")
    found = await walks.events_of_tenant(node, caller, tenant, sieve, walk, with_data=with_content)
    return paging.page(found, shapes.stored_message)


@routes.on("GET", M)
async def get_message(
    node: TheNode, caller: TheCaller, tenant: TenantId, msg_id: str, with_content: bool = True
) -> Json:
    return shapes.stored_message(await walks.event(node, caller, tenant, msg_id), with_content)


@routes.on("DELETE", f"{M}/content", 204)
async def expunge_message(node: TheNode, caller: TheCaller, tenant: TenantId, msg_id: str) -> None:
    await erasure.erase_event(node, caller, tenant, (await walks.event(node, caller, tenant, msg_id)).id)
