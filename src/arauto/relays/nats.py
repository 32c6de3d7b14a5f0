"""A NATS JetStream stream as a source. Refused messages go to the stream NAME_refused."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from urllib.parse import unquote

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, ConsumerInfo
from nats.js.errors import NotFoundError

from arauto.errors import SetupError
from arauto.relays.address import Address
from arauto.relays.entry import Entry
from arauto.relays.messages import key_of, read_message, refusal_headers
from arauto.relays.source import BATCH_BYTES, BATCH_EVENTS, IDLE_S, PATIENCE_S, closing_soon

REQUIRED, OPTIONAL = "stream", ("consumer", "subject", "tls", "cafile", "creds")

# What a header takes beside its name and value, with room for the line that opens them.
_HEADER_BYTES = 16


class Nats:
    """Writes its own pull requests. The client's `fetch` has no bound in bytes, and the server cuts off a
    client that has 64 MB waiting, so it could be asked for only a few dozen messages at a time."""

    def __init__(self, client: Client, stream: str, consumer: str) -> None:
        self._client = client
        self._stream = stream
        self._consumer = consumer
        self._inbox = client.new_inbox()
        self._messages: list[Msg] = []
        self._wanted = 0
        self._answered = asyncio.Event()

    async def start(self) -> None:
        await self._client.subscribe(self._inbox, cb=self._keep)

    async def take(self) -> list[Entry]:
        # A request for many waits until it has them all, so the first message is asked for alone.
        if not self._messages:
            await self._pull(1, expires=int(IDLE_S * 1e9))
        if not self._messages:
            # A request to a consumer that was deleted gets no answer. This raises.
            await self._info()
        elif more := min(BATCH_EVENTS - 1, self._messages[-1].metadata.num_pending):
            await self._pull(more, no_wait=True, max_bytes=BATCH_BYTES)
        messages, self._messages = self._messages, []
        return [_entry(message) for message in messages]

    async def settle(self, entries: Sequence[Entry]) -> None:
        if refused := [entry for entry in entries if entry.refusal]:
            await self._set_aside(refused)
        for entry in entries[:-1]:
            await entry.receipt.ack()
        await entries[-1].receipt.ack_sync(PATIENCE_S)

    async def is_empty(self) -> bool:
        consumer = await self._info()
        return not (consumer.num_pending or consumer.num_ack_pending)

    async def _info(self) -> ConsumerInfo:
        info: ConsumerInfo = await self._client.jetstream().consumer_info(self._stream, self._consumer)
        return info

    async def _pull(self, count: int, **limits: int) -> None:
        self._wanted = len(self._messages) + count
        self._answered.clear()
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{self._consumer}"
        await self._client.publish(subject, json.dumps({"batch": count, **limits}).encode(), self._inbox)
        # A message that comes after this is kept for the next batch.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), 2 * IDLE_S)

    async def _keep(self, message: Msg) -> None:
        """The server ends a request that it did not fill with a status, which has no subject to reply to."""
        if message.reply:
            self._messages.append(message)
        if not message.reply or len(self._messages) >= self._wanted:
            self._answered.set()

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
        source = Nats(client, stream, name)
        await source.start()
        yield source
    finally:
        await closing_soon(client.close)


async def _connect(client: Client, address: Address) -> None:
    causes: set[str] = set()

    async def note(error: Exception) -> None:
        causes.add(str(error) or type(error).__name__)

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
    except errors.NoServersError as error:
        raise ConnectionError("; ".join(sorted(causes)) or str(error)) from None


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
