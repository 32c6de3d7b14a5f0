"""Publishing events. Every way in, from the API to the brokers, ends here."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext

from arauto.errors import Busy, NotFound, Refusal, TooLarge
from arauto.ledger.admission import Admitted, Publication
from arauto.service.access import ADMINISTER, PUBLISH, Caller, require
from arauto.service.node import Node
from arauto.store.records import Tenant

# A long batch lets other requests and deliveries run between slices of this many events.
_SLICE = 250


async def publish(node: Node, caller: Caller, events: Sequence[Publication]) -> None:
    """Returns once the events are on disk. Each then has its `id` and `duplicate`, or its `refusal`.

    Raises what concerns them all: a key that may not publish, a limit, a database that is down.
    """
    if caller.role not in PUBLISH.roles:
        require(caller, PUBLISH)
    if len(events) > 1:
        check_count(node, len(events))
    now = node.clock.now()
    if node.throttle:
        node.throttle.take(caller.key_pk, len(events), now)
    admitted: list[Admitted] = []
    read: dict[str, Tenant | NotFound] = {}
    for count, event in enumerate(events, 1):
        try:
            admitted.append(
                admit_at_once(node, caller, event, now)
                or node.admission.admit(event, await _read(node, caller.environment, event.tenant_id, read))
            )
        except Busy:
            raise
        except Refusal as refusal:
            event.refusal = refusal.with_traceback(None)
        if count % _SLICE == 0:
            await asyncio.sleep(0)
    if admitted:
        await store(node, caller, admitted)


def admit_at_once(node: Node, caller: Caller, event: Publication, now: int) -> Admitted | None:
    """By the cached tenant. None if it takes a fresh reading, as a refusal does: another node may have mended it."""
    event.accepted_at = now
    if caller.tenant_id is not None or caller.role not in PUBLISH.roles:
        require(caller, PUBLISH, event.tenant_id)
    if event.given_id is not None:
        require(caller, ADMINISTER)
    try:
        return node.admission.admit(event, node.directory.by_id[caller.environment, event.tenant_id])
    except KeyError, Refusal:
        return None


async def store(node: Node, caller: Caller, admitted: list[Admitted]) -> None:
    with node.spans.publishing(admitted) if node.spans else nullcontext():
        if await node.writer.publish(admitted, caller.key_pk):
            await _publish_to_successors(node, caller, admitted)


async def _publish_to_successors(node: Node, caller: Caller, admitted: list[Admitted]) -> None:
    """A tenant that the commit found deleted may since have been created again under the same id."""
    again: list[Admitted] = []
    read: dict[str, Tenant | NotFound] = {}
    for event in [entry[0] for entry in admitted if isinstance(entry[0].refusal, NotFound)]:
        try:
            again.append(
                node.admission.admit(event, await _read(node, caller.environment, event.tenant_id, read))
            )
            event.refusal = None
        except Refusal as refusal:
            event.refusal = refusal.with_traceback(None)
    try:
        if again:
            await node.writer.publish(again, caller.key_pk)
    except Refusal as refusal:
        # The others are stored.
        for event, _, _, _ in again:
            event.refusal = refusal.with_traceback(None)


def check_count(node: Node, count: int) -> None:
    if count > (limit := node.settings.max_batch_events):
        raise TooLarge(
            "A batch has at most {limit} events; this has {count}.", field="events", limit=limit, count=count
        )


async def _read(node: Node, environment: str, id: str, read: dict[str, Tenant | NotFound]) -> Tenant:
    if id not in read:
        try:
            read[id] = await node.directory.find(environment, id)
        except NotFound as missing:
            read[id] = missing
    if isinstance(tenant := read[id], NotFound):
        raise tenant
    return tenant
