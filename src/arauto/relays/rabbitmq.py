"""A RabbitMQ queue as a source. Refused messages go to the queue NAME.refused."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from copy import copy
from datetime import UTC
from urllib.parse import urlencode

import aio_pika
from aio_pika import exceptions
from aio_pika.abc import AbstractConnection
from aiormq.abc import AbstractChannel, DeliveredMessage

from arauto.errors import SetupError
from arauto.relays.address import Address
from arauto.relays.entry import Entry
from arauto.relays.messages import key_of, read_message, refusal_headers
from arauto.relays.source import BATCH_BYTES, IDLE_S, closing_soon

REQUIRED, OPTIONAL = "queue", ("prefetch", "heartbeat", "cafile", "certfile", "keyfile")

# RabbitMQ bounds what it sends ahead by count alone, so this times a message's size is the relay's memory.
_PREFETCH = 500
_PERSISTENT = 2


class RabbitMq:
    """On aio-pika's lower layer: its own messages fail to build from an odd `expiration`, and are then lost."""

    def __init__(self, connection: AbstractConnection, channel: AbstractChannel, queue: str) -> None:
        self._connection = connection
        self._channel = channel
        self._queue = queue
        self._refused_queue = f"{queue}.refused"
        self._messages: deque[DeliveredMessage] = deque()
        self._arrived = asyncio.Event()
        self._last_tag = 0

    async def start(self, prefetch: int) -> None:
        # Setting aside must be known to work before any message is taken: each failure would hand them all
        # back, and a quorum queue drops a message that comes back too often. No queue has the empty name.
        if not await _exists(self._connection, self._refused_queue):
            await self._channel.queue_declare(self._refused_queue, durable=True)
        await self._channel.basic_publish(b"", routing_key="")
        await self._channel.basic_qos(prefetch_count=prefetch)
        await self._channel.basic_consume(self._queue, self._keep)

    async def take(self) -> list[Entry]:
        if not self._messages:
            self._arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), IDLE_S)
        if self._channel.is_closed or not self._channel.consumers:  # type: ignore[attr-defined]
            raise ConnectionError("the connection was closed, or the queue was deleted")
        entries, size = [], 0
        while self._messages and size < BATCH_BYTES:
            message = self._messages.popleft()
            self._last_tag += 1
            # One acknowledgement covers every earlier tag, so none may have been passed over.
            if message.delivery_tag != self._last_tag:
                raise ConnectionError("a message arrived out of turn")
            entries.append(self._entry(message))
            size += len(message.body)
        return entries

    async def settle(self, entries: Sequence[Entry]) -> None:
        await asyncio.gather(*(self._set_aside(entry) for entry in entries if entry.refusal))
        await self._channel.basic_ack(self._last_tag, multiple=True)

    async def is_empty(self) -> bool:
        declared = await self._channel.queue_declare(self._queue, passive=True)
        return not (declared.message_count or self._messages)

    async def _keep(self, message: DeliveredMessage) -> None:
        self._messages.append(message)
        self._arrived.set()

    def _entry(self, message: DeliveredMessage) -> Entry:
        properties = message.header.properties
        moment = properties.timestamp
        time = moment.replace(tzinfo=moment.tzinfo or UTC).isoformat() if moment else None
        # A queue gives its messages no lasting number. An id may be a counter that starts again.
        id = properties.message_id
        key = key_of("rabbitmq", (self._queue, id, time), message.body) if id else None
        return read_message(message, message.body, properties.headers or {}, key, time)

    async def _set_aside(self, entry: Entry) -> None:
        """Returns on the broker's confirmation."""
        properties = copy(entry.receipt.header.properties)
        # CC would route the copy to other queues as well, and x- headers are the broker's own.
        kept = {
            name: value
            for name, value in (properties.headers or {}).items()
            if name != "CC" and name[:2] != "x-"
        }
        properties.headers = kept | refusal_headers(entry)
        properties.delivery_mode = _PERSISTENT
        # The broker refuses another user's name.
        properties.expiration = properties.user_id = None
        await self._channel.basic_publish(
            entry.receipt.body, routing_key=self._refused_queue, properties=properties, mandatory=True
        )


@asynccontextmanager
async def open_source(address: Address) -> AsyncIterator[RabbitMq]:
    options = dict(address.options)
    queue, prefetch = options.pop("queue"), options.pop("prefetch", str(_PREFETCH))
    if not (prefetch.isdecimal() and 0 < int(prefetch) < 2**16):
        raise SetupError("The source's prefetch option is a number from 1 to 65535.")
    try:
        connection = await aio_pika.connect(address.url._replace(query=urlencode(options)).geturl())
    except exceptions.AuthenticationError, exceptions.ProbableAuthenticationError:
        raise SetupError("RabbitMQ refuses the user name or the password.") from None
    try:
        if not await _exists(connection, queue):
            raise SetupError(f"RabbitMQ has no queue {queue!r}.")
        channel = await connection.channel(on_return_raises=True)
        source = RabbitMq(connection, await channel.get_underlay_channel(), queue)
        await source.start(int(prefetch))
        yield source
    finally:
        await closing_soon(connection.close)


async def _exists(connection: AbstractConnection, queue: str) -> bool:
    """On a channel of its own, since the broker closes one that asks for a missing queue."""
    async with connection.channel() as channel:
        try:
            await channel.declare_queue(queue, passive=True)
        except exceptions.ChannelNotFoundEntity:
            return False
    return True
