"""Does a request's work once, however often and to whichever nodes the request is sent."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

import msgspec

from arauto.clock import HOUR, MINUTE
from arauto.errors import Conflict, Unavailable
from arauto.service.node import Node
from arauto.store import answers, events, tenants
from arauto.store.database import Tx

KEPT = 12 * HOUR
# No operation takes this long, so the node that made the claim has stopped.
_ABANDONED = 5 * MINUTE
_WAIT_SECONDS = 20
_STEP = 1_000


class Subject(NamedTuple):
    """What an answer shows. The answer is erased with it."""

    environment: str
    tenant_id: str
    event_id: str | None


class Answer(NamedTuple):
    status: int
    body: bytes
    subject: Subject | None = None


_Kept = tuple[bytes, Answer]


async def once(
    node: Node, key: Sequence[bytes], content: bytes, work: Callable[[], Awaitable[Answer]]
) -> Answer:
    """The first successful answer under `key`, which must include the credential. Authenticate first."""
    id, digest = hashlib.sha256(msgspec.msgpack.encode(key)).hexdigest(), hashlib.sha256(content).digest()
    database, deadline = node.database, monotonic() + _WAIT_SECONDS
    while not await _claim(node, id):
        if first := await _wait(node, id, deadline):
            if first[0] != digest:
                raise Conflict("This idempotency key was used for a request with other content.")
            return first[1]
    answer = await work()
    # The work's own outcome is the answer even if it cannot be kept. The claim then stops a second run.
    with suppress(Unavailable):
        if answer.status < 300:
            await database.write(
                lambda tx: _keep(tx, id, msgspec.msgpack.encode((digest, answer)), answer.subject)
            )
        else:
            await database.write(lambda tx: answers.release(tx, id))
    return answer


async def _keep(tx: Tx, id: str, kept: bytes, subject: Subject | None) -> None:
    if subject is None:
        await answers.keep(tx, id, kept)
        return
    environment, tenant_id, event_id = subject
    # An erasure may have come between the work and this commit. Under the lock, it is either seen or yet to come.
    pks = await tenants.pks_of(tx, environment, [tenant_id])
    await tenants.lock(tx, pks.values())
    if not pks or pks != await tenants.pks_of(tx, environment, [tenant_id]):
        await answers.keep(tx, id, b"")
        return
    shown = await events.with_ids(tx, [(pks[tenant_id], event_id)]) if event_id else []
    erased = any(event.data is None for event in shown)
    await answers.keep(tx, id, b"" if erased else kept, pks[tenant_id], event_id)


async def _claim(node: Node, id: str) -> bool:
    now = node.clock.now()
    return await node.database.write(lambda tx: answers.claim(tx, id, now, now - KEPT))


async def _wait(node: Node, id: str, deadline: float) -> _Kept | None:
    """None if the first request was refused, and so did nothing."""
    pause = 0.01
    while found := await node.database.read(lambda tx: answers.get(tx, id)):
        claimed_at, kept = found
        if kept:
            return msgspec.msgpack.decode(kept, type=_Kept)
        if kept is not None:
            raise Conflict(
                "The request with this idempotency key was carried out. What it made has been erased."
            )
        if node.clock.now() - claimed_at >= _ABANDONED:
            raise Conflict(
                "The first request with this idempotency key was cut short, and may have taken effect. "
                "Check, and if it has not, send it with a new key."
            )
        if monotonic() > deadline:
            raise Unavailable("The first request with this idempotency key has not ended. Try again.")
        await asyncio.sleep(pause := min(0.25, pause * 2))
    return None


async def expire(node: Node) -> bool:
    instant = node.clock.now() - KEPT
    if due := await node.database.read(lambda tx: answers.any_by(tx, instant)):
        await node.database.write(lambda tx: answers.drop_by(tx, instant, _STEP))
    return due
