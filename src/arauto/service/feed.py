"""A tenant's events, in the order in which they were published."""

from datetime import datetime

import msgspec

from arauto import views
from arauto.clock import to_datetime, to_instant
from arauto.errors import NotFound
from arauto.service import paging
from arauto.service.access import READ, Caller
from arauto.service.changes import reach
from arauto.service.node import Node
from arauto.store import events
from arauto.store.database import Tx
from arauto.store.events import FOREVER, Event, Extra
from arauto.store.records import Tenant

PAGE_BYTES = 8 * 1024 * 1024


async def page(
    node: Node,
    caller: Caller,
    tenant_id: str,
    cursor: str | None,
    limit: int,
    *,
    type: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> views.Feed:
    tenant = await reach(node, caller, READ, tenant_id)
    after, type = paging.read_cursor(cursor, 0), paging.given(type)
    start, end = to_instant(since) if since else -FOREVER, to_instant(until) if until else FOREVER
    found, more = await node.database.read(
        lambda tx: events.feed(
            tx, tenant.pk, after=after, limit=limit, max_bytes=PAGE_BYTES, since=start, until=end, type=type
        )
    )
    return views.Feed(
        [view(event) for event in found], paging.write_cursor(found[-1].number if found else after), more
    )


async def get(node: Node, caller: Caller, tenant_id: str, id: str) -> views.Event:
    tenant = await reach(node, caller, READ, tenant_id)
    return view(await node.database.read(lambda tx: find(tx, tenant, id)))


async def find(tx: Tx, tenant: Tenant, id: str) -> Event:
    for event in await events.with_ids(tx, [(tenant.pk, id)]):
        return event
    raise NotFound("The tenant has no event {id!r}.", id=id[:256])


def view(event: Event) -> views.Event:
    """`data` is a `msgspec.Raw`, so that its key order and digits reach the caller."""
    extra = events.read_extra(event.extra) or Extra()
    return views.Event(
        id=event.id,
        type=event.type,
        data=None if event.data is None else msgspec.Raw(event.data),
        occurred_at=to_datetime(event.occurred_at),
        accepted_at=to_datetime(event.accepted_at),
        idempotency_key=event.idempotency_key,
        channels=extra.channels,
        metadata=extra.metadata,
        suppressed=event.kind == events.SUPPRESSED,
        erased=event.data is None,
    )
