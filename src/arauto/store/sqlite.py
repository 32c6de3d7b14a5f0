"""The SQLite dialect: one writer thread, a few reader threads."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, cast

import apsw
import msgspec

from arauto.store.database import WAIT_SECONDS, Condition, Database, Row, Statement, Tx, Work, unavailable
from arauto.store.sqlite_sql import bind, merge_if, migration

_PRAGMAS = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 50331648;
"""
_OUTAGES = (
    apsw.BusyError,
    apsw.FullError,
    apsw.IOError,
    apsw.CantOpenError,
    apsw.ReadOnlyError,
    apsw.ProtocolError,
)


class _Tx(Tx):
    database: Sqlite

    def __init__(self, database: Sqlite, connection: apsw.Connection) -> None:
        super().__init__(database)
        self.cursor = connection.cursor()

    async def all(self, sql: str, *parameters: Any) -> Sequence[Row]:
        return self.cursor.execute(*bind(sql, parameters)).fetchall()

    async def many(self, sql: str, *parameters: Any, width: int, data_last: bool = False) -> Sequence[Row]:
        """As one row, since fetching each would wait for the GIL. Data has no line break, so one parts it."""
        names = [f"c{index}" for index in range(width)]
        listed = ", ".join(names[: width - data_last])
        joined = f"CAST(group_concat(coalesce({names[-1]}, ''), char(10)) AS BLOB)" if data_last else "NULL"
        ((text, data),) = await self.all(
            f"""WITH found({", ".join(names)}) AS ({sql})
                SELECT CAST(json_group_array(json_array({listed})) AS BLOB), {joined} FROM found""",
            *parameters,
        )
        rows: list[list[Any]] = msgspec.json.decode(text)
        for row, line in zip(rows, data.split(b"\n"), strict=True) if data is not None else ():
            row.append(line or None)
        return rows

    async def script(self, sql: str) -> None:
        self.cursor.execute(migration(sql)).fetchall()

    async def numbers(self, count: int) -> Sequence[int]:
        last = await self.value(
            "UPDATE counters SET value = value + $1 WHERE name = 'numbers' RETURNING value", count
        )
        self.database.last_number = last
        return range(last - count + 1, last + 1)

    async def skip_numbers(self, through: int) -> None:
        await self.run("UPDATE counters SET value = max(value, $1) WHERE name = 'numbers'", through)

    async def lock_schema(self) -> None:
        """A write transaction already excludes every other."""


class Sqlite(Database):
    dialect = "sqlite"

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not path.exists():
            path.touch(mode=0o600)
        self._writer = ThreadPoolExecutor(1, "arauto-write")
        self._hot_reader = ThreadPoolExecutor(1, "arauto-load")
        self._readers = ThreadPoolExecutor(3, "arauto-read")
        self._connections: dict[int, apsw.Connection] = {}
        # The merged statements that the writer's connection has.
        self._merged: set[str] = set()
        # Only a guess, as another process may have drawn more. A wrong one fails `write_if`'s condition.
        self.last_number = 0

    async def write[T](self, work: Work[T], *, hot: bool = False) -> T:
        return await self._queue(self._writer, partial(self._transact, work, "BEGIN IMMEDIATE"), hot)

    async def read[T](self, work: Work[T], *, hot: bool = False) -> T:
        threads = self._hot_reader if hot else self._readers
        return await self._queue(threads, partial(self._transact, work, "BEGIN"), hot)

    async def write_if(
        self, condition: Condition, count: int, *statements: Statement
    ) -> Sequence[int] | None:
        """One statement, since after each the writer's thread would wait for a busy loop to hand over the GIL."""
        wanted = {sql: rows for sql, rows in statements if rows}
        merged, last = merge_if(condition.sql, tuple(wanted)), self.last_number
        values = merged.values([*condition.parameters, count, last, *wanted.values()])

        def run(connection: apsw.Connection) -> Sequence[int] | None:
            if merged.call not in self._merged:
                connection.execute(merged.create)
                self._merged.add(merged.call)
            before = connection.total_changes()
            connection.execute(merged.call, values)
            if connection.total_changes() == before:
                return None
            self.last_number = last + count
            return range(last + 1, last + count + 1)

        return await self._queue(self._writer, run, hot=True)

    async def _queue[T](
        self, threads: ThreadPoolExecutor, use: Callable[[apsw.Connection], T], hot: bool
    ) -> T:
        loop, deadline = asyncio.get_running_loop(), monotonic() + WAIT_SECONDS
        with self._in_line(hot):
            return await loop.run_in_executor(threads, self._use, use, threads is self._writer, deadline)

    async def close(self) -> None:
        for threads in (self._writer, self._hot_reader, self._readers):
            await asyncio.to_thread(threads.shutdown)
        while self._connections:
            self._connections.popitem()[1].close()

    def _connect(self, writes: bool) -> apsw.Connection:
        connection = apsw.Connection(str(self.path), statementcachesize=256)
        connection.set_busy_timeout(WAIT_SECONDS * 1000)
        connection.execute(_PRAGMAS).fetchall()
        if writes:
            connection.pragma("journal_mode", "WAL")
            # In pages. A large commit may outgrow the default cache, and a larger cache would gain nothing.
            connection.pragma("cache_spill", 2_000)
        self._connections[threading.get_ident()] = connection
        return connection

    def _use[T](self, use: Callable[[apsw.Connection], T], writes: bool, deadline: float) -> T:
        # Behind a lock that another program holds, each in the queue would wait out a timeout of its own.
        if monotonic() > deadline:
            raise unavailable(f"it has been busy for {WAIT_SECONDS} s")
        try:
            return use(self._connections.get(threading.get_ident()) or self._connect(writes))
        except _OUTAGES as error:
            raise unavailable(error) from error

    def _transact[T](self, work: Work[T], begin: str, connection: apsw.Connection) -> T:
        tx = _Tx(self, connection)
        tx.cursor.execute(begin)
        try:
            # Nothing that a `_Tx` offers suspends, so one step runs the function to its end.
            work(tx).send(None)
            raise RuntimeError("a transaction awaited something other than its Tx")
        except StopIteration as end:
            tx.cursor.execute("COMMIT")
            return cast(T, end.value)
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
