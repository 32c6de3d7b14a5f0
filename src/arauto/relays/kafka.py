"""A Kafka topic as a source. Refused messages go to the topic NAME.refused."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from urllib.parse import unquote

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors  # type: ignore[import-untyped]
from aiokafka.admin import AIOKafkaAdminClient, NewTopic  # type: ignore[import-untyped]

from arauto.clock import to_datetime
from arauto.errors import SetupError
from arauto.relays.address import Address
from arauto.relays.entry import Entry
from arauto.relays.messages import key_of, read_message, refusal_headers
from arauto.relays.source import BATCH_BYTES, BATCH_EVENTS, IDLE_S, closing_soon

REQUIRED, OPTIONAL = "topic", ("group", "tls", "cafile", "sasl")

log = logging.getLogger("arauto.relay")

# Far above Kafka's default of 1 MB, so that a message of the largest size still fits with its reason.
_REFUSED_BYTES = 64 * 1024 * 1024
_MOST_STALLS = 20
# The last millisecond that a datetime can hold.
_LAST_INSTANT = 253_402_300_799_999


class Kafka:
    def __init__(self, consumer: Any, topic: str, options: dict[str, Any], stack: AsyncExitStack) -> None:
        self._consumer = consumer
        self._topic = topic
        self._refused_topic = f"{topic}.refused"
        self._options = options
        self._stack = stack
        self._producer: Any = None
        self._stalls = 0
        self._committed: set[TopicPartition] = set()

    async def take(self) -> list[Entry]:
        found = await self._consumer.getmany(timeout_ms=IDLE_S * 1000, max_records=BATCH_EVENTS)
        await self._require_same_topic(found or self._consumer.assignment())
        # The client fetches in a task of its own, and raises nothing if that task is cancelled or stuck.
        self._stalls = 0 if found or await self.is_empty() else self._stalls + 1
        if self._stalls >= _MOST_STALLS:
            raise ConnectionError("messages are waiting, and none arrives")
        return [_entry(record) for records in found.values() for record in records]

    async def settle(self, entries: Sequence[Entry]) -> None:
        if refused := [entry for entry in entries if entry.refusal]:
            await self._set_aside(refused)
        offsets = {
            TopicPartition(e.receipt.topic, e.receipt.partition): e.receipt.offset + 1 for e in entries
        }
        await self._require_same_topic(offsets)
        try:
            await self._consumer.commit(offsets)
        except errors.CommitFailedError, errors.IllegalStateError:
            # Each partition's new owner starts from its last commit, and the keys absorb the repeats.
            log.info("The group was rebalanced; the last batch will be read again.")
        else:
            self._committed.update(offsets)

    async def is_empty(self) -> bool:
        if not (partitions := list(self._consumer.assignment())):
            return True
        ends = await self._consumer.end_offsets(partitions)
        return all([await self._consumer.position(partition) >= end for partition, end in ends.items()])

    async def _require_same_topic(self, partitions: Iterable[TopicPartition]) -> None:
        """The consumer keeps its position in a topic that is deleted and made again, and would pass over the
        new topic's first messages. The broker forgets the group's offsets, and that gives it away."""
        known = self._committed.intersection(partitions)
        if None in await asyncio.gather(*map(self._consumer.committed, known)):
            raise ConnectionError("the topic was deleted and made again")

    async def _set_aside(self, entries: Sequence[Entry]) -> None:
        if self._producer is None:
            await self._create_refused_topic()
            producer = AIOKafkaProducer(acks="all", max_request_size=_REFUSED_BYTES, **self._options)
            self._stack.push_async_callback(closing_soon, producer.stop)
            await producer.start()
            self._producer = producer
        sent = []
        for entry in entries:
            record, added = entry.receipt, refusal_headers(entry)
            headers = [pair for pair in record.headers if pair[0] not in added]
            headers += [(name, value.encode()) for name, value in added.items()]
            sent.append(
                await self._producer.send(
                    self._refused_topic, record.value or b"", record.key, headers=headers
                )
            )
        await asyncio.gather(*sent)

    async def _create_refused_topic(self) -> None:
        async with _admin(self._options) as admin:
            if self._refused_topic not in await admin.list_topics():
                settings = {"retention.ms": "-1", "max.message.bytes": str(_REFUSED_BYTES)}
                [source] = await admin.describe_topics([self._topic])
                replicas = len(source["partitions"][0]["replicas"])
                answer = await admin.create_topics(
                    [NewTopic(self._refused_topic, 1, replicas, None, settings)]
                )
                for _, code, *_ in answer.topic_errors:
                    if code not in (0, errors.TopicAlreadyExistsError.errno):
                        raise errors.for_code(code)(f"cannot create {self._refused_topic}")


@asynccontextmanager
async def open_source(address: Address) -> AsyncIterator[Kafka]:
    topic, options = address.options["topic"], _connection_options(address)
    # Subscribing would create a misspelt topic, on a cluster that allows it.
    async with _admin(options) as admin:
        if topic not in await admin.list_topics():
            raise SetupError(f"Kafka has no topic {topic!r} that this user may read.")
    async with AsyncExitStack() as stack:
        consumer = AIOKafkaConsumer(
            topic,
            group_id=address.options.get("group") or f"arauto.{topic}",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_bytes=BATCH_BYTES,
            max_partition_fetch_bytes=BATCH_BYTES,
            # By default, new partitions and a topic that is made again go unseen for five minutes.
            metadata_max_age_ms=5000,
            # The client logs every try at a broker that is down.
            retry_backoff_ms=500,
            **options,
        )
        # `stop` closes the connections last, and so not at all if it fails on the way.
        stack.push_async_callback(closing_soon, consumer._client.close)
        stack.push_async_callback(closing_soon, consumer.stop)
        await consumer.start()
        yield Kafka(consumer, topic, options, stack)


@asynccontextmanager
async def _admin(options: dict[str, Any]) -> AsyncIterator[Any]:
    admin = AIOKafkaAdminClient(**options)
    try:
        await admin.start()
        yield admin
    finally:
        await closing_soon(admin.close)


def _connection_options(address: Address) -> dict[str, Any]:
    options: dict[str, Any] = {"bootstrap_servers": address.hosts, "client_id": "arauto"}
    protocol = "PLAINTEXT"
    if context := address.tls():
        protocol, options["ssl_context"] = "SSL", context
    if address.url.username:
        protocol = f"SASL_{protocol}"
        options["sasl_mechanism"] = address.options.get("sasl", "PLAIN").upper()
        options["sasl_plain_username"] = unquote(address.url.username)
        options["sasl_plain_password"] = unquote(address.url.password or "")
    return options | {"security_protocol": protocol}


def _entry(record: Any) -> Entry:
    body, stamp = record.value or b"", record.timestamp
    # Offsets start again in a topic that is made again; the timestamp and the body tell the two apart.
    key = key_of("kafka", (record.topic, record.partition, record.offset, stamp), body)
    time = to_datetime(stamp).isoformat() if stamp and 0 < stamp <= _LAST_INSTANT else None
    return read_message(record, body, dict(record.headers), key, time)
