"""A NATS JetStream stream as a source. Refused messages go to the stream NAME_refused."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from urllib.parse import unquote

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig
from nats.js.errors import NotFoundError

from arauto.errors import SetupError
from arauto.relays.address import Address
from arauto.relays.entry import Entry, key_of, read_message, refusal_headers
from arauto.relays.source import BATCH_BYTES, BATCH_EVENTS, IDLE_S, PATIENCE_S, closing_soon

REQUIRED, OPTIONAL = "stream", ("consumer", "subject", "tls", "cafile", "creds")

log = logging.getLogger("arauto.relay")

# The server cuts off a client that has 64 MB waiting to be written to it.
_FETCH_BYTES = 48 * 1024 * 1024
# A fetch waits this long for messages that another relay took first.
_FETCH_S = 0.25
# What a header takes beside its name and value, with room for the line that opens them.
_HEADER_BYTES = 16


class Nats:
    def __init__(self, client: Client, subscription: JetStreamContext.PullSubscription, stream: str) -> None:
        self._client = client
        self._subscription = subscription
        self._stream = stream

    async def take(self) -> list[Entry]:
        # A fetch of many waits until it has them all, so the first message is asked for alone.
        messages = await self._fetch(1, IDLE_S)
        if not messages:
            # A fetch from a consumer that was deleted only times out. This raises.
            await self._subscription.consumer_info()
            return []
        size, most = len(messages[0].data), max(1, _FETCH_BYTES // self._client.max_payload)
        while size < BATCH_BYTES:
            count = min(most, BATCH_EVENTS - len(messages), messages[-1].metadata.num_pending)
            if not (count > 0 and (more := await self._fetch(count, _FETCH_S))):
                break
            messages += more
            size += sum(len(message.data) for message in more)
        return [_entry(message) for message in messages]

    async def settle(self, entries: Sequence[Entry]) -> None:
        if refused := [entry for entry in entries if entry.refusal]:
            await self._set_aside(refused)
        for entry in entries[:-1]:
            await entry.receipt.ack()
        await entries[-1].receipt.ack_sync(PATIENCE_S)

    async def is_empty(self) -> bool:
        consumer = await self._subscription.consumer_info()
        return not (consumer.num_pending or consumer.num_ack_pending)

    async def _fetch(self, count: int, seconds: float) -> list[Msg]:
        try:
            return await self._subscription.fetch(count, seconds)
        except TimeoutError:
            return []

    async def _set_aside(self, entries: Sequence[Entry]) -> None:
        jetstream = self._client.jetstream(timeout=PATIENCE_S)
        stream, subject = f"{self._stream}_refused", f"arauto_refused.{self._stream}"
        try:
            await jetstream.stream_info(stream)
        except NotFoundError:
            replicas = (await jetstream.stream_info(self._stream)).config.num_replicas
            await jetstream.add_stream(name=stream, subjects=[subject], num_replicas=replicas)
        for entry in entries:
            body, own = entry.receipt.data, entry.receipt.headers or {}
            # Nats- headers are orders to the server, such as to drop a repeated id.
            headers = {name: value for name, value in own.items() if not name.lower().startswith("nats-")}
            headers |= refusal_headers(entry)
            size = sum(len(f"{name}{value}".encode()) + _HEADER_BYTES for name, value in headers.items())
            if len(body) + size <= self._client.max_payload:
                await jetstream.publish(subject, body, headers=headers)
            else:
                # Headers count toward the server's limit, so the reason goes in the message before.
                await jetstream.publish(subject, b"", headers=refusal_headers(entry))
                await jetstream.publish(subject, body)


@asynccontextmanager
async def open_source(address: Address) -> AsyncIterator[Nats]:
    options, client = address.options, Client()
    stream, name = options["stream"], options.get("consumer") or "arauto"
    try:
        await _connect(client, address)
        jetstream = client.jetstream()
        await _prepare_consumer(jetstream, stream, name, options.get("subject"))
        yield Nats(client, await jetstream.pull_subscribe_bind(name, stream), stream)
    finally:
        await closing_soon(client.close)


async def _connect(client: Client, address: Address) -> None:
    async def note(error: Exception) -> None:
        log.debug("NATS: %r", error)

    user, password = (part and unquote(part) for part in (address.url.username, address.url.password))
    try:
        await client.connect(
            [f"nats://{host}" if ":" in host else f"nats://{host}:4222" for host in address.hosts],
            name="arauto",
            user=user if password else None,
            password=password,
            token=None if password else user,
            user_credentials=address.options.get("creds"),
            tls=address.tls(),
            # The client goes round the servers and gives up; the relay then waits and starts again.
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            error_cb=note,
        )
    except errors.NoServersError:
        raise ConnectionError(f"no server takes the connection ({client.last_error!r})") from None


async def _prepare_consumer(jetstream: JetStreamContext, stream: str, name: str, subject: str | None) -> None:
    try:
        await jetstream.stream_info(stream)
    except NotFoundError:
        raise SetupError(f"NATS has no stream {stream!r}.") from None
    try:
        config = (await jetstream.consumer_info(stream, name)).config
    except NotFoundError:
        config = ConsumerConfig(
            durable_name=name,
            ack_policy=AckPolicy.EXPLICIT,
            filter_subject=subject,
            max_ack_pending=20 * BATCH_EVENTS,
        )
        await jetstream.add_consumer(stream, config)
    if config.deliver_subject or config.ack_policy != AckPolicy.EXPLICIT or (config.max_deliver or 0) > 0:
        raise SetupError(
            f"The consumer {name!r} could lose messages. "
            "It must be a pull consumer with explicit acknowledgements and no max_deliver."
        )
    if subject and config.filter_subject != subject:
        raise SetupError(
            f"The consumer {name!r} exists with another subject. Name a new one with &consumer=NAME."
        )


def _entry(message: Msg) -> Entry:
    about = message.metadata
    time = about.timestamp.isoformat()
    # Sequence numbers start again in a stream that is made again; the server's timestamp does not.
    key = key_of("nats", (about.stream, about.sequence.stream, time), message.data)
    return read_message(message, message.data, message.headers or {}, key, time)
