"""Publishing events. Every way in, from the API to the brokers, ends here."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext

from arauto.errors import Busy, NotFound, Refusal, TooLarge
from arauto.ledger.admission import Admitted, Publication
from arauto.ledger.directory import no_tenant
from arauto.service.access import ADMINISTER, PUBLISH, Caller, require
from arauto.service.node import Node

# A long batch lets other requests and deliveries run between slices of this many events.
_SLICE = 250
_SMALL_BYTES = 32 * 1024


async def await_turn(node: Node, size: int) -> None:
    """Before a large body is parsed. A hundred in one turn of the loop would leave everyone waiting for them all."""
    if size > _SMALL_BYTES:
        async with node.large_turn:
            await asyncio.sleep(0)


async def publish(
    node: Node, caller: Caller, events: Sequence[Publication], *, counted: bool = False
) -> None:
    """Returns once the events are on disk. Each then has its `id` and `duplicate`, or its `refusal`.

    Raises what concerns them all: a key that may not publish, a limit, a database that is down.
    `counted` says that the key's rate limit has already been charged for them.
    """
    if caller.role not in PUBLISH.roles:
        require(caller, PUBLISH)
    if len(events) > 1:
        check_count(node, len(events))
    now = node.clock.now()
    if node.throttle and not counted:
        node.throttle.take(caller.key_pk, len(events), now)
    entries: list[Admitted | Publication] = []
    for count, event in enumerate(events, 1):
        try:
            entries.append(admit_at_once(node, caller, event, now) or event)
        except Refusal as refusal:
            event.refusal = refusal.with_traceback(None)
        if count % _SLICE == 0:
            await asyncio.sleep(0)
    if admitted := await _admit_rest(node, caller, entries):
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


async def _admit_rest(
    node: Node, caller: Caller, entries: Sequence[Admitted | Publication]
) -> list[Admitted]:
    """Admits those that are not yet, by their tenants as the database has them now. Keeps the order."""
    ids = {entry.tenant_id for entry in entries if isinstance(entry, Publication)}
    tenants = await node.directory.find_many(caller.environment, ids) if ids else {}
    admitted: list[Admitted] = []
    for count, entry in enumerate(entries, 1):
        if not isinstance(entry, Publication):
            admitted.append(entry)
            continue
        try:
            if entry.tenant_id not in tenants:
                raise no_tenant(entry.tenant_id)
            admitted.append(node.admission.admit(entry, tenants[entry.tenant_id]))
            entry.refusal = None
        except Busy:
            raise
        except Refusal as refusal:
            entry.refusal = refusal.with_traceback(None)
        if count % _SLICE == 0:
            await asyncio.sleep(0)
    return admitted


async def store(node: Node, caller: Caller, admitted: list[Admitted]) -> None:
    with node.spans.publishing(admitted) if node.spans else nullcontext():
        if await node.writer.publish(admitted, caller.key_pk):
            await _publish_to_successors(node, caller, admitted)


async def _publish_to_successors(node: Node, caller: Caller, admitted: list[Admitted]) -> None:
    """A tenant that the commit found deleted may since have been created again under the same id."""
    orphans = [entry[0] for entry in admitted if isinstance(entry[0].refusal, NotFound)]
    try:
        if again := await _admit_rest(node, caller, orphans):
            await node.writer.publish(again, caller.key_pk)
    except Refusal as refusal:
        # The others are stored.
        for event in orphans:
            event.refusal = refusal.with_traceback(None)


def check_count(node: Node, count: int) -> None:
    if count > (limit := node.settings.max_batch_events):
        raise TooLarge(
            "A batch has at most {limit} events; this has {count}.", field="events", limit=limit, count=count
        )
