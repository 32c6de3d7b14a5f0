"""Reading the audit log."""

import msgspec

from arauto import views
from arauto.clock import to_datetime
from arauto.service import paging
from arauto.service.access import READ, Caller, require
from arauto.service.changes import reach
from arauto.service.node import Node
from arauto.store import audit
from arauto.store.events import FOREVER


async def page(
    node: Node,
    caller: Caller,
    tenant_id: str | None,
    cursor: str | None,
    limit: int,
    *,
    action: str | None = None,
    subject: str | None = None,
) -> views.Page[views.AuditEntry]:
    """Newest first: one tenant's entries, or the whole environment's."""
    if tenant_id is None:
        require(caller, READ)
    else:
        await reach(node, caller, READ, tenant_id)
    before = paging.read_cursor(cursor, FOREVER)
    action, subject = paging.given(action), paging.given(subject)
    found = await node.database.read(
        lambda tx: audit.page(
            tx, caller.environment, tenant_id, before, limit + 1, action=action, subject=subject
        )
    )
    shown, next_cursor = paging.cut(found, limit, lambda pair: pair[0])
    return views.Page([_view(pk, entry) for pk, entry in shown], next_cursor)


def _view(pk: int, entry: audit.Entry) -> views.AuditEntry:
    return views.AuditEntry(
        id=str(pk),
        at=to_datetime(entry.at),
        tenant_id=entry.tenant_id,
        actor=entry.actor,
        action=entry.action,
        subject=entry.subject,
        details=msgspec.json.decode(entry.details),
    )
