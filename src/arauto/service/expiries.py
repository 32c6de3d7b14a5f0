"""Erases an event's data before its history ends, where its publisher asked for that."""

from contextlib import suppress

from arauto.errors import NotFound
from arauto.service import erasure
from arauto.service.access import PUBLISH, Caller, require
from arauto.service.changes import reach
from arauto.service.node import Node
from arauto.store import expiries
from arauto.store.expiries import Expiry

_STEP = 20


async def limit(
    node: Node, caller: Caller, tenant_id: str, event_id: str, accepted_at: int, span: int
) -> None:
    """For an event that the caller has just published."""
    require(caller, PUBLISH, tenant_id)
    tenant = node.directory.by_id.get((caller.environment, tenant_id)) or await reach(
        node, caller, PUBLISH, tenant_id
    )
    if span < node.directory.contract(tenant.contract).history:
        expiry = Expiry(accepted_at + span, caller.environment, tenant_id, event_id)
        await node.database.write(lambda tx: expiries.add(tx, expiry))


async def erase_due(node: Node) -> bool:
    now = node.clock.now()
    due = await node.database.read(lambda tx: expiries.due(tx, now, _STEP))
    for each in due:
        with suppress(NotFound):
            await erasure.erase_event(
                node, Caller(each.environment, "admin", "arauto"), each.tenant_id, each.event_id
            )
    if due:
        await node.database.write(lambda tx: expiries.remove(tx, due))
    return len(due) == _STEP
