"""The ASGI application. It serves the two publish routes itself, and guards the rest for FastAPI."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msgspec
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arauto.api import problems
from arauto.api.bodies import JSON_TYPE, Body, Room, as_json
from arauto.clock import SECOND
from arauto.errors import Invalid, Refusal, Unauthorized
from arauto.ledger.admission import Publication
from arauto.service import keys
from arauto.service.access import ADMINISTER, PUBLISH, Caller, require
from arauto.service.drafts import publication_of, read_batch, read_draft
from arauto.service.node import Node
from arauto.service.publishing import await_turn, check_count, publish
from arauto.settings import MIB
lazy from arauto.api.svix.gate import Gate

_FORM_BYTES = MIB


class Front:
    def __init__(self, node: Node, rest: ASGIApp) -> None:
        self.node = node
        self._rest = rest
        settings = node.settings
        # Apart, so that strangers cannot crowd out keys, nor tenants the publisher.
        self._for_events, self._for_forms, self._for_pages = Room(64 * MIB), Room(16 * MIB), Room(16 * MIB)
        self.request_seconds = settings.request_timeout / SECOND
        self._batch_bytes = settings.max_batch_bytes
        # The limit is on the data as it is sent, and escapes and indentation make it longer on its way in.
        largest = max(settings.max_data_bytes, *(c.max_data_bytes or 0 for c in node.contracts.values()))
        self._event_bytes = max(settings.max_batch_bytes, 2 * largest)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        body = Body(receive, headers.get(b"content-length"))
        try:
            await self._serve(scope, headers, body, receive, send)
        finally:
            body.release()

    async def _serve(
        self, scope: Scope, headers: dict[bytes, bytes], body: Body, receive: Receive, send: Send
    ) -> None:
        path: str = scope["path"]
        steps = path.split("/") if scope["method"] == "POST" and path.endswith("/events") else None
        try:
            if steps and len(steps) == 5 and path.startswith("/v1/tenants/"):
                answer = await self.publish(steps[3], headers, body)
            elif steps and path == "/v1/events":
                answer = await self.publish(None, headers, body)
            else:
                answer = None
                receive = await self._guard(scope, headers, body, receive)
        except Refusal as refusal:
            await problems.response_of(refusal)(scope, receive, send)
            return
        if answer is None:
            await self._rest(scope, receive, send)
            return
        await send(
            {
                "type": "http.response.start",
                "status": 202,
                "headers": [JSON_TYPE, (b"content-length", b"%d" % len(answer))],
            }
        )
        await send({"type": "http.response.body", "body": answer})

    async def publish(self, tenant_id: str | None, headers: dict[bytes, bytes], body: bytes | Body) -> bytes:
        """The answer's JSON. Without a tenant, the body is a batch."""
        node, key = self.node, bearer(headers)
        caller = node.publishers.get(key) or await keys.authenticate_publisher(node, key)
        try:
            if caller.role not in PUBLISH.roles:
                require(caller, PUBLISH)
            if not isinstance(body, bytes):
                limit = self._batch_bytes if tenant_id is None else self._event_bytes
                body = await body.read(self._for_events, limit)
                await await_turn(node, len(body))
            if tenant_id is None:
                return await self._publish_batch(caller, key, body.removeprefix(BOM_UTF8), headers)
            event = single_event(tenant_id, headers, body)
            await publish(node, caller, (event,))
            if event.refusal:
                raise event.refusal
        except Refusal as refusal:
            if refusal.status < 429:
                await keys.authenticate_publisher(self.node, key)
            raise
        return receipt(event)

    @cached_property
    def _svix(self) -> Gate:
        return Gate(self.node)

    async def send_message(self, app: str, query: bytes, headers: dict[bytes, bytes], body: bytes) -> bytes:
        """A publish through Svix's API, for a connection that has its whole body."""
        return await self._svix.publish(app, query, headers, body)

    async def _publish_batch(
        self, caller: Caller, key: str, body: bytes, headers: dict[bytes, bytes]
    ) -> bytes:
        texts = read_batch(body, self.node.settings.max_batch_events)
        check_count(self.node, len(texts))
        batch_key, traceparent = headers.get(b"idempotency-key"), headers.get(b"traceparent")
        events: list[Publication | Refusal] = []
        for index, text in enumerate(texts):
            try:
                events.append(
                    _publication(text, None, batch_key and b"%b#%d" % (batch_key, index), traceparent)
                )
            except Refusal as refusal:
                events.append(refusal.with_traceback(None))
        await publish(self.node, caller, [event for event in events if isinstance(event, Publication)])
        results = [_result(event) for event in events]
        if not any("id" in result for result in results):
            await keys.authenticate_publisher(self.node, key)
        return msgspec.json.encode({"results": results})

    async def _guard(
        self, scope: Scope, headers: dict[bytes, bytes], body: Body, receive: Receive
    ) -> Receive:
        path: str = scope["path"]
        if "\0" in path or b"%00" in scope["query_string"]:
            raise Invalid("The URL contains a NUL character.")
        ours = path.startswith("/v1/")
        if ours:
            scope["caller"] = await keys.authenticate(self.node, bearer(headers))
        elif path == "/metrics":
            scope["key"] = bearer(headers)
        if scope["method"] in ("GET", "HEAD"):
            return receive
        adapted = path.startswith("/api/")
        room, limit = self._for_forms if ours or adapted else self._for_pages, _FORM_BYTES
        if path.rstrip("/").endswith("/msg") if adapted else path == "/v1/imports":
            if ours:
                require(scope["caller"], ADMINISTER)
            room, limit = self._for_events, self._batch_bytes
        # An adapter asks for the body once it has authenticated the caller.
        text = None if adapted else await body.read(room, limit)
        if ours and text is not None:
            text = as_json(scope, text)
        asked = False

        async def replay() -> Message:
            nonlocal asked
            if asked:
                return await receive()
            asked = True
            return {"type": "http.request", "body": await body.read(room, limit) if text is None else text}

        return replay


def bearer(headers: Mapping[bytes, bytes]) -> str:
    scheme, _, key = headers.get(b"authorization", b"").decode(errors="replace").partition(" ")
    if scheme.lower() != "bearer" or not (key := key.strip()):
        raise Unauthorized("Send an API key in the header Authorization: Bearer <key>.")
    return key


def single_event(tenant_id: str, headers: Mapping[bytes, bytes], body: bytes) -> Publication:
    return _publication(
        body.removeprefix(BOM_UTF8), tenant_id, headers.get(b"idempotency-key"), headers.get(b"traceparent")
    )


def receipt(event: Publication) -> bytes:
    return b'{"id":"%b","duplicate":%b}' % (event.id.encode(), b"true" if event.duplicate else b"false")


def _publication(
    text: bytes | msgspec.Raw, tenant_id: str | None, key: bytes | None, traceparent: bytes | None
) -> Publication:
    draft = read_draft(text)
    if key and draft.idempotency_key is None:
        draft.idempotency_key = key.decode(errors="backslashreplace")
    if traceparent and draft.traceparent is None:
        draft.traceparent = traceparent[:128].decode("latin-1")
    return publication_of(draft, tenant_id)


def _result(event: Publication | Refusal) -> dict[str, Any]:
    if isinstance(event, Refusal):
        return {"error": problems.problem_of(event)}
    return _result(event.refusal) if event.refusal else {"id": event.id, "duplicate": event.duplicate}
