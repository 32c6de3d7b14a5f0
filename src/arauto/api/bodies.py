"""Reads a request's body within limits of size and the memory that all requests share."""

from starlette.types import Receive

from arauto.errors import Refusal, TooLarge, Unavailable

_ALL_BODIES = 128 * 1024 * 1024


class Bodies:
    def __init__(self) -> None:
        self._reserved = 0

    async def read(self, receive: Receive, declared: bytes | None, limit: int) -> bytes:
        """`declared` is the Content-Length, which refuses a large body before any of it is read."""
        if declared is not None and int(declared) > limit:
            raise _too_large(limit)
        chunks: list[bytes] = []
        size = 0
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise Refusal("The connection was closed before the whole body arrived.")
                chunks.append(chunk := message.get("body", b""))
                size += len(chunk)
                self._reserved += len(chunk)
                if size > limit:
                    raise _too_large(limit)
                if not message.get("more_body"):
                    return b"".join(chunks)
                if self._reserved > max(_ALL_BODIES, limit):
                    raise Unavailable("Too many large requests are arriving at once. Try again.")
        finally:
            self._reserved -= size


def _too_large(limit: int) -> TooLarge:
    return TooLarge("The request's body is over the limit of {limit} bytes.", limit=limit)
