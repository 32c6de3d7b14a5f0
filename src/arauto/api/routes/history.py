"""The feed of events, and the history of deliveries."""

from arauto import views
from arauto.api.routing import Limit, Routes, T, TheCaller, TheNode
from arauto.service import deliveries, erasure, feed, recovering
from arauto.service.forms import Moment
from arauto.service.paging import DEFAULT_LIMIT

routes = Routes()


@routes.on("GET", T + "/events", tags=["Events"])
async def list_events(
    node: TheNode,
    caller: TheCaller,
    tenant: str,
    type: str | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    cursor: str | None = None,
    limit: Limit = DEFAULT_LIMIT,
) -> views.Feed:
    """Oldest first: the feed that a receiver reconciles from. `since` and `until` are on `accepted_at`."""
    return await feed.page(node, caller, tenant, cursor, limit, type=type, since=since, until=until)


@routes.on("GET", T + "/events/{id}", tags=["Events"])
async def get_event(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.Event:
    return await feed.get(node, caller, tenant, id)


@routes.on("DELETE", T + "/events/{id}/data", tags=["Events"])
async def erase_event(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.Event:
    """Erases the event's data and the responses to it, and cancels its pending and held deliveries."""
    return await erasure.erase_event(node, caller, tenant, id)


@routes.on("GET", T + "/deliveries", tags=["Deliveries"])
async def list_deliveries(
    node: TheNode,
    caller: TheCaller,
    tenant: str,
    endpoint_id: str | None = None,
    event_id: str | None = None,
    type: str | None = None,
    state: views.DeliveryState | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    cursor: str | None = None,
    limit: Limit = DEFAULT_LIMIT,
) -> views.Page[views.Delivery]:
    """Newest first."""
    filters = deliveries.Filters(endpoint_id, event_id, type, state, since, until)
    return await deliveries.page(node, caller, tenant, filters, cursor, limit)


@routes.on("GET", T + "/deliveries/{id}", tags=["Deliveries"])
async def get_delivery(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.DeliveryDetail:
    return await deliveries.get(node, caller, tenant, id)


@routes.on("POST", T + "/deliveries/{id}/resend", 202, tags=["Deliveries"])
async def resend_delivery(node: TheNode, caller: TheCaller, tenant: str, id: str) -> views.Delivery:
    """Answers with the delivery that will be attempted, a new one where the contract resends under a new id."""
    return await recovering.resend(node, caller, tenant, id)
