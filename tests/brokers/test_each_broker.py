import asyncio
import json
import signal

import pytest
from aiokafka import AIOKafkaProducer
from aiormq import spec
from nats.js.api import ConsumerConfig

from arauto.errors import SetupError
from tests.brokers.messages import messages
from tests.support.api import instant
from tests.support.relays import Gate, feed, numbers, relay_once, relay_process, relaying
from tests.support.waiting import until

kafka, rabbitmq, nats = (pytest.mark.parametrize("kind", [kind]) for kind in ("kafka", "rabbitmq", "nats"))


@kafka
async def test_an_aborted_transaction_sends_nothing(broker, name, server):
    async with AIOKafkaProducer(bootstrap_servers=broker.hosts, transactional_id=name) as producer:
        for body, end in zip(
            messages(1, 2), (producer.abort_transaction, producer.commit_transaction), strict=True
        ):
            await producer.begin_transaction()
            await producer.send_and_wait(name, body)
            await end()
    async with relaying(broker.source(name), server):
        assert await numbers(server, 1, 60) == [2]
    await relay_once(broker.source(name), server)
    assert await numbers(server) == [2]


@kafka
async def test_a_rebalance_with_a_batch_in_hand(broker, name, server):
    await broker.create(topic := f"{name}-wide", partitions=2)
    for partition in 0, 1:
        await broker.send(topic, messages(*range(partition, 10, 2)), partition=partition)
    async with Gate(server) as gate, relaying(broker.source(topic), gate) as first:
        gate.open.clear()
        await numbers(server, 1, 60)
        async with relaying(broker.source(topic), server) as second:
            await until(lambda: second.published, 60)
            gate.open.set()
            await until(lambda: first.published)
            for partition in 0, 1:
                await broker.send(topic, messages(10 + partition), partition=partition)
            assert sorted(await numbers(server, 12, 60)) == list(range(12))


@kafka
async def test_a_topic_made_again_unseen_is_read_from_its_start(broker, name, server):
    async def committed():
        async with broker.connect() as admin:
            offsets = await admin.list_consumer_group_offsets(f"arauto.{name}")
        return [each.offset for each in offsets.values()] == [2]

    await broker.send(name, messages(1, 2))
    with relay_process(broker.source(name), server) as process:
        await numbers(server, 2, 60)
        await until(committed)
        process.send_signal(signal.SIGSTOP)
        await broker.delete(name)
        await broker.create(name)
        await broker.send(name, messages(3, 4, 5))
        process.send_signal(signal.SIGCONT)
        assert sorted(await numbers(server, 5, 60)) == [1, 2, 3, 4, 5]


@kafka
async def test_a_client_that_stops_fetching_is_replaced(broker, name, server, monkeypatch, caplog):
    monkeypatch.setattr("arauto.relays.kafka._MOST_STALLS", 3)
    async with relaying(broker.source(name), server) as relay:
        await broker.send(name, messages(1))
        await until(lambda: relay.published, 60)
        [fetching] = [
            task for task in asyncio.all_tasks() if task.get_coro().__name__ == "_fetch_requests_routine"
        ]
        fetching.cancel()
        for n in 2, 3:
            await broker.send(name, messages(n))
        assert await numbers(server, 3, 90) == [1, 2, 3]
    assert "none arrives" in caplog.text


@kafka
async def test_a_retried_message_keeps_its_first_time(broker, name, server):
    await broker.send(
        name,
        messages(1, tenant="late"),
        timestamp_ms=(stamp := server.clock.now() // 1000 * 1000 - 3_600_000),
    )
    await relay_once(broker.source(name), server)
    await server.tenant(id="late")
    await relay_once(broker.source(name, refused=True), server)
    assert instant((await feed(server, "late"))[0]["occurred_at"]) == stamp


@rabbitmq
async def test_a_message_needs_an_identity(broker, name, server):
    class Anonymous(spec.Basic.Properties):
        """aiormq gives an id to any message that has none, as most other clients do not."""

        def marshal(self):
            return spec.Basic.Properties(expiration="600000", user_id="app").marshal()

    async with broker.connect() as channel:
        lower = await channel.get_underlay_channel()
        for body in *messages(1), *messages(2, idempotency_key="2"):
            await lower.basic_publish(body, routing_key=name, properties=Anonymous())
    assert await relay_once(broker.source(name), server) == (1, 1)
    [(body, reason)] = await broker.refused(name)
    assert json.loads(body)["data"] == {"n": 1} and "message_id" in reason


@rabbitmq
async def test_quorum_queues_and_an_id_that_is_used_again(broker, name, server):
    for queue in f"{name}-q", f"{name}-q.refused":
        await broker.create(queue, "quorum")
    for body in *messages(1, 1, 2), b"bad":
        await broker.send(f"{name}-q", [body], message_id="1")
    assert await relay_once(broker.source(f"{name}-q"), server) == (3, 1)
    assert await numbers(server) == [1, 2]


@nats
async def test_a_subject_chooses_messages(broker, name, server):
    await broker.send(name, messages(1), "other")
    await broker.send(name, messages(2))
    assert await relay_once(f"{broker.source(name)}&subject={name}.events", server) == (1, 0)
    assert await numbers(server) == [2]
    with pytest.raises(SetupError, match="another subject"):
        await relay_once(f"{broker.source(name)}&subject={name}.other", server)


@nats
async def test_a_consumer_that_could_lose_messages_is_refused(broker, name, server):
    for consumer, rule in {"few": {"max_deliver": 3}, "careless": {"ack_policy": "all"}}.items():
        async with broker.connect() as jetstream:
            await jetstream.add_consumer(name, ConsumerConfig(durable_name=consumer, **rule))
        with pytest.raises(SetupError, match="could lose"):
            await relay_once(f"{broker.source(name)}&consumer={consumer}", server)
