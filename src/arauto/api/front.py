"""The ASGI application. It serves the two publish routes itself, and guards the rest for FastAPI."""

from codecs import BOM_UTF8
from typing import Any

import msgspec
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arauto.api import problems
from arauto.api.bodies import Bodies
from arauto.clock import SECOND
from arauto.errors import Invalid, Refusal, Unauthorized
from arauto.ledger.admission import Publication
from arauto.service import keys
from arauto.service.access import PUBLISH, Caller, require
from arauto.service.drafts import decode, publication_of, read_batch, read_draft
from arauto.service.node import Node
from arauto.service.publishing import check_count, publish

_FORM_BYTES = 1024 * 1024
_JSON = (b"content-type", b"application/json")
_any_json = msgspec.json.Decoder()


class Front:
    def __init__(self, node: Node, rest: ASGIApp) -> None:
        self._node = node
        self._rest = rest
        settings = node.settings
        self._bodies = Bodies()
        self.request_seconds = settings.request_timeout / SECOND
        self._batch_bytes = settings.max_batch_bytes
        # The limit is on the data as it is sent, and escapes and indentation make it longer on its way in.
        largest = max(settings.max_data_bytes, *(c.max_data_bytes or 0 for c in node.contracts.values()))
        self._event_bytes = max(settings.max_batch_bytes, 2 * largest)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path: str = scope["path"]
        headers: dict[bytes, bytes] = dict(scope["headers"])
        steps = path.split("/") if scope["method"] == "POST" and path.endswith("/events") else None
        try:
            if steps and len(steps) == 5 and path.startswith("/v1/tenants/"):
                answer = await self.publish(steps[3], headers, receive)
            elif steps and path == "/v1/events":
                answer = await self.publish(None, headers, receive)
            else:
                answer = None
                receive = await self._guard(scope, headers, receive)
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
                "headers": [_JSON, (b"content-length", b"%d" % len(answer))],
            }
        )
        await send({"type": "http.response.body", "body": answer})

    async def publish(
        self, tenant_id: str | None, headers: dict[bytes, bytes], body: bytes | Receive
    ) -> bytes:
        """The answer's JSON. Without a tenant, the body is a batch."""
        node, key = self._node, _bearer(headers)
        caller = node.publishers.get(key) or await keys.authenticate_publisher(node, key)
        try:
            if caller.role not in PUBLISH.roles:
                require(caller, PUBLISH)
            if not isinstance(body, bytes):
                limit = self._batch_bytes if tenant_id is None else self._event_bytes
                body = await self._bodies.read(body, headers.get(b"content-length"), limit)
            body = body.removeprefix(BOM_UTF8)
            if tenant_id is None:
                return await self._publish_batch(caller, key, body, headers)
            event = _publication(
                body, tenant_id, headers.get(b"idempotency-key"), headers.get(b"traceparent")
            )
            await publish(node, caller, (event,))
            if event.refusal:
                raise event.refusal
        except Refusal as refusal:
            if refusal.status < 429:
                await self._check_key(key)
            raise
        return b'{"id":"%b","duplicate":%b}' % (event.id.encode(), b"true" if event.duplicate else b"false")

    async def _check_key(self, key: str) -> None:
        """A refusal never reaches the commit that checks the key, and must tell a revoked key nothing."""
        self._node.publishers.pop(key, None)
        await keys.authenticate_publisher(self._node, key)

    async def _publish_batch(
        self, caller: Caller, key: str, body: bytes, headers: dict[bytes, bytes]
    ) -> bytes:
        texts = read_batch(body)
        check_count(self._node, len(texts))
        batch_key, traceparent = headers.get(b"idempotency-key"), headers.get(b"traceparent")
        events: list[Publication | Refusal] = []
        for index, text in enumerate(texts):
            try:
                events.append(
                    _publication(text, None, batch_key and b"%b#%d" % (batch_key, index), traceparent)
                )
            except Refusal as refusal:
                events.append(refusal.with_traceback(None))
        await publish(self._node, caller, [event for event in events if isinstance(event, Publication)])
        results = [_result(event) for event in events]
        if not any("id" in result for result in results):
            await self._check_key(key)
        return msgspec.json.encode({"results": results})

    async def _guard(self, scope: Scope, headers: dict[bytes, bytes], receive: Receive) -> Receive:
        path: str = scope["path"]
        if "\0" in path or b"%00" in scope["query_string"]:
            raise Invalid("The URL contains a NUL character.")
        ours = path.startswith("/v1/")
        if ours:
            scope["caller"] = await keys.authenticate(self._node, _bearer(headers))
        elif path == "/metrics":
            scope["key"] = _bearer(headers)
        if scope["method"] in ("GET", "HEAD"):
            return receive
        limit = self._batch_bytes if path.startswith(_TAKE_LARGE_BODIES) else _FORM_BYTES
        body = await self._bodies.read(receive, headers.get(b"content-length"), limit)
        if ours:
            body = body.removeprefix(BOM_UTF8).strip() or b"{}"
            decode(_any_json, body)
            # `curl -d` calls its JSON a form.
            scope["headers"] = [*(pair for pair in scope["headers"] if pair[0] != _JSON[0]), _JSON]
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return replay


_TAKE_LARGE_BODIES = ("/api/", "/v1/imports")


def _bearer(headers: dict[bytes, bytes]) -> str:
    scheme, _, key = headers.get(b"authorization", b"").decode(errors="replace").partition(" ")
    if scheme.lower() != "bearer" or not (key := key.strip()):
        raise Unauthorized("Send an API key in the header Authorization: Bearer <key>.")
    return key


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
