"""PostgreSQL plans for the queue that it last analysed, which was usually empty."""

import pytest

from arauto.store import queue
from tests.support.marks import on_postgres
from tests.support.waiting import until

pytestmark = on_postgres

BACKLOG = 5_000
READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
          WHERE relname IN ('pending', 'pending_pkey', 'pending_by_due')"""
ESTIMATE = "SELECT reltuples FROM pg_class WHERE relname = 'pending'"


async def outgrow(database):
    async def work(tx):
        fill = f"INSERT INTO pending SELECT 1 + n % 2, n, n, 0, 0, 1 FROM generate_series(1, {BACKLOG}) n;"
        await tx.script(f"ALTER TABLE pending SET (autovacuum_enabled = false); {fill} DELETE FROM pending")
        return fill

    fill = await database.write(work)
    await database.write(lambda tx: tx.script("ANALYZE pending"))
    await database.write(lambda tx: tx.script(f"{fill} SELECT pg_stat_force_next_flush()"))


@pytest.mark.parametrize(
    ("step", "most"),
    [
        (lambda tx: tx.run(queue.END, [(1, 4000, 0), (2, 4001, 0)]), 10),
        (lambda tx: tx.run(queue.POSTPONE, [(1, 4000, 0, 1, 1), (2, 4001, 0, 1, 1)]), 10),
        (lambda tx: queue.heads(tx, [1, 2], [], 10, ordered=False), 100),
        (lambda tx: queue.heads(tx, [1, 2], [], 10, ordered=True), 100),
    ],
    ids=["end", "postpone", "heads", "ordered heads"],
)
async def test_the_delivery_path_reads_no_more_of_a_sudden_backlog_than_it_needs(start_server, step, most):
    database = (await start_server(role="api")).node.database
    await outgrow(database)
    # Steps over the index entries of the deleted rows, which are then marked as dead.
    for order in ("delivery", "due_at"):
        await database.write(
            lambda tx, order=order: tx.run(f"SELECT * FROM pending ORDER BY endpoint, {order}")
        )

    async def rows_read(tx):
        before = await tx.value(READ)
        await step(tx)
        return await tx.value(READ) - before

    assert 0 < await database.write(rows_read, hot=True) <= most


async def test_a_table_that_has_outgrown_its_statistics_is_analysed(start_server):
    arauto = await start_server(role="api")
    database = arauto.node.database
    await outgrow(database)
    assert await database.read(lambda tx: tx.value(ESTIMATE)) == 0

    await arauto.tenant()

    async def renewed():
        await arauto.publish()
        await arauto.do_chores()
        return await database.read(lambda tx: tx.value(ESTIMATE)) == BACKLOG

    await until(renewed)
