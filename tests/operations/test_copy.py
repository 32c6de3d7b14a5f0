import tracemalloc

import pytest

from arauto.errors import SetupError
from arauto.store import copying, opening
from arauto.store.opening import open_database
from tests.operations.commands import db, fill, kept_answer, query
from tests.support.api import SECRET_KEY

LATER = """CREATE TABLE later (pk bigserial PRIMARY KEY, "user" text, flag boolean, body bytea);
           INSERT INTO later ("user") VALUES ('seeded')"""


@pytest.fixture
def target(cluster):
    url = cluster.create_database()
    yield url
    cluster.drop_database(url)


@pytest.fixture
async def _a_later_table(database, monkeypatch):
    scripts = [*opening.migrations(), LATER]
    for module in (opening, copying):
        monkeypatch.setattr(module, "migrations", lambda: scripts)
    await (await open_database(database, SECRET_KEY)).close()


@pytest.mark.usefixtures("_a_later_table")
async def test_an_installation_goes_on_from_its_copy(target, start_server, receiver, database):
    old = await start_server()
    endpoint, _ = await fill(old, receiver)
    numbers = [int(delivery["id"]) for delivery in await old.deliveries()]
    with pytest.raises(SetupError, match="is in use"):
        await db("copy", target, database=database)
    await old.stop()
    await query(
        database, "INSERT INTO later VALUES (5, NULL, NULL, x''), (6, 'ç', 1, x'00'), (9, '', 0, NULL)"
    )
    await query(database, "DELETE FROM later WHERE pk = 9")

    shown = await db("copy", database=database, copy_to=target)
    assert "100%" in shown and "ARAUTO_SECRET_KEY" in shown and SECRET_KEY not in shown
    tables = await query(
        database, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    )
    for (table,) in tables:
        sql = f"SELECT * FROM {table}" + " WHERE name <> 'numbers'" * (table == "counters")
        assert set(await query(target, sql)) == set(await query(database, sql)), table
    assert await query(target, "INSERT INTO later (flag) VALUES (true) RETURNING pk") == [(10,)]
    with pytest.raises(SetupError, match="not empty"):
        await db("copy", target, database=database)

    new = await start_server(database=target)
    await new.advance("1m")
    assert await new.states() == ["delivered"] * 2
    assert receiver.requests[2].body == receiver.requests[1].body
    assert (await new.call("GET", f"{endpoint['path']}/secret"))["secret"] == endpoint["secret"]
    assert await kept_answer(new, b"second") == b"first"
    await new.endpoint(receiver.url(), tenant="second")
    await new.publish()
    assert int((await new.deliveries())[0]["id"]) == max(numbers) + 1


@pytest.mark.usefixtures("_a_later_table")
async def test_a_copy_that_fails_leaves_the_target_empty(target, database):
    with pytest.raises(SetupError, match="is not the secret key"):
        await db("copy", target, database=database, secret_key="x" * 32)
    for damage, cause in [
        ("INSERT INTO later VALUES (7, 'a' || char(0), 1, NULL)", "Nothing was copied: invalid byte"),
        ("CREATE TABLE stray (a)", r"only one of the schemas has stray\.a"),
    ]:
        await query(database, damage)
        with pytest.raises(SetupError, match=cause):
            await db("copy", target, database=database)
        assert await query(target, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


@pytest.mark.usefixtures("_a_later_table")
async def test_memory_does_not_grow_with_the_database(target, database, monkeypatch):
    monkeypatch.setattr(copying, "_BYTES_AT_ONCE", 2**18)
    await query(database, f"INSERT INTO later (body) SELECT zeroblob(65536) FROM json_each('{[0] * 256}')")
    tracemalloc.start()
    try:
        copied = await copying.copy(database, SECRET_KEY, target, lambda *_: None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert copied.rows["later"] == 257
    assert peak < 256 * 65536 / 4
