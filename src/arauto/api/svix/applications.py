"""Applications, which are tenants. A uid is a tenant's alias."""

from contextlib import suppress
from typing import Any

from fastapi import Response
from msgspec import UNSET

from arauto import views
from arauto.api.routing import Routes, TheCaller, TheNode, answer
from arauto.api.svix import shapes
from arauto.api.svix.forms import APP_ID, ApplicationIn, ApplicationPatch
from arauto.api.svix.lists import Json, Order, ThePaging
from arauto.api.svix.paths import A, TenantId, TheFinder, tenant_id_of
from arauto.contracts import new_ulid
from arauto.errors import Conflict, Invalid, NotFound
from arauto.service import erasure, tenant_aliases
from arauto.service.access import ADMINISTER, Caller, require
from arauto.service.forms import TenantForm, read_form
from arauto.service.node import Node
from arauto.service.tenant_aliases import Aliased, Finder

_CONTRACT = "svix"

routes = Routes(tags=["Application"])


def _form(values: dict[str, Any], before: dict[str, Any], **fields: str) -> TenantForm:
    """`before` is the tenant's metadata, for a patch that names only one of the two things kept there."""
    metadata = None
    if values.keys() & {"metadata", "throttle_rate"}:
        metadata = dict(values.get("metadata", before) or {})
        metadata.pop(shapes.RATE_KEY, None)
        if rate := values.get("throttle_rate", before.get(shapes.RATE_KEY)):
            metadata[shapes.RATE_KEY] = rate
    return read_form(TenantForm, {"name": values.get("name"), "metadata": metadata, **fields})


async def _create(
    node: Node, caller: Caller, body: ApplicationIn, id: str | None = None
) -> Aliased[views.Tenant]:
    form = _form(body.values(patch=False), {}, contract=_CONTRACT)
    return await tenant_aliases.create(
        node, caller, id or APP_ID + new_ulid(node.clock.now()), form, body.uid
    )


async def _get_or_create(
    node: Node, finder: Finder, caller: Caller, body: ApplicationIn, uid: str
) -> tuple[Aliased[views.Tenant], bool]:
    async def get() -> Aliased[views.Tenant]:
        return await tenant_aliases.get(node, caller, await tenant_id_of(finder, caller, uid))

    require(caller, ADMINISTER)
    with suppress(NotFound):
        return await get(), False
    try:
        return await _create(node, caller, body), True
    except Conflict:
        return await get(), False


async def create_implied(node: Node, finder: Finder, caller: Caller, name: str, body: ApplicationIn) -> str:
    """For a request that brings its application along, in case there is none. Gives the tenant's id."""
    if body.uid != name:
        raise Invalid("The application's uid must be the one in the path.", field="application.uid")
    return (await _get_or_create(node, finder, caller, body, name))[0].view.id


@routes.on("GET", "/app")
async def list_applications(
    node: TheNode, caller: TheCaller, paging: ThePaging, order: Order = "ascending"
) -> Json:
    return paging.page(await tenant_aliases.walk(node, caller, paging.walk(order)), shapes.application)


@routes.on("POST", "/app", 201)
async def create_application(
    node: TheNode, finder: TheFinder, caller: TheCaller, body: ApplicationIn, get_if_exists: bool = False
) -> Response:
    if get_if_exists and body.uid:
        found, created = await _get_or_create(node, finder, caller, body, body.uid)
    else:
        found, created = await _create(node, caller, body), True
    return answer(shapes.application(found), 201 if created else 200)


@routes.on("GET", A)
async def get_application(node: TheNode, caller: TheCaller, tenant: TenantId) -> Json:
    return shapes.application(await tenant_aliases.get(node, caller, tenant))


@routes.on("PUT", A)
async def upsert_application(
    node: TheNode, caller: TheCaller, tenant: TenantId, app_id: str, body: ApplicationIn
) -> Response:
    """One that is created takes the path's name as its id or uid, so that the same request finds it again."""
    keeps_uid = "uid" not in body.model_fields_set
    with suppress(NotFound):
        alias = app_id if keeps_uid and app_id != tenant else body.uid
        found = await tenant_aliases.update(node, caller, tenant, _form(body.values(patch=False), {}), alias)
        return answer(shapes.application(found))
    id = app_id if app_id.startswith(APP_ID) else None
    if id is None and keeps_uid:
        body = body.model_copy(update={"uid": read_form(ApplicationPatch, {"uid": app_id}).uid})
    return answer(shapes.application(await _create(node, caller, body, id)), 201)


@routes.on("PATCH", A)
async def patch_application(
    node: TheNode, caller: TheCaller, tenant: TenantId, body: ApplicationPatch
) -> Json:
    values = body.values(patch=True)
    form = _form(values, (await tenant_aliases.get(node, caller, tenant)).view.metadata)
    return shapes.application(
        await tenant_aliases.update(node, caller, tenant, form, values.get("uid", UNSET))
    )


@routes.on("DELETE", A, 204)
async def delete_application(node: TheNode, caller: TheCaller, tenant: TenantId) -> None:
    await erasure.delete_tenant(node, caller, tenant)
