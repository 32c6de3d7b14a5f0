"""Reads a request's body within limits of size and the memory that requests share, and cleans it up."""

from codecs import BOM_UTF8
from dataclasses import dataclass

import msgspec
from starlette.types import Receive, Scope

from arauto.errors import Refusal, TooLarge, Unavailable
from arauto.service.drafts import decode

JSON_TYPE = (b"content-type", b"application/json")
_any_json = msgspec.json.Decoder()


@dataclass(slots=True)
class Room:
    """The bytes that one kind of request may hold, from their arrival until they are answered."""

    size: int
    used: int = 0


class Body:
    """`declared` is the Content-Length, which refuses a large body before any of it is read."""

    def __init__(self, receive: Receive, declared: bytes | None) -> None:
        self._receive = receive
        self._declared = int(declared or 0)
        self._room: Room | None = None
        self._size = 0

    async def read(self, room: Room, limit: int) -> bytes:
        self._room = room
        self._check(room, limit, self._declared)
        chunks: list[bytes] = []
        while True:
            message = await self._receive()
            if message["type"] != "http.request":
                raise Refusal("The connection was closed before the whole body arrived.")
            chunks.append(chunk := message.get("body", b""))
            self._size += len(chunk)
            room.used += len(chunk)
            self._check(room, limit, 0)
            if not message.get("more_body"):
                return b"".join(chunks)

    def _check(self, room: Room, limit: int, coming: int) -> None:
        if self._size + coming > limit:
            raise TooLarge("The request's body is over the limit of {limit} bytes.", limit=limit)
        if room.used + coming > max(room.size, limit):
            raise Unavailable("Too many large requests are arriving at once. Try again.")

    def release(self) -> None:
        if self._room:
            self._room.used -= self._size


def as_json(scope: Scope, body: bytes) -> bytes:
    """The body as FastAPI needs it, or a refusal. It also sets the type in `scope`: `curl -d` calls its JSON a form."""
    body = body.removeprefix(BOM_UTF8).strip() or b"{}"
    decode(_any_json, body)
    scope["headers"] = [*(pair for pair in scope["headers"] if pair[0] != JSON_TYPE[0]), JSON_TYPE]
    return body
