"""A page of deliveries that takes a bounded time whatever its filters, so it may come back short."""

from dataclasses import dataclass

from arauto import views
from arauto.service import deliveries, paging
from arauto.service.access import READ, Caller
from arauto.service.changes import reach
from arauto.service.node import Node
from arauto.store import horizons
from arauto.store.events import FOREVER


@dataclass(frozen=True)
class DeliveryPage:
    """When `short`, the search stopped before the page was full, and goes on from `next_cursor`."""

    data: list[views.Delivery]
    next_cursor: str | None
    short: bool = False


async def page(
    node: Node, caller: Caller, tenant_id: str, filters: deliveries.Filters, cursor: str | None, limit: int
) -> DeliveryPage:
    if paging.given(filters.event_id):
        whole = await deliveries.page(node, caller, tenant_id, filters, cursor, limit)
        return DeliveryPage(whole.data, whole.next_cursor)
    tenant = await reach(node, caller, READ, tenant_id)
    before = paging.read_cursor(cursor, (FOREVER, FOREVER)) if cursor else None
    search = filters.search()
    found, stop = await node.database.read(lambda tx: horizons.page(tx, tenant.pk, search, before, limit + 1))
    shown, next_cursor = paging.cut(found, limit, lambda d: (d.created_at, d.number))
    data = [deliveries.view(delivery) for delivery in shown]
    if next_cursor is None and stop is not None:
        return DeliveryPage(data, paging.write_cursor(stop), short=True)
    return DeliveryPage(data, next_cursor)
