"""The inbox's two databases. Each runs one statement in its own transaction, from any thread.

They connect at first use, and again in a forked child, so an inbox can be made when a module is imported.
"""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any

lazy import asyncpg

from arauto.errors import SetupError

Rows = Sequence[Sequence[Any]]

_PATIENCE_S = 30
# SQLite's own wait slows to ten tries a second, at which a busy worker's process starves a request's.
_BUSY_WAIT_S = 0.008
# Any number would do, as long as every inbox uses the same one: "inbox" in ASCII.
_LOCK = f"SELECT pg_advisory_xact_lock({0x696E626F78})"


class Sqlite:
    """Python's own sqlite3, since two copies of SQLite in one process can corrupt a file that both open."""

    def __init__(self, path: Path, schema: str) -> None:
        self._path = path.absolute()
        self._schema = schema.format(serial="INTEGER", bytes="BLOB")
        self._lock = threading.Lock()
        self._connections: dict[int, sqlite3.Connection] = {}

    def run(self, sql: str, *values: object, alone: bool = False) -> Rows:
        """SQLite has one writer at a time, so every write runs alone."""
        named = {str(n): value for n, value in enumerate(values, 1)}
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            try:
                with self._lock:
                    return (
                        (self._connections.get(os.getpid()) or self._connect()).execute(sql, named).fetchall()
                    )
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise

    def close(self) -> None:
        with self._lock:
            if connection := self._connections.pop(os.getpid(), None):
                connection.close()

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            self._path, timeout=_BUSY_WAIT_S, isolation_level=None, check_same_thread=False
        )
        try:
            # With a rollback journal, a commit survives a power cut only once the folder is synced too.
            connection.executescript(f"PRAGMA synchronous = EXTRA; {self._schema}")
        except BaseException:
            connection.close()
            raise
        self._connections[os.getpid()] = connection
        return connection


class Postgres:
    def __init__(self, url: str, schema: str) -> None:
        self._url = url
        self._schema = schema.format(serial="BIGINT GENERATED ALWAYS AS IDENTITY", bytes="BYTEA")
        self._lock = threading.Lock()
        self._pools: dict[int, _Pool] = {}

    def run(self, sql: str, *values: object, alone: bool = False) -> Rows:
        """A statement that runs `alone` sees everything that earlier such statements wrote."""
        with self._lock:
            if os.getpid() not in self._pools:
                self._pools[os.getpid()] = _Pool(self._url, self._schema)
            pool = self._pools[os.getpid()]
        return pool.run(sql, values, alone)

    def close(self) -> None:
        with self._lock:
            if pool := self._pools.pop(os.getpid(), None):
                pool.close()


class _Pool:
    """asyncpg on a loop and thread of its own, so that sync code needs no second driver."""

    def __init__(self, url: str, schema: str) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="arauto-inbox", daemon=True)
        self._thread.start()
        try:
            self._pool = self._wait(self._open(url, schema))
        except BaseException:
            self._stop()
            raise

    def run(self, sql: str, values: Sequence[object], alone: bool) -> Rows:
        return self._wait(self._fetch(sql, values, alone))

    def close(self) -> None:
        try:
            self._wait(self._pool.close())
        finally:
            self._stop()

    async def _open(self, url: str, schema: str) -> asyncpg.Pool[asyncpg.Record]:
        # Cached statements would not pass through PgBouncer.
        pool = await asyncpg.create_pool(url, min_size=0, max_size=5, statement_cache_size=0)
        try:
            # CREATE INDEX IF NOT EXISTS would still wait for every writer, and needs the table's owner.
            if not await pool.fetchval("SELECT to_regclass('arauto_inbox') IS NOT NULL"):
                await pool.execute(f"{_LOCK}; {schema}")
        except BaseException:
            pool.terminate()
            raise
        return pool

    async def _fetch(self, sql: str, values: Sequence[object], alone: bool) -> Rows:
        async with self._pool.acquire() as connection, connection.transaction(isolation="read_committed"):
            if alone:
                await connection.execute(_LOCK)
            return [tuple(row) for row in await connection.fetch(sql, *values)]

    def _wait[T](self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, _PATIENCE_S), self._loop).result()

    def _stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def open_database(location: str | os.PathLike[str], schema: str) -> Sqlite | Postgres:
    text = os.fspath(location).strip()
    if text.startswith(("postgresql://", "postgres://")):
        return Postgres(text, schema)
    if "://" in text or text in ("", ":memory:"):
        raise SetupError("The inbox's database is the path of a SQLite file, or a postgresql:// URL.")
    return Sqlite(Path(text), schema)
