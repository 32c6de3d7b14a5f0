"""Look-up by any id."""

from arauto import views
from arauto.api.routing import Routes, T, TheCaller, TheNode
from arauto.service import lookup

routes = Routes(tags=["Look-up"])


@routes.on("GET", "/v1/lookup")
async def look_up(node: TheNode, caller: TheCaller, id: str) -> views.Page[views.Match]:
    """What an id names: an event, a resend, a test, a delivery, an attempt, an endpoint or a tenant."""
    return await lookup.find(node, caller, id)


@routes.on("GET", T + "/lookup")
async def look_up_in_tenant(
    node: TheNode, caller: TheCaller, tenant: str, id: str
) -> views.Page[views.Match]:
    return await lookup.find(node, caller, id, tenant)
