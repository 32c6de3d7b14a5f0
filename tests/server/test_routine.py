"""The commit that is one statement, against what other nodes do meanwhile."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import asyncpg
import pytest

from arauto.ledger import writer
from tests.support.marks import both_databases, on_postgres
from tests.support.waiting import until

WAITING = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


def watch(arauto, monkeypatch):
    """Whether each one-statement commit of new events stored them."""
    database, write_if, stored = arauto.node.database, arauto.node.database.write_if, []

    async def watched(condition, count, *statements):
        numbers = await write_if(condition, count, *statements)
        stored.extend([numbers is not None] if count else [])
        return numbers

    monkeypatch.setattr(database, "write_if", watched)
    return stored


@both_databases
async def test_it_numbers_events_and_deliveries_as_the_longer_one_does(arauto, receiver, monkeypatch):
    await arauto.tenant("codewo")
    for path in ("/a", "/b"):
        await arauto.endpoint(receiver.url(path))
    stored, ids = watch(arauto, monkeypatch), []
    for count in (1, 3, 1):
        ids += await arauto.publish_many(count)
        await arauto.drain()
    assert stored == [True, True]
    assert [event["id"] for event in (await arauto.call("GET", "acme/events"))["data"]] == ids
    deliveries = (await arauto.deliveries())[::-1]
    assert [(each["id"], each["event_id"], each["state"], each["attempt_count"]) for each in deliveries] == [
        (str(number), id, "delivered", 1) for number, id in enumerate(sorted(ids * 2, key=ids.index), 1)
    ]


@both_databases
async def test_two_nodes_that_take_turns_never_draw_one_number_twice(start_server, receiver):
    nodes = [await start_server(role="api"), await start_server(role="api")]
    await nodes[0].endpoint(receiver.url())
    ids = [await nodes[turn].publish() for turn in (0, 0, 1, 0, 1, 1, 0)]
    deliveries = (await nodes[0].deliveries())[::-1]
    assert [(each["id"], each["event_id"]) for each in deliveries] == [
        (str(n), id) for n, id in enumerate(ids, 1)
    ]


@on_postgres
@pytest.mark.parametrize("name", ["idempotency_key", "id"])
async def test_two_nodes_that_wait_for_one_lock_store_a_repeat_once(start_server, database, cluster, name):
    nodes = [await start_server(role="api"), await start_server(role="api")]
    await nodes[0].tenant()
    for node in nodes:
        await node.publish()
    event = nodes[0].sample() | {name: "msg_01MBKSRW3D69058MCWZFBRCQ1W"}
    other = await asyncpg.connect(database)
    try:
        await other.execute("BEGIN; SELECT FROM tenants FOR UPDATE")
        answers = asyncio.gather(*(node.call("POST", "acme/events", event, expect=202) for node in nodes))
        await until(lambda: cluster.query(WAITING, database) == "2")
    finally:
        await other.close()
    assert sorted(answer["duplicate"] for answer in await answers) == [False, True]
    assert len((await nodes[0].call("GET", "acme/events"))["data"]) == 3


@asynccontextmanager
async def losing(database, mark):
    """A way to the database that cuts off the client who first sends `mark`, and delivers those bytes later."""
    address, tasks, may_arrive, arrived = urlsplit(database), set(), asyncio.Event(), asyncio.Event()
    marks = [mark]

    async def serve(client_reader, client):
        tasks.add(asyncio.current_task())
        server_reader, server = await asyncio.open_connection(address.hostname, address.port)

        async def answer():
            with suppress(OSError):
                while data := await server_reader.read(65536):
                    if client.is_closing():
                        break
                    client.write(data)
            client.close()

        answering = asyncio.create_task(answer())
        try:
            with suppress(OSError, asyncio.CancelledError):
                while data := await client_reader.read(65536):
                    if marks and marks[0] in data:
                        marks.clear()
                        client.transport.abort()
                        await may_arrive.wait()
                        server.write(data)
                        await answering
                        arrived.set()
                        return
                    server.write(data)
        finally:
            answering.cancel()
            server.close()
            client.close()

    async def let_arrive():
        may_arrive.set()
        await arrived.wait()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        try:
            yield f"{database.replace(f':{address.port}/', f':{port}/')}?sslmode=disable", let_arrive
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


@on_postgres
@pytest.mark.parametrize("where", ["in the network", "behind a lock"])
async def test_one_that_is_held_up_leaves_nothing_stuck(start_server, receiver, database, cluster, where):
    async with losing(database, b"held up") as (url, let_arrive):
        arauto = await start_server(database=url)
        await arauto.endpoint(receiver.url())
        await arauto.publish()
        await arauto.drain()
        event = {"type": "order.created", "data": {"text": "held up"}, "idempotency_key": "once"}
        other = await asyncpg.connect(database)
        try:
            await other.execute("BEGIN; SELECT FROM tenants FOR UPDATE")
            if where == "behind a lock":
                arrival = asyncio.create_task(let_arrive())
            await arauto.call("POST", "acme/events", event, expect=503)
            if where == "behind a lock":
                await until(lambda: cluster.query(WAITING, database) == "1")
            await arauto.drain()
        finally:
            await other.close()
        await (arrival if where == "behind a lock" else let_arrive())
        await arauto.call("POST", "acme/events", event, expect=202)
        await arauto.drain()
        assert await arauto.states() == ["delivered"] * 2
        await arauto.stop()


@pytest.mark.parametrize(("gathering_s", "recorded"), [(60, 0), (0, 1)])
async def test_a_success_joins_the_commit_of_a_publish_only_once_it_has_waited(
    arauto, receiver, monkeypatch, gathering_s, recorded
):
    monkeypatch.setattr(writer, "_SUCCESS_WAITS_SECONDS", 60)
    monkeypatch.setattr(writer, "_SUCCESS_GATHERS_SECONDS", gathering_s)
    await arauto.endpoint(receiver.url())
    await arauto.tenant("standard", "other")
    await arauto.publish("other")
    commits = []
    # The poll would commit the success by itself, for the sake of the hourly counts.
    monkeypatch.setattr(arauto.node.writer.tally, "due", lambda: False)
    await arauto.publish()
    await until(lambda: arauto.node.writer._results)
    arauto.node.writer.on_commit.append(
        lambda batch: commits.append((len(batch.admitted), len(batch.results)))
    )
    await arauto.publish("other")
    await arauto.drain()
    assert commits == [(1, recorded)] + [(0, 1)] * (1 - recorded)
