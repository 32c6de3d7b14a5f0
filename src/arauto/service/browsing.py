"""A page of deliveries that takes a bounded time whatever its filters, so it may come back short."""

from dataclasses import dataclass

from arauto import views
from arauto.clock import to_instant
from arauto.service import deliveries, paging
from arauto.service.access import READ, Caller
from arauto.service.changes import reach
from arauto.service.node import Node
from arauto.store import history, horizons
from arauto.store.events import FOREVER


@dataclass(frozen=True)
class Stretch:
    """When `short`, the search stopped before the page was full, and goes on from `next_cursor`."""

    data: list[views.Delivery]
    next_cursor: str | None
    short: bool = False


async def page(
    node: Node, caller: Caller, tenant_id: str, filters: deliveries.Filters, cursor: str | None, limit: int
) -> Stretch:
    if filters.event_id is not None:
        whole = await deliveries.page(node, caller, tenant_id, filters, cursor, limit)
        return Stretch(whole.data, whole.next_cursor)
    tenant = await reach(node, caller, READ, tenant_id)
    before = paging.read_cursor(cursor, (FOREVER, FOREVER)) if cursor else None
    since, until = (to_instant(moment) if moment else None for moment in (filters.since, filters.until))
    search = history.Search(filters.endpoint_id, None, filters.type, filters.state, since, until)
    found, stop = await node.database.read(lambda tx: horizons.page(tx, tenant.pk, search, before, limit + 1))
    shown, next_cursor = paging.cut(found, limit, lambda d: (d.created_at, d.number))
    data = [deliveries.view(delivery) for delivery in shown]
    if next_cursor is None and stop is not None:
        return Stretch(data, paging.write_cursor(stop), short=True)
    return Stretch(data, next_cursor)
