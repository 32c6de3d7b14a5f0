"""Freeing the endpoints of a lease that has ended."""

import asyncio

import asyncpg

from arauto.store import nodes
from arauto.store.opening import open_database
from tests.support.marks import both_databases, on_postgres
from tests.support.waiting import until

# Reading `nodes` waits for a lock, which stops a statement after it has taken its snapshot.
GATE = """
    ALTER TABLE nodes RENAME TO leases;
    CREATE VIEW nodes AS SELECT * FROM leases WHERE pg_advisory_xact_lock_shared(1) IS NOT NULL;
    INSERT INTO leases VALUES (2, true, 0, 0);
    INSERT INTO schedules (endpoint, tenant, lease) VALUES (1, 1, 1), (2, 1, 1), (3, 1, 1), (4, 1, 2);
    SELECT pg_advisory_lock(1);
"""
WAITING = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"


@both_databases
async def test_only_those_of_an_ended_lease_are_made_due(database):
    async def work(tx):
        ended, live = await nodes.join(tx, True), await nodes.join(tx, True)
        await tx.run(
            "INSERT INTO schedules (endpoint, tenant, lease) VALUES (1, 1, $1), (2, 1, $2)", ended, live
        )
        assert not await nodes.free_orphans(tx)
        await nodes.end(tx, ended)
        assert await nodes.free_orphans(tx)
        rows = await tx.all("SELECT lease, due_at FROM schedules ORDER BY endpoint")
        assert list(map(tuple, rows)) == [(None, 0), (live, None)]

    store = await open_database(database, "k" * 32)
    try:
        await store.write(work)
    finally:
        await store.close()


@on_postgres
async def test_a_node_that_joins_and_takes_one_meanwhile_keeps_it(database):
    store, other = await open_database(database, "k" * 32), await asyncpg.connect(database)
    try:
        await other.execute(GATE)
        freeing = asyncio.create_task(store.write(nodes.free_orphans, hot=True))
        await until(lambda: other.fetchval(WAITING))
        await other.execute(
            "INSERT INTO leases VALUES (3, true, 0, 0); UPDATE schedules SET lease = 3 WHERE endpoint = 2"
        )
        await other.execute("SELECT pg_advisory_unlock(1)")
        assert await freeing
        assert await other.fetchval("SELECT array_agg(lease ORDER BY endpoint) FROM schedules") == [
            None,
            3,
            None,
            2,
        ]
    finally:
        await other.close()
        await store.close()
