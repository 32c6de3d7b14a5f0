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
from arauto.store import answers

KEPT = 12 * HOUR
# No operation takes this long, so the node that made the claim has stopped.
_ABANDONED = 5 * MINUTE
_WAIT_SECONDS = 20
_STEP = 1_000


class Answer(NamedTuple):
    status: int
    body: bytes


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
            await database.write(lambda tx: answers.keep(tx, id, msgspec.msgpack.encode((digest, answer))))
        else:
            await database.write(lambda tx: answers.release(tx, id))
    return answer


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
