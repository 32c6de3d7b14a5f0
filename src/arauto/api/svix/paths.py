"""Turns the ids and uids in a path into Arauto's ids."""

from typing import Annotated

from fastapi import Depends, Request

from arauto.api.routing import TheCaller, TheNode
from arauto.api.svix.forms import APP_ID
from arauto.api.svix.refusals import no_application
from arauto.service import endpoint_aliases
from arauto.service.tenant_aliases import Finder

A = "/app/{app_id}"
E = f"{A}/endpoint/{{endpoint_id}}"
M = f"{A}/msg/{{msg_id}}"


async def _finder(request: Request) -> Finder:
    finder: Finder = request.app.state.finder
    return finder


TheFinder = Annotated[Finder, Depends(_finder)]


async def tenant_id_of(finder: TheFinder, caller: TheCaller, app_id: str) -> str:
    """A credential of one application learns nothing of the others."""
    id = app_id if app_id.startswith(APP_ID) else await finder.tenant_id(caller.environment, app_id)
    if caller.tenant_id not in (None, id):
        raise no_application()
    return id


TenantId = Annotated[str, Depends(tenant_id_of)]


async def _endpoint_id(node: TheNode, caller: TheCaller, tenant: TenantId, endpoint_id: str) -> str:
    return await endpoint_aliases.id_of(node, caller, tenant, endpoint_id)


EndpointId = Annotated[str, Depends(_endpoint_id)]
