"""Creating a message. This is the hot path, so it does not go through FastAPI.

An event has one idempotency key. It is the `eventId` if there is one, and the request's key then goes in the
event's metadata, to tell a repeat of that request from another that reuses the `eventId`.
"""

from collections.abc import Awaitable, Callable
from hashlib import blake2s
from typing import Annotated, Any
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta, Raw

from arauto.api.svix import shapes
from arauto.api.svix.applications import create_implied
from arauto.api.svix.forms import UID, ApplicationIn
from arauto.api.svix.paths import tenant_id_of
from arauto.clock import DAY, HOUR, to_datetime, to_instant
from arauto.errors import Conflict, Invalid, NotFound
from arauto.ledger.admission import Publication
from arauto.service import expiries, walks
from arauto.service.access import Caller
from arauto.service.drafts import decode
from arauto.service.forms import read_form
from arauto.service.node import Node
from arauto.service.publishing import await_turn, publish
from arauto.service.tenant_aliases import Finder
from arauto.store.events import Extra

_REQUEST = "svix:request"
_ABSENT = Raw()
# As pydantic reads this parameter on the other routes.
_FALSE = {"false", "f", "no", "n", "off", "0"}
_Channel = Annotated[str, Meta(min_length=1, max_length=256)]


class _Transformations(msgspec.Struct, rename="camel"):
    raw_payload: str | None = None


class MessageIn(msgspec.Struct, rename="camel", gc=False):
    event_type: str
    payload: Raw = _ABSENT
    # An older name of `payload`.
    data: Raw = _ABSENT
    event_id: Annotated[str, Meta(pattern=rf"^{UID}$(?!\n)")] | None = None
    channels: Annotated[list[_Channel], Meta(max_length=100)] | None = None
    application: dict[str, Any] | None = None
    transformations_params: _Transformations | None = None
    deliver_at: str | None = None
    payload_retention_period: Annotated[int, Meta(ge=1)] | None = None
    payload_retention_hours: Annotated[int, Meta(ge=1)] | None = None


_decoder = msgspec.json.Decoder(MessageIn)


async def send_message(
    node: Node,
    finder: Finder,
    caller: Caller,
    authenticate: Callable[[], Awaitable[Caller]],
    app: str,
    body: bytes,
    key: bytes | None,
    query: bytes,
) -> bytes:
    """`caller` may be a remembered one, which is good only for publishing. `authenticate` reads it afresh."""
    await await_turn(node, len(body))
    message = decode(_decoder, body)
    # A colon is not allowed in an eventId, so the two kinds of key cannot meet.
    request = f"request:{blake2s(key, digest_size=16).hexdigest()}" if key else None
    event: Publication | None = None

    async def publish_to(tenant: str, alias: str | None = None) -> Publication:
        new = _publication(tenant, alias, message, request)
        await publish(node, caller, (new,), counted=event is not None)
        return new

    guess = node.directory.by_alias.get((caller.environment, app))
    if guess and caller.tenant_id in (None, guess):
        event = await publish_to(guess, app)
    if event is None or isinstance(event.refusal, NotFound):
        event = await publish_to(await tenant_id_of(finder, caller, app))
    if isinstance(event.refusal, NotFound) and message.application is not None:
        application = read_form(ApplicationIn, message.application)
        event = await publish_to(await create_implied(node, finder, await authenticate(), app, application))
    if event.refusal:
        raise _reused() if isinstance(event.refusal, Conflict) and message.event_id else event.refusal

    channels, at = message.channels or None, event.accepted_at
    if event.duplicate:
        first = await walks.first_published(node, caller, event.tenant_id, event.id)
        if message.event_id and (request is None or request != (first.metadata or {}).get(_REQUEST)):
            raise _reused()
        channels, at = first.channels, to_instant(first.accepted_at)
    if span := (message.payload_retention_hours or 0) * HOUR or (message.payload_retention_period or 0) * DAY:
        await expiries.limit(node, caller, event.tenant_id, event.id, at, span)
    payload = {} if query and not _with_content(query) else Raw(event.data)
    return msgspec.json.encode(
        shapes.message(event.id, message.event_id, event.type, channels, to_datetime(at), payload)
    )


def _with_content(query: bytes) -> bool:
    return dict(parse_qsl(query.decode("latin-1"))).get("with_content", "").lower() not in _FALSE


def _publication(tenant: str, alias: str | None, message: MessageIn, request: str | None) -> Publication:
    payload: Raw | bytes = message.payload or message.data
    if message.transformations_params and message.transformations_params.raw_payload is not None:
        payload = message.transformations_params.raw_payload.strip().encode()
    if bytes(memoryview(payload)[:1]) != b"{":
        raise Invalid("The payload must be a JSON object.", field="payload")
    if message.deliver_at is not None:
        raise Invalid("A message cannot be scheduled; it would be sent at once.", field="deliverAt")
    metadata = {_REQUEST: request} if request and message.event_id else None
    extra = Extra(message.channels or None, metadata) if message.channels or metadata else None
    key = message.event_id or request
    return Publication(tenant, message.event_type, payload, None, key, None, extra, alias)


def _reused() -> Conflict:
    return Conflict("The application already has a message with this eventId.")
