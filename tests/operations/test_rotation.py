import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import arauto as package
from arauto.errors import SetupError
from arauto.service import portal_links
from arauto.store import key_check, sealed
from arauto.store.opening import migrations, open_database
from tests.operations.commands import db, fill, kept_answer, query
from tests.support.api import SECRET_KEY
from tests.support.marks import both_databases
from tests.support.process import environment

NEW_KEY = "the key that replaces it, of 32 characters or more"
NOT_SEALED = {"api_keys.hash", "events.data", "portal_links.hash", "portal_links.key_proof", "key_check.salt"}
# How often each file seals a value or makes a cipher.
SEALERS = {
    "service/portal_links.py": 1,
    "store/answers.py": 1,
    "store/endpoints.py": 1,
    "store/key_check.py": 3,
    "store/sealed.py": 1,
}


def test_everything_that_is_sealed_is_rotated():
    """On failure, add the column to `sealed.COLUMNS` and `commands.fill`, or to `NOT_SEALED`."""
    statements = re.findall(r"(?:CREATE|ALTER) TABLE (\w+)([^;]*)", re.sub("--.*", "", "".join(migrations())))
    binary = {f"{table}.{name}" for table, body in statements for name in re.findall(r"(\w+) bytea", body)}
    assert binary - NOT_SEALED == {"key_check.sealed", *(f"{c.table}.{c.name}" for c in sealed.COLUMNS)}
    root = Path(package.__file__).parent
    sources = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.py")}
    uses = {name: len(re.findall(r"\.seal\(|\bCipher\(", text)) for name, text in sources.items()}
    assert {name: count for name, count in uses.items() if count} == SEALERS
    assert re.findall(r"def (\w+)", sources["store/cipher.py"]) == ["__init__", "seal", "open"]


@both_databases
async def test_only_the_new_key_opens_everything(start_server, receiver, database, monkeypatch):
    monkeypatch.setattr(sealed, "_ROWS_AT_ONCE", 2)
    old = await start_server(lease="1s")
    endpoint, link = await fill(old, receiver)
    for _ in range(4):
        await old.endpoint(receiver.url("/other"))
    with pytest.raises(SetupError, match="Stop every node"):
        await db("rotate-key", database=database, new_secret_key=NEW_KEY, lease="1m")
    await old.stop()
    for settings, cause in [
        ({}, "ARAUTO_NEW_SECRET_KEY"),
        ({"new_secret_key": "short"}, "32 characters"),
        ({"new_secret_key": SECRET_KEY}, "the same"),
        ({"new_secret_key": NEW_KEY, "secret_key": "x" * 32}, "is not the secret key"),
    ]:
        with pytest.raises(SetupError, match=cause):
            await db("rotate-key", database=database, **settings)
    await query(database, "INSERT INTO nodes (works, beat, endpoints) VALUES (true, 5, 0)")
    for column in sealed.COLUMNS:
        assert await query(database, f"SELECT 1 FROM {column.table} WHERE {column.name} IS NOT NULL")

    assert "7 values" in await db("rotate-key", database=database, new_secret_key=NEW_KEY, lease="100ms")
    assert "already" in await db("rotate-key", database=database, new_secret_key=NEW_KEY)
    with pytest.raises(SetupError, match="is not the secret key"):
        await open_database(database, SECRET_KEY)
    new = await start_server(secret_key=NEW_KEY)
    assert (await new.call("GET", f"{endpoint['path']}/secret"))["secret"] == endpoint["secret"]
    assert (await portal_links.authenticate(new.node, link["token"])).person.id == "ana"
    assert await kept_answer(new, b"second") == b"first"
    await new.advance("1m")
    assert (await receiver.wait(3))[2].headers["x-token"] == "hunter2"


async def test_a_node_that_slept_through_a_rotation_stores_no_secret(arauto, receiver):
    await arauto.tenant()
    await arauto.node.database.write(lambda tx: key_check.set_key(tx, NEW_KEY))
    assert "secret key has changed" in (await arauto.call("GET", "/readyz", expect=503))["detail"]
    await arauto.call("POST", "acme/endpoints", {"url": receiver.url()}, expect=503)


DIES = """
import asyncio, os, pathlib, sys
from arauto.store import opening, rotation
location, moment = sys.argv[1:]
stage = rotation._stage_files
if moment == "before the commit":
    rotation._stage_files = lambda *arguments: stage(*arguments) and os._exit(9)
else:
    pathlib.Path.replace = lambda *_: os._exit(9)
async def main():
    await rotation.rotate(await opening.connect(location), location, None, moment * 3, 1)
asyncio.run(main())
"""


async def test_a_key_file_survives_a_crash_on_either_side_of_the_commit(start_server, receiver, database):
    arauto = await start_server(secret_key=None)
    await arauto.endpoint(receiver.url())
    await arauto.stop()
    key_file = Path(database).with_suffix(".key")

    async def key_in_use():
        opened = await open_database(database, None)
        assert await opened.read(lambda tx: sealed.count_opened(tx, opened.cipher)) == 1
        await opened.close()
        return key_file.read_text().strip()

    first = await key_in_use()
    for moment, key in [("before the commit", first), ("after the commit", "after the commit" * 3)]:
        assert (
            subprocess.run([sys.executable, "-c", DIES, database, moment], env=environment()).returncode == 9
        )
        assert await key_in_use() == key
    shown = await db("rotate-key", database=database, secret_key=None)
    assert (last := await key_in_use()) not in (first, key) and last not in shown
    assert Path(re.search(r"is now in (.*)\.", shown)[1]).read_text().strip() == key
    assert not key_file.with_suffix(".key.new").exists()
    assert {stat.S_IMODE(path.stat().st_mode) for path in key_file.parent.glob("*.key*")} == {0o600}


async def test_a_key_file_that_a_first_start_left_empty_is_not_taken_for_the_key(database):
    (key_file := Path(database).with_suffix(".key")).touch()
    await (await open_database(database, None)).close()
    key = key_file.read_text().strip()
    assert len(key) == 64
    await (await open_database(database, key)).close()


async def test_a_database_made_with_an_empty_key_opens_and_can_be_given_a_real_one(database, caplog):
    opened = await open_database(database, None)
    await opened.write(lambda tx: key_check.set_key(tx, ""))
    await opened.close()
    (key_file := Path(database).with_suffix(".key")).write_text("")
    await (await open_database(database, None)).close()
    assert "rotate-key" in caplog.text
    await db("rotate-key", database=database, secret_key=None)
    assert len(key_file.read_text().strip()) == 64
