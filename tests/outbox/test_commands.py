import asyncio
import json
import signal
import sys

import pytest
from typer.testing import CliRunner

from arauto.cli import build
from arauto.errors import ArautoError, NotFound, SetupError
from arauto.relays.address import opener_of
from tests.support.process import free_port
from tests.support.relays import numbers, relay_once, relay_process

both = pytest.mark.parametrize("kind", ["sqlite", "postgres"])


async def command(*words, status=0):
    result = await asyncio.to_thread(CliRunner().invoke, build(), ["outbox", *words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@both
async def test_refused_rows_are_listed_retried_and_discarded(bare, server):
    database = bare.location
    await command("create", database)
    await command("create", database)
    assert await command("refused", database) == "There are none.\n"
    bare.write(1, 2, 3, tenant="late")
    bare.write(4, tenant="\x1b[2J")
    await relay_once(database, server)
    bare.write(5)
    status = json.loads(await command("status", database, "--json"))
    assert (status["waiting"], status["refused"], status["oldest"][:2]) == (1, 4, "20")
    rows = [json.loads(line) for line in (await command("refused", database, "--json")).splitlines()]
    assert [row["id"] for row in rows] == [1, 2, 3, 4]
    assert "late" in rows[0]["refusal"]
    table = await command("refused", database)
    assert len(table.splitlines()) == 5 and "\x1b" not in table
    assert "first 2" in await command("refused", database, "--limit", "2")

    await server.tenant(id="late")
    assert "either --id or --all" in await command("discard", database, status=2)
    with pytest.raises(NotFound, match="no refused row 5"):
        await command("discard", database, "--id", "4", "--id", "5")
    assert await command("discard", database, "--id", "4") == "Rows deleted: 1.\n"
    assert await command("retry", database, "--id", "2") == "Rows put back: 1.\n"
    assert await relay_once(database, server) == (2, 0)
    assert await command("retry", database, "--all") == "Rows put back: 2.\n"
    assert await relay_once(database, server) == (2, 0)
    assert await command("status", database) == "waiting  0\nrefused  0\noldest   -\n"


@both
async def test_the_printed_schema_makes_a_table_that_the_relay_reads(bare, server, kind):
    bare.run("SELECT 1")
    with pytest.raises(SetupError, match="arauto outbox create"):
        await relay_once(bare.location, server)
    with bare.connect() as connection:
        for statement in (await command("schema", kind)).split(";\n")[:-1]:
            connection.execute(statement)
    bare.write(1)
    assert await relay_once(bare.location, server) == (1, 0)


async def test_the_relay_ends_when_empty_with_once_and_otherwise_on_a_signal(app, server):
    app.write(1)
    app.write(2, tenant="nobody")
    with relay_process(app.location, server, "--once") as process:
        output, _ = await asyncio.to_thread(process.communicate)
    assert (process.returncode, output) == (0, "Published 1, set aside 1.\n")
    app.write(3)
    with relay_process(app.location, server) as process:
        await numbers(server, 2, 60)
        process.send_signal(signal.SIGTERM)
        output, _ = await asyncio.to_thread(process.communicate)
    assert (process.returncode, output) == (0, "Published 1, set aside 0.\n")


async def test_a_wrong_source_is_named_without_its_password(server, tmp_path, monkeypatch):
    (text := tmp_path / "notes.txt").write_text("Not a database. " * 100)
    host = f"app:hunter2@127.0.0.1:{free_port()}"
    for source, cause in {
        tmp_path / "missing.db": "no SQLite file",
        text: "not a SQLite database",
        f"mysql://{host}/shop": "postgresql://",
        f"postgresql://{host}/shop": "The source failed",
        "postgresql://app:hunter2#@127.0.0.1/shop": "not valid",
        f"kafka://{host}": r"\?topic=NAME",
        f"amqp://{host}?qeue=events": "no option 'qeue'",
        f"amqp://{host}?queue=q&prefetch=0": "from 1 to",
        f"nats://{host}?stream=": r"\?stream=NAME",
        f"nats://{host}?stream=s&tls=maybe": "true or false",
        f"nats://{host}x?stream=s": "not a valid URL",
        f"kafka://{host}?topic=t&cafile={tmp_path}/none.pem": "none.pem",
    }.items():
        with pytest.raises(ArautoError, match=cause) as raised:
            await relay_once(source, server)
        assert "hunter2" not in str(raised.value)
    assert not (tmp_path / "missing.db").exists()
    monkeypatch.delitem(sys.modules, "arauto.relays.kafka")
    monkeypatch.setitem(sys.modules, "aiokafka", None)
    with pytest.raises(SetupError, match="kafka extra"):
        opener_of(f"kafka://{host}?topic=t")
