"""PostgreSQL plans for what it last analysed: a queue that was usually empty, or a column that was not yet used."""

import pytest

from arauto.store import aliases, events, premises, queue, schedules
from tests.support.marks import on_postgres
from tests.support.waiting import until

pytestmark = on_postgres

BACKLOG = 5_000
READ = (
    "SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class WHERE starts_with(relname, $1)"
)
ESTIMATE = "SELECT reltuples FROM pg_class WHERE relname = 'pending'"
EVENT = "n, 1, n, 0, '', '', 0, 0, ''"
KEYS = [(1, "998"), (1, "999")]
NEW = premises.standing({}, [], None, 0, KEYS, [])


async def outgrow(database):
    async def work(tx):
        fill = f"INSERT INTO pending SELECT 1 + n % 2, n, n, 0, 0, 1 FROM generate_series(1, {BACKLOG}) n;"
        await tx.script(f"ALTER TABLE pending SET (autovacuum_enabled = false); {fill} DELETE FROM pending")
        return fill

    fill = await database.write(work)
    await database.write(lambda tx: tx.script("ANALYZE pending"))
    await database.write(lambda tx: tx.script(f"{fill} SELECT pg_stat_force_next_flush()"))


async def rows_read(database, table, step, *, before=None, hot=True):
    async def work(tx):
        if before:
            await before(tx)
        earlier = await tx.value(READ, table)
        await step(tx)
        return await tx.value(READ, table) - earlier

    return await database.write(work, hot=hot)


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
    assert 0 < await rows_read(database, "pending", step) <= most


@pytest.mark.parametrize("hot", [True, False])
@pytest.mark.parametrize(
    ("table", "row", "change", "step"),
    [
        ("schedules", "n, n", "lease = 1", lambda tx: schedules.release(tx, 1, [(7, 0), (8, 0)])),
        ("events", EVENT, "idempotency_key = id", lambda tx: events.with_keys(tx, KEYS)),
        ("events", EVENT, "idempotency_key = id", lambda tx: tx.run(NEW.sql, *NEW.parameters)),
        (
            "tenants",
            "n, 'e', n, '', 'standard', '{}', '{}', true, false, 0, 0, 0",
            "alias = id",
            lambda tx: aliases.tenants_called(tx, [("e", "7"), ("e", "8")]),
        ),
    ],
    ids=["leases", "keys", "keys in the usual commit", "aliases"],
)
async def test_an_index_that_was_empty_when_analysed_is_not_read_whole(
    start_server, table, row, change, step, hot
):
    database = (await start_server(role="api")).node.database
    for script in (
        f"ALTER TABLE {table} SET (autovacuum_enabled = false)",
        f"INSERT INTO {table} SELECT {row} FROM generate_series(1, {BACKLOG}) n; ANALYZE {table}",
    ):
        await database.write(lambda tx, script=script: tx.script(script))

    async def fill(tx):
        # A plan that is made now may be kept.
        await step(tx)
        await tx.script(f"UPDATE {table} SET {change}")

    assert 0 < await rows_read(database, table, step, before=fill, hot=hot) <= 10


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
