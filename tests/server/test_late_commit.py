"""A commit whose connection is lost, and which PostgreSQL finishes only after the writer has moved on."""

import asyncio

import pytest

from arauto.errors import Unavailable
from arauto.ledger import routine
from arauto.store import tallies
from tests.support.marks import both_databases, on_postgres
from tests.support.waiting import until


@on_postgres
@pytest.mark.parametrize("leased", [False, True])
async def test_its_deliveries_are_sent(arauto, receiver, monkeypatch, leased):
    await arauto.endpoint(receiver.url())
    if leased:
        await arauto.publish()
        await arauto.drain()
    database, write = arauto.node.database, arauto.node.database.write
    written, may_commit, late = asyncio.Event(), asyncio.Event(), []

    async def lose_the_answer(work, hot=False):
        batch = getattr(work, "keywords", {}).get("batch")
        if late or not (batch and batch.admitted):
            return await write(work, hot=hot)

        async def slowly(tx):
            await tx.script("SET LOCAL idle_in_transaction_session_timeout = 0")
            await work(tx)
            written.set()
            await may_commit.wait()

        late.append(asyncio.create_task(write(slowly, hot=hot)))
        await written.wait()
        raise Unavailable("The connection was reset.")

    async def writer_is_done_or_blocked():
        sql = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        done = arauto.node.writer.idle and arauto.node.scheduler.quiet
        return done or await database.read(lambda tx: tx.all(sql))

    monkeypatch.setattr(routine, "_is_routine", lambda *_: False)
    monkeypatch.setattr(database, "write", lose_the_answer)
    event = arauto.sample() | {"idempotency_key": "once"}
    await arauto.call("POST", "acme/events", event, expect=503)
    await until(writer_is_done_or_blocked)
    may_commit.set()
    await late[0]
    assert (await arauto.call("POST", "acme/events", event, expect=202))["duplicate"]
    await arauto.drain()
    assert await arauto.states() == ["delivered"] * (1 + leased)


@both_databases
@pytest.mark.parametrize("landed", [False, True])
async def test_an_attempt_in_a_commit_in_doubt_is_counted_once(arauto, receiver, monkeypatch, landed):
    await arauto.endpoint(receiver.url())
    await arauto.publish()
    await arauto.drain()
    await arauto.advance("1s")
    database, write_if, lost = arauto.node.database, arauto.node.database.write_if, []

    async def lose_the_answer(condition, count, *statements):
        if lost or not dict(statements)[tallies.ADD]:
            return await write_if(condition, count, *statements)
        lost.append(landed and await write_if(condition, count, *statements) is not None)
        raise Unavailable("The connection was reset.")

    monkeypatch.setattr(database, "write_if", lose_the_answer)
    await arauto.publish()
    await arauto.drain()
    assert lost == [landed]
    assert sum(await database.read(lambda tx: tx.column("SELECT successes FROM tallies"))) == 2
