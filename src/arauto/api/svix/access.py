"""App-portal access, which is a portal link. Its token also works here, for its one application."""

from fastapi import Request

from arauto.api.routing import Routes, TheCaller, TheNode
from arauto.api.svix.applications import create_implied
from arauto.api.svix.forms import PortalAccessIn
from arauto.api.svix.lists import Json
from arauto.api.svix.paths import TenantId, TheFinder
from arauto.errors import Forbidden, NotFound
from arauto.service import portal_links
from arauto.service.forms import read_form
from arauto.service.portal_links import PortalLinkForm

# A link that manages has all of these, so one that was asked to lack any only views.
_MANAGING = {"ViewEndpointSecret", "ManageEndpointSecret", "CreateAttempts", "ManageEndpoint"}

routes = Routes(tags=["Authentication"])


@routes.on("POST", "/auth/app-portal-access/{app_id}")
async def app_portal_access(
    node: TheNode, finder: TheFinder, caller: TheCaller, tenant: TenantId, app_id: str, body: PortalAccessIn
) -> Json:
    views = body.read_only or (body.capabilities is not None and not _MANAGING.issubset(body.capabilities))
    user = {"id": body.session_id} if body.session_id else None
    form = read_form(
        PortalLinkForm, {"role": "view" if views else "manage", "lifetime": body.expiry, "user": user}
    )
    try:
        link = await portal_links.create(node, caller, tenant, form)
    except NotFound:
        if body.application is None:
            raise
        tenant = await create_implied(node, finder, caller, app_id, body.application)
        link = await portal_links.create(node, caller, tenant, form)
    return {"url": link.url, "token": link.token}


@routes.on("POST", "/auth/logout", 204)
async def logout(node: TheNode, caller: TheCaller, request: Request) -> None:
    if not caller.by_link:
        raise Forbidden("Only an app-portal token can be logged out. Revoke an API key instead.")
    await portal_links.end(node, request.scope["token"])
