"""Reads a request's body within limits of size and the memory that requests share."""

from dataclasses import dataclass

from starlette.types import Receive

from arauto.errors import Refusal, TooLarge, Unavailable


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
