"""The single publishes that one key makes in one turn of the loop, stored together so that they share a task.

One that needs the database before its commit, or may be refused, goes alone and holds up no other. So does
a message of Svix's API.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from arauto.api import problems
from arauto.api.front import Front, bearer, receipt, single_event
from arauto.errors import Refusal, Unauthorized, Unavailable
from arauto.ledger.admission import Admitted
from arauto.service.access import Caller
from arauto.service.publishing import admit_at_once, store
lazy from arauto.api.svix import refusals

log = logging.getLogger("arauto")

# The writer cannot split a group between commits.
_MOST = 128

# Takes a 202's JSON, or another answer.
type Reply = Callable[[bytes | Response], None]
# The tenant, the headers and the body.
type _Request = tuple[str, dict[bytes, bytes], bytes, Reply]


class Gathering:
    def __init__(self, front: Front) -> None:
        self._front = front
        self._node = front.node
        self._groups: dict[bytes | None, list[_Request]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, tenant_id: str, headers: dict[bytes, bytes], body: bytes, reply: Reply) -> None:
        authorization = headers.get(b"authorization")
        group = self._groups.get(authorization)
        if group is None or len(group) == _MOST:
            group = self._groups[authorization] = []
            self._spawn(self._publish(group))
        group.append((tenant_id, headers, body, reply))

    def add_message(
        self, app: str, query: bytes, headers: dict[bytes, bytes], body: bytes, reply: Reply
    ) -> None:
        self._spawn(_answer(self._front.send_message(app, query, headers, body), refusals.response_of, reply))

    def _add_alone(self, tenant_id: str, headers: dict[bytes, bytes], body: bytes, reply: Reply) -> None:
        self._spawn(_answer(self._front.publish(tenant_id, headers, body), problems.response_of, reply))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _publish(self, group: list[_Request]) -> None:
        self._groups.clear()
        node, key = self._node, ""
        with suppress(Refusal):
            key = bearer(group[0][1])
        # A rate limit is counted request by request.
        caller = None if node.throttle else node.publishers.get(key)
        admitted, together, now = [], [], node.clock.now()
        for request in group:
            if caller and (entry := self._admit(caller, request, now)):
                admitted.append(entry)
                together.append(request)
            else:
                self._add_alone(*request)
        if not (caller and admitted):
            return
        answers: list[bytes | Refusal]
        try:
            await store(node, caller, admitted)
            answers = [event.refusal or receipt(event) for event, _, _, _ in admitted]
        except Unauthorized:
            for request in together:
                self._add_alone(*request)
            return
        except Exception as error:
            answers = [_as_refusal(error)] * len(together)
        for (_, _, _, reply), answer in zip(together, answers, strict=True):
            reply(answer if isinstance(answer, bytes) else problems.response_of(answer))

    def _admit(self, caller: Caller, request: _Request, now: int) -> Admitted | None:
        tenant_id, headers, body, _ = request
        try:
            return admit_at_once(self._node, caller, single_event(tenant_id, headers, body), now)
        except Exception:
            # Alone it meets the same error, and is answered for it.
            return None


async def _answer(work: Awaitable[bytes], response_of: Callable[[Refusal], Response], reply: Reply) -> None:
    answer: bytes | Response
    try:
        answer = await work
    except Exception as error:
        answer = response_of(_as_refusal(error))
    reply(answer)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    log.error("Publishing failed", exc_info=error)
    return Unavailable("The server failed; its log has the cause.")
