"""What a node and its courier tell each other, over a socket pair that nothing else can reach.

What is rare travels as a pickle. For the rest, pickling would be a twelfth of a delivery's work.
"""

import asyncio
from collections.abc import Callable
from typing import cast

from msgspec import Struct, field, msgpack

from arauto.delivery.outcome import Outcome

_LENGTH_BYTES = 4


class Orders(Struct):
    """To the courier. Routes are opened before the requests are sent, and closed after."""

    # In the first orders: the pickled function that makes its sender.
    make_sender: bytes | None = None
    # (route, its pickled recipe)
    opened: list[tuple[int, bytes]] = field(default_factory=list)
    # (ticket, route, headers, body)
    requests: list[tuple[int, int, list[str], bytes]] = field(default_factory=list)
    closed: list[int] = field(default_factory=list)
    # Monotonic. Requests that the courier reads later than this are not to be sent.
    good_until: float = 0.0
    # How many of the requests will probably need a new connection.
    cold: int = 0
    # Asks for a report even if there is nothing to tell.
    roll_call: bool = False


class Report(Struct):
    """From the courier."""

    outcomes: list[tuple[int, Outcome]] = field(default_factory=list)
    # Pickled records.
    logs: list[bytes] = field(default_factory=list)
    # How many cold requests it has been given since its last report, and how many now wait in its sender.
    cold: int = 0
    opening: int = 0
    behind: bool = False


class Link[Heard](asyncio.Protocol):
    def __init__(
        self, kind: type[Heard], received: Callable[[Heard], None], lost: Callable[[], None]
    ) -> None:
        self._decode = msgpack.Decoder(kind).decode
        self._received = received
        self._lost = lost
        self._buffer = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost()

    def send(self, message: Orders | Report) -> None:
        if self.transport.is_closing():
            return
        try:
            text = msgpack.encode(message)
            self.transport.writelines((len(text).to_bytes(_LENGTH_BYTES), text))
        except Exception:
            # Or the attempts in it would be waited for without end.
            self.transport.abort()
            raise

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= (end := _LENGTH_BYTES + int.from_bytes(buffer[:_LENGTH_BYTES])):
            message = self._decode(memoryview(buffer)[_LENGTH_BYTES:end])
            del buffer[:end]
            self._received(message)
