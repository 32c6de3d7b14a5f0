"""A tenant's notices: reading them, and marking them read."""

import msgspec

from arauto import views
from arauto.clock import to_datetime
from arauto.errors import NotFound
from arauto.ledger.lifecycle import STEP
from arauto.service import paging
from arauto.service.access import READ, Caller, Right
from arauto.service.changes import Change, change, reach
from arauto.service.node import Node
from arauto.store import notices
from arauto.store.events import FOREVER
from arauto.store.notices import Notice

# Not MANAGE: a tenant marks its notices also where only the operator manages its endpoints.
MARK = Right("mark notices as read", frozenset({"admin", "tenant"}))


async def page(
    node: Node,
    caller: Caller,
    tenant_id: str,
    cursor: str | None,
    limit: int,
    *,
    unread: bool = False,
    kind: views.NoticeKind | None = None,
    endpoint_id: str | None = None,
    recipient_id: str | None = None,
) -> views.Page[views.Notice]:
    """Newest first."""
    tenant = await reach(node, caller, READ, tenant_id)
    before = paging.read_cursor(cursor, FOREVER)
    endpoint_id, recipient_id = paging.given(endpoint_id), paging.given(recipient_id)
    found = await node.database.read(
        lambda tx: notices.page(
            tx,
            tenant.pk,
            before,
            limit + 1,
            unread=unread,
            kind=kind,
            endpoint_id=endpoint_id,
            recipient_id=recipient_id,
        )
    )
    shown, next_cursor = paging.cut(found, limit, lambda notice: notice.pk)
    return views.Page([view(notice) for notice in shown], next_cursor)


async def mark_read(node: Node, caller: Caller, tenant_id: str, id: str) -> views.Notice:
    async def work(change: Change) -> views.Notice:
        notice = await notices.mark_read(change.tx, change.tenant.pk, id, change.now)
        if notice is None:
            raise NotFound("The tenant has no notice {id!r}.", id=id[:256])
        return view(notice)

    return await change(node, caller, MARK, tenant_id, work)


async def mark_all_read(node: Node, caller: Caller, tenant_id: str) -> None:
    async def step(change: Change) -> int:
        return await notices.mark_oldest_read(change.tx, change.tenant.pk, change.now, STEP)

    while await change(node, caller, MARK, tenant_id, step) == STEP:
        pass


def view(notice: Notice) -> views.Notice:
    details = msgspec.json.decode(notice.details)
    return views.Notice(
        id=notice.id,
        kind=notice.kind,
        tenant_id=notice.tenant_id,
        endpoint_id=details.pop("endpoint_id"),
        recipient=msgspec.json.decode(notice.recipient, type=views.Person) if notice.recipient else None,
        details=details,
        created_at=to_datetime(notice.created_at),
        read_at=paging.moment(notice.read_at),
    )
