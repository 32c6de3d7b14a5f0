import asyncio

import pytest

from arauto.errors import SetupError
from arauto.store import opening
from arauto.store.opening import open_database
from tests.operations.commands import query
from tests.support.api import SECRET_KEY
from tests.support.marks import both_databases

# Stands for the next release, so that a migration runs on a database with rows however few there are.
NEXT = """ALTER TABLE tenants ADD COLUMN plan bigint NOT NULL DEFAULT 0;
          CREATE INDEX tenants_by_plan ON tenants (plan);
          UPDATE tenants SET plan = plan + 1;"""
CATALOG = {
    "sqlite": ["SELECT type, name, sql FROM sqlite_schema"],
    "postgres": [
        """SELECT table_name, ordinal_position, column_name, udt_name, is_nullable, column_default, collation_name
           FROM information_schema.columns WHERE table_schema = 'public'""",
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
        """SELECT relname, relkind, reloptions::text FROM pg_class WHERE relnamespace = 'public'::regnamespace""",
        """SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
           WHERE connamespace = 'public'::regnamespace""",
    ],
}
TENANT = """INSERT INTO tenants (environment, id, name, contract, attributes, metadata, enabled, erased, version,
            created_at, updated_at) VALUES ('production', 'acme', '', 'standard', '{}', '{}', true, false, 1, 0, 0)"""


@pytest.fixture
def start(monkeypatch):
    async def start(location, scripts, nodes=1):
        monkeypatch.setattr(opening, "migrations", lambda: scripts)
        for each in await asyncio.gather(*(open_database(location, SECRET_KEY) for _ in range(nodes))):
            await each.close()

    return start


@pytest.fixture
def fresh(dialect, request, tmp_path):
    if dialect == "sqlite":
        yield str(tmp_path / "fresh.db")
        return
    cluster = request.getfixturevalue("cluster")
    yield (url := cluster.create_database())
    cluster.drop_database(url)


@both_databases
async def test_concurrent_starts_migrate_once_to_the_fresh_schema(dialect, database, fresh, start):
    async def schema(location):
        return {row for sql in CATALOG[dialect] for row in await query(location, sql)}

    scripts = [*opening.migrations(), NEXT]
    for version in range(1, len(scripts)):
        await start(database, scripts[:version], nodes=4)
    await query(database, TENANT)
    before = await schema(database)
    with pytest.raises(SetupError, match="cannot be prepared"):
        await start(database, [*scripts, "SELECT nonsense"])
    assert await schema(database) == before

    await start(database, scripts, nodes=4)
    await start(fresh, scripts)
    assert await schema(database) == await schema(fresh) != before
    assert await query(database, "SELECT plan FROM tenants") == [(1,)]
    counts = "SELECT (SELECT count(*) FROM schema_versions), (SELECT count(*) FROM key_check)"
    assert await query(database, counts) == [(len(scripts), 1)]
