"""Tenants."""

from fastapi import Response

from arauto import views
from arauto.api.routing import Limit, Routes, T, TheCaller, TheNode, answer
from arauto.service import erasure, tenants
from arauto.service.forms import TenantForm
from arauto.service.paging import DEFAULT_LIMIT

routes = Routes(tags=["Tenants"])


@routes.on("GET", "/v1/tenants")
async def list_tenants(
    node: TheNode,
    caller: TheCaller,
    search: str = "",
    cursor: str | None = None,
    limit: Limit = DEFAULT_LIMIT,
) -> views.Page[views.Tenant]:
    """In order of id. `search` is a part of the id or the name."""
    return await tenants.page(node, caller, cursor, limit, search)


@routes.on("PUT", T, response_model=views.Tenant, responses={201: {"model": views.Tenant}})
async def put_tenant(node: TheNode, caller: TheCaller, tenant: str, form: TenantForm) -> Response:
    """Creates the tenant (201) or changes it (200)."""
    view, created = await tenants.put(node, caller, tenant, form)
    return answer(view, 201 if created else 200)


@routes.on("GET", T)
async def get_tenant(node: TheNode, caller: TheCaller, tenant: str) -> views.Tenant:
    return await tenants.get(node, caller, tenant)


@routes.on("DELETE", T, 204)
async def delete_tenant(node: TheNode, caller: TheCaller, tenant: str) -> None:
    """Erases the tenant with its endpoints and history, and revokes its keys. Its id can be used again at once."""
    await erasure.delete_tenant(node, caller, tenant)
