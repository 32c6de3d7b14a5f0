import asyncio
import stat
from pathlib import Path

import pytest

from arauto.errors import SetupError
from arauto.store import opening
from tests.operations.commands import db, fill, query


async def test_a_backup_under_load_is_consistent_and_restores(start_server, receiver, database, tmp_path):
    arauto = await start_server(secret_key=None)
    endpoint, _ = await fill(arauto, receiver)
    before = await arauto.publish_many(50)
    target = tmp_path / "backups" / "a 'night'.db"
    target.parent.mkdir()
    backing_up = asyncio.create_task(db("backup", target, database=database, secret_key=None))
    for _ in range(2000):
        if not backing_up.done():
            await arauto.publish()
    shown = await backing_up
    key_file = Path(database).with_suffix(".key")
    assert str(key_file) in shown and key_file.read_text().strip() not in shown
    assert list(target.parent.iterdir()) == [target]
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    tables = ("events", "deliveries", "pending", "attempts WHERE ok")
    events, deliveries, pending, made = [
        (await query(target, f"SELECT count(*) FROM {t}"))[0][0] for t in tables
    ]
    assert events == deliveries == pending + made

    restored = await start_server(database=str(target), secret_key=key_file.read_text().strip())
    assert set(before) <= {delivery["event_id"] for delivery in await restored.deliveries()}
    assert (await restored.call("GET", f"{endpoint['path']}/secret"))["secret"] == endpoint["secret"]


async def test_a_refused_backup_leaves_nothing(arauto, receiver, database, tmp_path):
    await arauto.endpoint(receiver.url())
    folder = tmp_path / "backups"
    folder.mkdir()
    (taken := folder / "taken").write_text("an earlier backup, and no database" * 10)
    new = folder / "new"
    for target, settings, cause in [
        (taken, {}, "never overwrites"),
        (folder / "missing" / "new", {}, "No such file or directory"),
        (new, {"secret_key": "x" * 32}, "is not the secret key"),
        (new, {"database": str(folder / "typo.db")}, "There is no database at"),
        (new, {"database": str(taken)}, "is not Arauto's"),
        (new, {"database": "postgresql://127.0.0.1/x"}, "pg_dump"),
    ]:
        with pytest.raises(SetupError, match=cause):
            await db("backup", target, **{"database": database} | settings)
    await arauto.stop()
    await query(database, "UPDATE endpoints SET credentials = randomblob(40)")
    with pytest.raises(SetupError, match=r"does not open endpoints\.credentials"):
        await db("backup", new, database=database)
    assert list(folder.iterdir()) == [taken]
    assert taken.read_text().startswith("an earlier backup")


async def test_a_newer_release_backs_up_without_migrating(arauto, database, tmp_path, monkeypatch):
    scripts = opening.migrations()
    monkeypatch.setattr(opening, "migrations", lambda: [*scripts, "CREATE TABLE later (a text)"])
    await db("backup", tmp_path / "before.db", database=database)
    for each in (database, tmp_path / "before.db"):
        assert await query(each, "SELECT max(version) FROM schema_versions") == [(len(scripts),)]
