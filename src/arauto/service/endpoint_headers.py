"""Changing some of an endpoint's headers, for a caller that may not know the others."""

from collections.abc import Mapping

from arauto.service import endpoints
from arauto.service.access import MANAGE, Caller
from arauto.service.changes import Change, change, endpoint_of
from arauto.service.forms import EndpointChange, read_form
from arauto.service.node import Node


async def merge(
    node: Node, caller: Caller, tenant_id: str, id: str, headers: Mapping[str, str | None]
) -> None:
    """None removes a header. Names match in any case."""

    async def work(change: Change) -> None:
        endpoint = endpoint_of(change.tenant, id)
        named = {name.strip(" ").lower() for name in headers}
        kept = {
            name: value for name, value in endpoint.credentials.headers.items() if name.lower() not in named
        }
        new = {name: value for name, value in headers.items() if value is not None}
        await endpoints.update_in(change, endpoint, read_form(EndpointChange, {"headers": kept | new}))

    await change(node, caller, MANAGE, tenant_id, work)
