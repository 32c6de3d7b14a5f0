"""Publishes each notice as an event to its environment's reserved tenant.

The notice's id is the event's idempotency key, so a crash or a second node cannot make two events of it.
"""

import logging
from collections import defaultdict

import msgspec

from arauto.clock import HOUR
from arauto.errors import Busy, Conflict, NotFound
from arauto.ledger.admission import Publication
from arauto.service import operator_tenant
from arauto.service.access import Caller
from arauto.service.node import Node
from arauto.service.notices import view
from arauto.service.publishing import publish
from arauto.store import notices
from arauto.store.database import Tx
from arauto.store.notices import Notice

log = logging.getLogger("arauto")

_PER_STEP = 500
# No API key has this key, so notices use up no publisher's rate limit.
_OWN_KEY = 0


async def announce(node: Node) -> bool:
    settings, now = node.settings, node.clock.now()
    limit = min(_PER_STEP, settings.max_batch_events, settings.publish_rate_limit or _PER_STEP)
    due = await node.database.read(lambda tx: notices.to_announce(tx, now, limit))
    if not due:
        return False
    by_environment: dict[str, dict[int, Publication]] = defaultdict(dict)
    for notice in due:
        # A notice about the operator's own endpoint would fail there too, and make another without end.
        if notice.tenant_id != operator_tenant.ID and not notice.tenant_erased:
            by_environment[notice.environment][notice.pk] = _publication(notice)
    refused: set[int] = set()
    for environment, events in by_environment.items():
        try:
            await publish(
                node, Caller(environment, "publish", "arauto", key_pk=_OWN_KEY), list(events.values())
            )
        except Busy:
            return False
        for pk, event in events.items():
            # NotFound: the environment has no such tenant. Conflict: an earlier release worded the event.
            if event.refusal and not isinstance(event.refusal, NotFound | Conflict):
                log.warning("The notice %s was not published: %s", event.idempotency_key, event.refusal)
                refused.add(pk)

    async def record(tx: Tx) -> None:
        await notices.announce_at(tx, [notice.pk for notice in due if notice.pk not in refused], None)
        await notices.announce_at(tx, list(refused), now + HOUR)

    await node.database.write(record)
    return len(due) == limit


def _publication(notice: Notice) -> Publication:
    shown = view(notice)
    data = {
        "notice_id": notice.id,
        "environment": notice.environment,
        "tenant_id": notice.tenant_id,
        "endpoint_id": shown.endpoint_id,
        "recipient": shown.recipient,
        **shown.details,
    }
    return Publication(
        operator_tenant.ID, notice.kind, msgspec.json.encode(data), notice.created_at, notice.id
    )
