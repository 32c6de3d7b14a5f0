import asyncio
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import Path
from uuid import UUID

import asyncpg
import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession, async_scoped_session, async_sessionmaker, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from arauto import outbox
from arauto.errors import Invalid
from tests.support.relays import feed, numbers, relay_once

both = pytest.mark.parametrize("kind", ["sqlite", "postgres"])
postgres = pytest.mark.parametrize("kind", ["postgres"])

MOMENT = datetime(2026, 9, 28, 12, 31, 23, 456000, timezone(timedelta(hours=-3)))
DATA = {"n": 1, "z": Decimal("1.10"), "a": "ação 100% :x ? $1 \0", "u": UUID(int=1)}
OPTIONS = {"occurred_at": MOMENT, "idempotency_key": 7, "channels": ["br"], "metadata": {"by": "test"}}


async def assert_only_the_commit_is_sent(app, server, source=None):
    assert await relay_once(source or app.location, server) == (1, 0)
    [event] = await feed(server)
    assert datetime.fromisoformat(event["occurred_at"]) == MOMENT
    assert (event["idempotency_key"], event["channels"], event["metadata"]) == ("7", ["br"], {"by": "test"})
    written = '{"n":1,"z":1.10,"a":"ação 100% :x ? $1 \\u0000","u":"00000000-0000-0000-0000-000000000001"}'
    assert written in (await server.http.get("/v1/tenants/acme/events")).text
    assert app.refusals() == []


def commit_one_and_roll_back_one(handle, transaction):
    outbox.create_table(handle)
    outbox.create_table(handle)
    transaction.commit()
    outbox.publish(handle, "acme", "order.paid", {"n": 0})
    transaction.rollback()
    outbox.publish(handle, "acme", "order.paid", DATA, **OPTIONS)
    transaction.commit()


async def acommit_one_and_roll_back_one(handle, transaction):
    await outbox.acreate_table(handle)
    await transaction.commit()
    await outbox.apublish(handle, "acme", "order.paid", {"n": 0})
    await transaction.rollback()
    await outbox.apublish(handle, "acme", "order.paid", DATA, **OPTIONS)
    await transaction.commit()


@both
@pytest.mark.parametrize("cursor", [False, True])
async def test_sqlite3_and_psycopg(bare, server, cursor):
    with bare.connect() as connection:
        commit_one_and_roll_back_one(connection.cursor() if cursor else connection, connection)
    await assert_only_the_commit_is_sent(bare, server)


@postgres
async def test_async_psycopg(bare, server):
    async with await psycopg.AsyncConnection.connect(bare.location) as connection:
        await acommit_one_and_roll_back_one(connection, connection)
        with pytest.raises(TypeError, match="await apublish"):
            outbox.publish(connection.cursor(), "acme", "order.paid", {})
    await assert_only_the_commit_is_sent(bare, server)


@postgres
async def test_asyncpg(bare, server):
    connection = await asyncpg.connect(bare.location)
    await outbox.acreate_table(connection)
    await connection.close()
    async with asyncpg.create_pool(bare.location, min_size=1) as pool, pool.acquire() as connection:
        with pytest.raises(ZeroDivisionError):
            async with connection.transaction():
                await outbox.apublish(connection, "acme", "order.paid", {"n": 0})
                raise ZeroDivisionError
        async with connection.transaction():
            await outbox.apublish(connection, "acme", "order.paid", DATA, **OPTIONS)
        with pytest.raises(TypeError, match="holds your transaction"):
            await outbox.apublish(pool, "acme", "order.paid", {})
    await assert_only_the_commit_is_sent(bare, server)


@both
@pytest.mark.parametrize(
    "make", [sqlalchemy.Engine.connect, Session, lambda e: scoped_session(sessionmaker(e))]
)
async def test_sqlalchemy(bare, server, make):
    url = f"sqlite:///{bare.location}" if bare.is_sqlite else bare.location.replace(":", "+psycopg:", 1)
    engine = sqlalchemy.create_engine(url)
    handle = make(engine)
    commit_one_and_roll_back_one(handle, handle)
    handle.close()
    with pytest.raises(TypeError, match="Engine"):
        outbox.publish(engine, "acme", "order.paid", {})
    engine.dispose()
    await assert_only_the_commit_is_sent(bare, server, source=url)


@postgres
@pytest.mark.parametrize(
    ("driver", "holder"), [("asyncpg", "session"), ("asyncpg", "scoped"), ("psycopg", "connection")]
)
async def test_async_sqlalchemy(bare, server, driver, holder):
    engine = create_async_engine(bare.location.replace(":", f"+{driver}:", 1))
    if holder == "scoped":
        handle = async_scoped_session(async_sessionmaker(engine), asyncio.current_task)
    else:
        handle = AsyncSession(engine) if holder == "session" else await engine.connect()
    await acommit_one_and_roll_back_one(handle, handle)
    await handle.close()
    await engine.dispose()
    await assert_only_the_commit_is_sent(bare, server)


DJANGO = """
import json, sys
import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections, transaction
from django.utils import timezone
from arauto import outbox

settings.configure(INSTALLED_APPS=["arauto.outbox.django"], DATABASES={"default": json.loads(sys.argv[1])})
django.setup()
call_command("migrate")
call_command("migrate", "arauto_outbox", "zero")
assert "arauto_outbox" not in connection.introspection.table_names()
call_command("migrate")
call_command("makemigrations", "--check")
with transaction.atomic():
    outbox.publish(connection, "acme", "order.paid", {"n": 0})
    transaction.set_rollback(True)
with transaction.atomic():
    outbox.publish(connection, "acme", "order.paid", {"n": 1, "off": "10%s"}, occurred_at=timezone.now())
    outbox.publish(connections["default"], "acme", "order.paid", {"n": 2})
"""


@both
async def test_django_creates_the_table_by_migration(bare, server):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": bare.location}
    if not bare.is_sqlite:
        url = sqlalchemy.make_url(bare.location)
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.database, "USER": url.username}
        database |= {"HOST": url.host, "PORT": url.port}
    await asyncio.to_thread(subprocess.run, [sys.executable, "-c", DJANGO, json.dumps(database)], check=True)
    assert await relay_once(bare.location, server) == (2, 0)
    assert await numbers(server) == [1, 2]


@both
async def test_the_documented_insert_is_delivered_with_the_time_of_the_insert(app, server, receiver):
    await server.endpoint(receiver.url())
    page = (Path(__file__).parents[2] / "docs/outbox.md").read_text()
    with app.connect() as connection:
        connection.execute("SELECT 1" if app.is_sqlite else "SELECT pg_sleep(0.05)")
        before = datetime.now(UTC)
        connection.execute(re.search(r'```sql title="insert.sql"\n(.*?)```', page, re.S)[1])
        after = datetime.now(UTC)
    await relay_once(app.location, server)
    await server.advance("10m")
    [request] = await receiver.wait()
    assert request.body.endswith(b'"data":{"order_id":42,"total":19.90}}')
    occurred_at = datetime.fromisoformat((await feed(server))[0]["occurred_at"])
    assert before - timedelta(milliseconds=2) <= occurred_at <= after


def test_a_mistake_is_raised_before_anything_is_written(app):
    class Type(str, Enum):  # noqa: UP042
        PAID = "order.paid"

    with app.connect() as connection:
        for error, cause, tenant, data, options in [
            (Invalid, "time zone", "acme", {}, {"occurred_at": MOMENT.replace(tzinfo=None)}),
            (Invalid, "nan", "acme", {"x": float("nan")}, {}),
            (Invalid, "tenant", None, {}, {}),
            (Invalid, "idempotency_key", "acme", {}, {"idempotency_key": ""}),
            (TypeError, "ocurred_at", "acme", {}, {"ocurred_at": MOMENT}),
        ]:
            with pytest.raises(error, match=cause):
                outbox.publish(connection, tenant, "order.paid", data, **options)
        with pytest.raises(TypeError, match="call publish"):
            outbox.apublish(connection, "acme", "order.paid", {}).send(None)
        outbox.publish(connection, 12, Type.PAID, {}, occurred_at=None)
    assert app.run("SELECT tenant, type, extra FROM arauto_outbox") == [("12", "order.paid", None)]


def test_importing_it_loads_no_server_library_and_no_driver():
    script = "import sys; old = set(sys.modules); import arauto.outbox; print(*set(sys.modules) - old)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert {name for name in packages if name[0] != "_"} - {"typing_extensions"} == {"arauto", "msgspec"}
    ours = {name.split(".")[1] for name in loaded if name.startswith("arauto.")}
    assert ours == {"outbox", "encoding", "errors", "version"}
    assert outbox.__all__ == ["TABLE", "acreate_table", "apublish", "create_table", "publish", "schema"]
