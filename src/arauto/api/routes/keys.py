"""API keys."""

from arauto import views
from arauto.api.routing import Limit, Routes, TheCaller, TheNode
from arauto.service import keys
from arauto.service.forms import KeyForm
from arauto.service.paging import DEFAULT_LIMIT

routes = Routes(tags=["API keys"])


@routes.on("POST", "/v1/keys", 201)
async def create_key(node: TheNode, caller: TheCaller, form: KeyForm) -> views.NewKey:
    """The key is in the caller's environment, and is shown only here."""
    return await keys.create(node, caller, form)


@routes.on("GET", "/v1/keys")
async def list_keys(
    node: TheNode, caller: TheCaller, cursor: str | None = None, limit: Limit = DEFAULT_LIMIT
) -> views.Page[views.Key]:
    return await keys.page(node, caller, cursor, limit)


@routes.on("DELETE", "/v1/keys/{id}")
async def revoke_key(node: TheNode, caller: TheCaller, id: str) -> views.Key:
    return await keys.revoke(node, caller, id)
