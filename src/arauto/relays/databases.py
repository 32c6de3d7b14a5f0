"""The application's database, as the relay and `arauto outbox` reach it. Each statement commits by itself."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

lazy import asyncpg

from arauto.errors import SetupError
from arauto.outbox import TABLE
from arauto.relays.source import BATCH_BYTES, BATCH_EVENTS, PATIENCE_S

Rows = Sequence[Sequence[Any]]

# With a driver's name too, as SQLAlchemy writes them.
_POSTGRES_URL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_SQLITE_URL = re.compile(r"sqlite(\+\w+)?:///", re.IGNORECASE)


class Postgres:
    dialect = "postgresql"

    def __init__(self, connection: asyncpg.Connection[Any]) -> None:
        self._connection = connection

    async def run(self, sql: str, *values: object) -> Rows:
        return await self._connection.fetch(sql, *values)

    async def has_table(self) -> bool:
        return bool(await self._connection.fetchval("SELECT to_regclass($1) IS NOT NULL", TABLE))

    async def waiting(self) -> Rows:
        # The time is read as text, since a datetime cannot hold every timestamptz.
        return await self.run(
            f"""SELECT id, token::text, tenant, type, convert_to(data::text, 'UTF8'), to_json(occurred_at) #>> '{{}}',
                       idempotency_key, convert_to(extra::text, 'UTF8')
                FROM (SELECT *, sum(size) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - size AS before
                      FROM (SELECT *, octet_length(data::text) AS size FROM {TABLE}
                            WHERE refusal IS NULL ORDER BY id LIMIT {BATCH_EVENTS}) AS oldest) AS sized
                WHERE before < {BATCH_BYTES} ORDER BY id"""
        )

    async def settle(self, published: Rows, refused: Rows) -> None:
        if refused:
            await self._connection.executemany(
                f"UPDATE {TABLE} SET refusal = $3 WHERE id = $1 AND token = $2", refused
            )
        if published:
            ids, tokens = zip(*published, strict=True)
            await self.run(f"DELETE FROM {TABLE} WHERE id = ANY($1) AND token = ANY($2)", ids, tokens)


class Sqlite:
    """Python's own sqlite3, on one thread."""

    dialect = "sqlite"

    def __init__(self, path: Path, mode: str) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, "arauto-outbox")
        self._connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode={mode}",
            timeout=PATIENCE_S / 2,
            uri=True,
            check_same_thread=False,
        )
        self._connection.text_factory = lambda text: text.decode(errors="backslashreplace")
        self._inode = path.stat().st_ino

    async def run(self, sql: str, *values: object) -> Rows:
        named = {str(number): value for number, value in enumerate(values, 1)}
        return await self._do(lambda: self._connection.execute(sql, named).fetchall())

    async def has_table(self) -> bool:
        try:
            return bool(await self.run("SELECT 1 FROM sqlite_master WHERE name = $1", TABLE))
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise SetupError(f"{self._path} is not a SQLite database.") from None
            raise

    async def waiting(self) -> Rows:
        return await self._do(self._waiting)

    async def settle(self, published: Rows, refused: Rows) -> None:
        def write() -> None:
            self._connection.executemany(f"DELETE FROM {TABLE} WHERE id = ? AND token = ?", published)
            self._connection.executemany(
                f"UPDATE {TABLE} SET refusal = ?3 WHERE id = ?1 AND token = ?2", refused
            )

        await self._do(write)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._connection.close)
        self._thread.shutdown()

    def _waiting(self) -> Rows:
        if self._path.stat().st_ino != self._inode:
            raise OSError(f"{self._path} was replaced")
        # strftime reads every spelling of a time that SQLite writes, such as CURRENT_TIMESTAMP's.
        sql = f"""SELECT id, token, CAST(tenant AS text), CAST(type AS text), CAST(data AS blob),
                         coalesce(strftime('%Y-%m-%dT%H:%M:%fZ', occurred_at), CAST(occurred_at AS text)),
                         CAST(idempotency_key AS text), CAST(extra AS blob)
                  FROM {TABLE} WHERE refusal IS NULL ORDER BY id LIMIT {BATCH_EVENTS}"""
        rows, size = [], 0
        with closing(self._connection.execute(sql)) as cursor:
            for row in cursor:
                rows.append(row)
                if (size := size + len(row[4])) >= BATCH_BYTES:
                    break
        return rows

    async def _do[T](self, work: Callable[[], T]) -> T:
        def commit() -> T:
            with self._connection:
                return work()

        return await asyncio.get_running_loop().run_in_executor(self._thread, commit)


@asynccontextmanager
async def connect(location: str, *, create: bool = False) -> AsyncIterator[Postgres | Sqlite]:
    location = location.strip()
    if prefix := _POSTGRES_URL.match(location):
        connection = await _connect_postgres(f"postgresql://{location[prefix.end() :]}")
        try:
            yield Postgres(connection)
        finally:
            connection.terminate()
        return
    if prefix := _SQLITE_URL.match(location):
        location = location[prefix.end() :]
    elif "://" in location or "password=" in location:
        raise SetupError("The source is a SQLite file, or a postgresql://, kafka://, amqp:// or nats:// URL.")
    path = Path(location).expanduser()
    if not (path.is_file() or (create and path.parent.is_dir() and not path.exists())):
        raise SetupError(f"There is no SQLite file at {path}.")
    database = Sqlite(path, "rwc" if create else "rw")
    try:
        yield database
    finally:
        await database.close()


async def _connect_postgres(url: str) -> asyncpg.Connection[Any]:
    try:
        # Cached statements would not pass through PgBouncer.
        return await asyncpg.connect(
            url, statement_cache_size=0, server_settings={"application_name": "arauto"}
        )
    except (asyncpg.InvalidAuthorizationSpecificationError, asyncpg.InvalidCatalogNameError) as error:
        raise SetupError(f"PostgreSQL refuses the connection: {error}.") from None
    except ValueError:
        raise SetupError("The PostgreSQL URL is not valid. Percent-encode any password in it.") from None
