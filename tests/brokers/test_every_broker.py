import asyncio
import re
import signal

import pytest

from arauto.errors import ArautoError, SetupError
from tests.brokers.brokers import BROKERS, IN_URL
from tests.brokers.messages import messages
from tests.support.relays import Gate, numbers, relay_once, relay_process, relaying
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("kind", BROKERS)


async def test_messages_become_events_in_order_with_their_bytes(broker, name, server, receiver):
    await server.endpoint(receiver.url(), event_types=["exact"])
    data = '{"n":-1,"z":1.10,"a":7615917337495251231999,"t":"ação"}'.encode()
    await broker.send(name, [b'\xef\xbb\xbf{"tenant":"acme",\r\n"type":"exact","data":%b}\r\n' % data])
    await broker.send(name, messages(*range(1500), 7, 7))
    assert await relay_once(broker.source(name), server) == (1503, 0)
    assert await numbers(server) == [-1, *range(1500), 7, 7]
    await server.advance("10m")
    assert data in (await receiver.wait())[0].body
    assert await relay_once(broker.source(name), server) == (0, 0)


async def test_large_messages_keep_their_order_across_batches(broker, name, server):
    await broker.send(
        name, [body.replace(b"}}", b',"x":"%b"}}' % (b"x" * 900_000)) for body in messages(*range(12))]
    )
    assert await relay_once(broker.source(name), server) == (12, 0)
    assert await numbers(server) == list(range(12))


async def test_a_message_sent_twice_under_its_own_key_makes_one_event(broker, name, server):
    for _ in range(2):
        await broker.send(name, messages(1, idempotency_key="order-1"))
    assert await relay_once(broker.source(name), server) == (2, 0)
    assert await numbers(server) == [1]


async def test_bad_messages_are_set_aside_with_their_reasons_and_can_be_retried(broker, name, server):
    bad = {
        b"not json": "not valid JSON",
        b"": "empty",
        b"[1]": "not a JSON object",
        b'{"tenant":"acme","type":"t","data":{"n":"\xff"}}': "UTF-8",
        b'{"tenant":"acme","data":{}}': "type",
        messages(5, tenant="late")[0]: "late",
    }
    await broker.send(name, [*messages(1), *bad, *messages(2)])
    assert await relay_once(broker.source(name), server) == (2, len(bad))
    assert await numbers(server) == [1, 2]
    assert await relay_once(broker.source(name), server) == (0, 0)
    kept = await broker.refused(name)
    assert [body for body, _ in kept] == list(bad)
    assert all(cause in reason for (_, reason), cause in zip(kept, bad.values(), strict=True)), kept

    await server.tenant(id="late")
    assert await relay_once(broker.source(name, refused=True), server) == (1, len(bad) - 1)
    assert [event["data"] for event in (await server.call("GET", "late/events"))["data"]] == [{"n": 5}]


async def test_a_bad_message_of_the_largest_size_is_kept_whole(broker, name, server):
    await broker.send(name, [body := b"x" * broker.largest, *messages(1)])
    assert await relay_once(broker.source(name), server) == (1, 1)
    kept = await broker.refused(name)
    assert kept[-1][0] == body and "not valid JSON" in kept[0][1]


async def test_a_relay_killed_before_it_acknowledges_makes_no_second_event(broker, name, server):
    await broker.hurry(name)
    await broker.send(name, messages(*range(5)))
    async with Gate(server) as gate:
        gate.open.clear()
        with relay_process(broker.source(name), gate) as process:
            await numbers(server, 1, 60)
            process.send_signal(signal.SIGKILL)
    async with relaying(broker.source(name), server) as relay:
        await until(lambda: relay.published >= 5, 90)
    assert sorted(await numbers(server)) == list(range(5))


async def test_nothing_is_acknowledged_or_set_aside_while_the_server_takes_nothing(broker, name, server):
    await broker.hurry(name)
    async with Gate(server) as gate, relaying(broker.source(name), gate) as relay:
        await broker.send(name, messages(0))
        await until(lambda: relay.published == 1, 60)
        gate.answer = 503, b""
        await broker.send(name, messages(1, 2))
        await until(lambda: gate.answered >= 3)
    with pytest.raises(SetupError, match="API key"):
        await relay_once(broker.source(name), server, "wrong")
    assert await relay_once(broker.source(name), server) == (2, 0)
    assert sorted(await numbers(server)) == [0, 1, 2]


async def test_a_name_that_is_made_again_under_a_running_relay_loses_nothing(broker, name, server):
    async with relaying(broker.source(name), server) as relay:
        await broker.send(name, messages(1, 2))
        await until(lambda: relay.published == 2, 60)
        await broker.delete(name)
        await broker.create(name)
        await broker.send(name, messages(1, 2, 3, 4))
        assert await numbers(server, 6, 90) == [1, 2, 1, 2, 3, 4]


async def test_two_sources_feed_one_tenant(broker, name, server):
    await broker.create(f"{name}-b")
    for each in name, f"{name}-b":
        await broker.send(each, messages(1))
        await relay_once(broker.source(each), server)
    assert await numbers(server) == [1, 1]


async def test_a_restart_of_the_broker_with_a_batch_in_hand(broker, name, server):
    await broker.hurry(name)
    async with Gate(server) as gate, relaying(broker.source(name), gate):
        gate.open.clear()
        await broker.send(name, messages(1, 2, 3))
        await numbers(server, 1, 60)
        await broker.restart()
        gate.open.set()
        await broker.send(name, messages(4, 5))
        await numbers(server, 5, 120)
    await relay_once(broker.source(name), server)
    assert sorted(await numbers(server)) == [1, 2, 3, 4, 5]


async def test_a_restart_of_the_broker_while_idle(broker, name, server):
    async with relaying(broker.source(name), server) as relay:
        await broker.send(name, messages(1))
        await until(lambda: relay.published, 60)
        await broker.restart()
        await broker.send(name, messages(2))
        assert await numbers(server, 2, 120) == [1, 2]


async def test_two_relays_share_a_source(broker, name, server):
    await broker.send(name, messages(*range(2500)))
    await asyncio.gather(*(relay_once(broker.source(name), server) for _ in range(2)))
    await relay_once(broker.source(name), server)
    assert sorted(await numbers(server)) == list(range(2500))


async def test_tls_and_a_password(broker, name, server, caplog):
    await broker.send(name, [*messages(1), b"bad"])
    with pytest.raises(ArautoError) as raised:
        await relay_once(broker.secure_source(name, "hunter2"), server)
    told = f"{raised.value} {caplog.text}"
    assert re.search("password|Authorization", told) and "hunter2" not in told
    untrusting = broker.secure_source(name, IN_URL).partition("&cafile")[0]
    with pytest.raises(ArautoError):
        await relay_once(untrusting if "amqps" in untrusting else f"{untrusting}&tls=true", server)
    assert await relay_once(broker.secure_source(name, IN_URL), server) == (1, 1)


async def test_a_misspelt_name_is_an_error(broker, server):
    with pytest.raises(SetupError, match=r"has no .* 'evnets'"):
        await relay_once(broker.source("evnets"), server)
