"""The SQLite dialect: one writer thread, a few reader threads."""

import asyncio
import re
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from time import monotonic
from typing import Any, cast

import apsw
import msgspec

from arauto.store.database import (
    PARAMETER,
    ROWS,
    WAIT_SECONDS,
    Database,
    Row,
    Tx,
    Work,
    columns_of,
    parameter_count,
    unavailable,
)

_PRAGMAS = """
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA journal_size_limit = 33554432;
"""
_OUTAGES = (
    apsw.BusyError,
    apsw.FullError,
    apsw.IOError,
    apsw.CantOpenError,
    apsw.ReadOnlyError,
    apsw.ProtocolError,
)

_QUERY_FORMS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"= ANY\((\$\d+)::\w+\[\]\)", r"IN (SELECT unnest(\1))"),
        (r"::\w+(\[\])?", ""),
        (r"\((\w+), (\w+)\) > \((\$\d+), (\$\d+)\) AND \1 <= \3", r"\1 = \3 AND \2 > \4"),
        (r"SELECT unnest\((\$\d+)\)", r"SELECT value FROM json_each(CAST(\1 AS TEXT))"),
        (r"= ANY\(ARRAY\(", "IN (SELECT * FROM ("),
        # One writer at a time makes row locks needless.
        (r"FOR (NO KEY UPDATE|KEY SHARE|UPDATE)( OF \w+)?( SKIP LOCKED)?", ""),
    ]
]
_TYPES = {
    "bigserial PRIMARY KEY": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "bigint": "INTEGER",
    "boolean": "INTEGER",
    "bytea": "BLOB",
}
_encode = msgspec.json.encode


@lru_cache(maxsize=1024)
def _translate(sql: str) -> tuple[str, list[tuple[int, int]]]:
    """The SQLite text, and the (parameter, column) of each `rows` column that holds bytes.

    Rows travel as one JSON text, so a statement's text never varies and SQLite takes the rows apart
    without the GIL. Bytes cannot be JSON: they travel end to end in an extra parameter.
    """
    blobs: list[tuple[int, int]] = []
    count = parameter_count(sql)

    def table(match: re.Match[str]) -> str:
        columns = columns_of(match)
        picks = []
        for index, (name, kind) in enumerate(columns):
            pick = f"value->>{index}"
            if kind == "bytea":
                blobs.append((int(match[1]) - 1, index))
                pick = f"substr(${count + len(blobs)}, {pick}, value->>{len(columns)})"
            picks.append(f"{pick} AS {name}")
        return f"(SELECT {', '.join(picks)} FROM jsonb_each(CAST(${match[1]} AS TEXT)))"

    sql = ROWS.sub(table, sql)
    for pattern, replacement in _QUERY_FORMS:
        sql = pattern.sub(replacement, sql)
    return PARAMETER.sub(r"?\1", sql), blobs


class _Tx(Tx):
    def __init__(self, database: Database, connection: apsw.Connection) -> None:
        super().__init__(database)
        self.cursor = connection.cursor()

    async def all(self, sql: str, *parameters: Any) -> Sequence[Row]:
        text, blobs = _translate(sql)
        values = list(parameters)
        for parameter, index in blobs:
            columns: list[Any] = list(zip(*values[parameter], strict=True))
            lengths = list(map(len, columns[index]))
            values.append(b"".join(columns[index]))
            columns[index] = accumulate(lengths, initial=1)
            values[parameter] = list(zip(*columns, lengths, strict=False))
        return self.cursor.execute(text, [_encode(v) if type(v) is list else v for v in values]).fetchall()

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
        for name, ours in _TYPES.items():
            sql = re.sub(rf"\b{name}\b", ours, sql)
        self.cursor.execute(sql).fetchall()

    async def numbers(self, count: int) -> Sequence[int]:
        last = await self.value(
            "UPDATE counters SET value = value + $1 WHERE name = 'numbers' RETURNING value", count
        )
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

    async def write[T](self, work: Work[T], *, hot: bool = False) -> T:
        return await self._queue(self._writer, work, True, hot)

    async def read[T](self, work: Work[T], *, hot: bool = False) -> T:
        return await self._queue(self._hot_reader if hot else self._readers, work, False, hot)

    async def _queue[T](self, threads: ThreadPoolExecutor, work: Work[T], writes: bool, hot: bool) -> T:
        loop, deadline = asyncio.get_running_loop(), monotonic() + WAIT_SECONDS
        with self._in_line(hot):
            return await loop.run_in_executor(threads, self._transact, work, writes, deadline)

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
            connection.pragma("cache_size", -8_000)
        self._connections[threading.get_ident()] = connection
        return connection

    def _transact[T](self, work: Work[T], writes: bool, deadline: float) -> T:
        # Behind a lock that another program holds, each in the queue would wait out a timeout of its own.
        if monotonic() > deadline:
            raise unavailable(f"it has been busy for {WAIT_SECONDS} s")
        try:
            connection = self._connections.get(threading.get_ident()) or self._connect(writes)
            tx = _Tx(self, connection)
            tx.cursor.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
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
        except _OUTAGES as error:
            raise unavailable(error) from error
