"""Catalogs of event types, and the contracts."""

import msgspec
from fastapi import Request, Response

from arauto import views
from arauto.api.routing import Limit, Routes, T, TheCaller, TheNode, answer
from arauto.service import contracts, event_types
from arauto.service.event_types import EventTypeForm
from arauto.service.paging import DEFAULT_LIMIT

routes = Routes(tags=["Event types"])

# A type's name may have a slash.
_ONE = "/v1/event-types/{name:path}"


@routes.on("GET", "/v1/event-types")
async def list_event_types(
    node: TheNode,
    caller: TheCaller,
    archived: bool | None = None,
    cursor: str | None = None,
    limit: Limit = DEFAULT_LIMIT,
) -> views.Page[views.EventType]:
    """The environment's open catalog, in order of name."""
    return await event_types.page(node, caller, cursor, limit, archived=archived)


@routes.on("GET", _ONE)
async def get_event_type(node: TheNode, caller: TheCaller, name: str) -> views.EventType:
    return await event_types.get(node, caller, name)


@routes.on("PUT", _ONE, response_model=views.EventType, responses={201: {"model": views.EventType}})
async def put_event_type(
    node: TheNode, caller: TheCaller, name: str, form: EventTypeForm, request: Request
) -> Response:
    """Creates the type (201) or changes it (200). Its schema checks every later event of an open catalog."""
    if form.example is not None:
        # As it was written: parsing would turn 1.10 into 1.1.
        fields = msgspec.json.decode(await request.body(), type=dict[str, msgspec.Raw])
        form = form.model_copy(update={"example": fields["example"]})
    view, created = await event_types.put(node, caller, name, form)
    return answer(view, 201 if created else 200)


@routes.on("DELETE", _ONE, 204)
async def delete_event_type(node: TheNode, caller: TheCaller, name: str) -> None:
    """Events of the type can still be published, now unchecked."""
    await event_types.delete(node, caller, name)


@routes.on("GET", T + "/event-types")
async def list_tenant_event_types(
    node: TheNode, caller: TheCaller, tenant: str, cursor: str | None = None, limit: Limit = DEFAULT_LIMIT
) -> views.Page[views.EventType]:
    """The types of the tenant's contract and, unless its catalog is closed, the environment's unarchived ones."""
    return await event_types.tenant_page(node, caller, tenant, cursor, limit)


@routes.on("GET", "/v1/contracts")
async def list_contracts(
    node: TheNode, caller: TheCaller, cursor: str | None = None, limit: Limit = DEFAULT_LIMIT
) -> views.Page[views.Contract]:
    return await contracts.page(node, caller, cursor, limit)
