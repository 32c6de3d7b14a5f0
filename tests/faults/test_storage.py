"""A full disk, a stalled database, and a restart with a backlog."""

import asyncio
import os
import random
import resource
import signal
from collections import Counter
from contextlib import asynccontextmanager, closing
from pathlib import Path

import apsw
import asyncpg
import pytest

from arauto.clock import Clock
from arauto.errors import Unavailable
from arauto.store import database as stores
from arauto.store import postgres, sqlite
from tests.faults.looking import all_delivered
from tests.support.marks import both_databases, on_postgres
from tests.support.waiting import until


async def try_publishing(arauto, n=0):
    """Its data cannot be compressed, so PostgreSQL keeps it in the table's TOAST file."""
    event = {"type": "a", "data": {"noise": random.Random(n).randbytes(20_000).hex()}}
    response = await arauto.http.post("/v1/tenants/acme/events", json=event)
    if response.status_code == 202:
        return response.json()["id"]
    assert (response.status_code, response.headers.get("retry-after")) == (503, "1"), response.text
    return None


async def recovers(arauto, receiver, accepted):
    accepted.append(await until(lambda: try_publishing(arauto)))
    await all_delivered(arauto, len(accepted))
    assert {request.headers["webhook-id"] for request in receiver.requests} == set(accepted)


async def test_a_full_disk_under_sqlite(start_process, receiver, database):
    arauto = await start_process()
    await arauto.endpoint(receiver.url())
    released, pid = receiver.hold(), arauto.process.pid
    room = Path(f"{database}-wal").stat().st_size + 500_000
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, limits[1]))
    accepted = []
    while id := await try_publishing(arauto, len(accepted)):
        accepted.append(id)
        assert len(accepted) < 20
    released.set()
    assert accepted and not await try_publishing(arauto)
    assert len(await arauto.deliveries()) == len(accepted)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    await recovers(arauto, receiver, accepted)


@on_postgres
async def test_a_full_disk_under_postgres(start_server, receiver, database, cluster, caplog):
    arauto = await start_server(clock=Clock())
    await arauto.endpoint(receiver.url())
    released = receiver.hold()
    accepted = await arauto.publish_many(10)
    toast = cluster.query(
        "SELECT pg_relation_filepath(reltoastrelid) FROM pg_class WHERE relname = 'events'", database
    )
    file = cluster.folder / "data" / toast
    assert file.stat().st_size == 0

    def reopen_files():
        cluster.query(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()",
            database,
        )

    # Each write to /dev/full fails with ENOSPC, and using it takes no right to mount anything.
    spare = file.rename(cluster.folder / "spare")
    file.symlink_to("/dev/full")
    try:
        await asyncio.to_thread(reopen_files)
        released.set()
        for n in range(4):
            assert not await try_publishing(arauto, n)
        assert "No space left on device" in caplog.text
    finally:
        spare.replace(file)
    await asyncio.to_thread(reopen_files)
    await recovers(arauto, receiver, accepted)


@asynccontextmanager
async def locked(database):
    if "://" in database:
        other = await asyncpg.connect(database)
        await other.execute("BEGIN; LOCK tenants IN EXCLUSIVE MODE")
        try:
            yield
        finally:
            await other.close()
    else:
        with closing(apsw.Connection(database)) as other:
            other.set_busy_timeout(30_000)
            other.execute("BEGIN IMMEDIATE")
            yield


@both_databases
async def test_a_stalled_database_gets_503_and_few_wait_for_it(start_server, receiver, database, monkeypatch):
    monkeypatch.setattr(stores, "MOST_WAITING", 16)
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 1)
    monkeypatch.setitem(postgres._SETTINGS, "lock_timeout", "500")
    arauto = await start_server(clock=Clock())
    await arauto.endpoint(receiver.url())
    accepted = [await arauto.publish()]
    async with locked(database):
        assert await asyncio.gather(*(try_publishing(arauto, n) for n in range(10))) == [None] * 10
        changes = await asyncio.gather(
            *(arauto.http.put("/v1/tenants/acme", json={"name": "A"}) for _ in range(60))
        )
        assert {(change.status_code, change.headers["retry-after"]) for change in changes} == {(503, "1")}
        assert any("16 requests are waiting" in change.text for change in changes)
    await recovers(arauto, receiver, accepted)


@on_postgres
async def test_a_connection_that_falls_silent_or_read_only_is_replaced(database, monkeypatch):
    monkeypatch.setattr(postgres, "_STATEMENT_SECONDS", 2)
    store = postgres.Postgres(database)
    await store.connect()

    async def backend(tx):
        await tx.script("CREATE TABLE IF NOT EXISTS written (n int)")
        return await tx.value("SELECT pg_backend_pid()")

    try:
        os.kill(frozen := await store.write(backend), signal.SIGSTOP)
        try:
            with pytest.raises(Unavailable):
                await asyncio.wait_for(store.write(backend), 60)
            assert await store.write(backend) != frozen
        finally:
            os.kill(frozen, signal.SIGCONT)
        await store.write(lambda tx: tx.script("SET default_transaction_read_only = on"))
        with pytest.raises(Unavailable, match="read-only"):
            await store.write(backend)
        await store.write(backend)
    finally:
        await store.close()


@both_databases
async def test_two_workers_that_start_on_a_backlog_send_each_delivery_once(start_server, receiver):
    api = await start_server(role="api")
    for n in range(6):
        await api.endpoint(receiver.url(f"/hook?{n}"), max_concurrency=3)
    await api.publish_many(60)

    async def slowly(_):
        await asyncio.sleep(0.02)
        return 200

    receiver.answer(slowly)
    first = await start_server(role="worker")
    await receiver.wait(20)
    await first.stop()
    assert len(receiver.requests) < 360
    await asyncio.gather(start_server(role="worker"), start_server(role="worker"))
    await all_delivered(api, 360)
    sent = Counter((request.target, request.headers["webhook-id"]) for request in receiver.requests)
    assert (len(sent), set(sent.values())) == (360, {1})
    assert receiver.most_in_flight["/hook"] <= 6 * 3
