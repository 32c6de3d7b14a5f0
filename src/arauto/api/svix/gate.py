"""What every request passes: authentication, and the idempotency key of a POST."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from functools import cached_property, partial

import msgspec
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arauto.api.bodies import JSON_TYPE, as_json
from arauto.api.front import bearer
from arauto.api.svix import MESSAGES, PREFIX, refusals
from arauto.api.svix.app import build_app
from arauto.api.svix.sending import send_message
from arauto.errors import Refusal
from arauto.service import answers, keys, portal_links
from arauto.service.access import PUBLISH, require
from arauto.service.answers import Answer, Subject
from arauto.service.node import Node
from arauto.service.tenant_aliases import Finder

_OF_APP = re.compile(rf"{PREFIX}/(?:app|auth/app-portal-access)(?:/([^/]+)(/.*)?)?")
_OPEN = {f"{PREFIX}/health", f"{PREFIX}/health/ping", f"{PREFIX}/openapi.json"}


class _Shown(msgspec.Struct):
    id: str = ""
    payload: msgspec.Raw = msgspec.Raw()


class Gate:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._finder = Finder(node)

    @cached_property
    def _routes(self) -> ASGIApp:
        return build_app(self._node, self._finder)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        try:
            if scope["method"] == "POST" and (path := MESSAGES.fullmatch(scope["path"])):
                answer = await self.publish(path[1], scope["query_string"], headers, receive)
                length = (b"content-length", b"%d" % len(answer))
                await send({"type": "http.response.start", "status": 202, "headers": [JSON_TYPE, length]})
                await send({"type": "http.response.body", "body": answer})
            else:
                await self._serve(scope, headers, receive, send)
        except Refusal as refusal:
            await refusals.response_of(refusal)(scope, receive, send)

    async def publish(
        self, app: str, query: bytes, headers: Mapping[bytes, bytes], body: bytes | Receive
    ) -> bytes:
        node, token = self._node, bearer(headers)
        authenticate = partial(
            portal_links.authenticate if _is_link(token) else keys.authenticate_publisher, node, token
        )
        caller = node.publishers.get(token) or await authenticate()
        try:
            require(caller, PUBLISH, caller.tenant_id)
            body = (body if isinstance(body, bytes) else await _body(body)).removeprefix(BOM_UTF8)
            key = headers.get(b"idempotency-key")
            return await send_message(node, self._finder, caller, authenticate, app, body, key, query)
        except Refusal as refusal:
            if refusal.status < 429:
                await authenticate()
            raise

    async def _serve(
        self, scope: Scope, headers: Mapping[bytes, bytes], receive: Receive, send: Send
    ) -> None:
        # Older SDKs end every path with a slash.
        scope = {**scope, "path": scope["path"].removesuffix("/")}
        if scope["path"] in _OPEN:
            return await self._routes(scope, receive, send)
        token = scope["token"] = bearer(headers)
        authenticate = portal_links.authenticate if _is_link(token) else keys.authenticate
        scope["caller"] = await authenticate(self._node, token)
        body = b""
        if scope["method"] in ("POST", "PUT", "PATCH"):
            body = as_json(scope, await _body(receive))

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        if not (scope["method"] == "POST" and (key := headers.get(b"idempotency-key"))):
            return await self._routes(scope, replay, send)

        async def work() -> Answer:
            sent: list[Message] = []

            async def keep(message: Message) -> None:
                sent.append(message)

            await self._routes(scope, replay, keep)
            status, content = sent[0]["status"], b"".join(message["body"] for message in sent[1:])
            return Answer(status, content, await self._subject(scope, content) if status < 300 else None)

        request = (token.encode(), scope["path"].encode(), scope["query_string"], key)
        status, answer, _ = await answers.once(self._node, request, body, work)
        kind = "application/json" if answer else None
        return await Response(answer, status, {"Cache-Control": "no-store"}, kind)(scope, receive, send)

    async def _subject(self, scope: Scope, answer: bytes) -> Subject | None:
        if not (answer and (path := _OF_APP.fullmatch(scope["path"]))):
            return None
        caller, shown = scope["caller"], msgspec.json.decode(answer, type=_Shown)
        tenant = await self._finder.tenant_id(caller.environment, path[1]) if path[1] else shown.id
        return Subject(caller.environment, tenant, shown.id if shown.payload else None)


def _is_link(token: str) -> bool:
    return token.startswith(portal_links.PREFIX)


async def _body(receive: Receive) -> bytes:
    """`Front` gives all of it at once, within its limits."""
    body: bytes = (await receive())["body"]
    return body
