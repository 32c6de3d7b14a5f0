"""Links to a tenant's portal."""

from arauto import views
from arauto.api.routing import Routes, T, TheCaller, TheNode
from arauto.service import portal_links
from arauto.service.portal_links import PortalLinkForm

routes = Routes(tags=["Portal"])


@routes.on("POST", T + "/portal-links", 201)
async def create_portal_link(
    node: TheNode, caller: TheCaller, tenant: str, form: PortalLinkForm
) -> views.PortalLink:
    """The link gives no more than the key that made it, and ends when that key is revoked."""
    return await portal_links.create(node, caller, tenant, form)


@routes.on("DELETE", T + "/portal-links", 204)
async def end_portal_links(node: TheNode, caller: TheCaller, tenant: str) -> None:
    """Ends every link to the tenant's portal."""
    await portal_links.end_all(node, caller, tenant)
