"""Moving a SQLite database to PostgreSQL. The two catalogs say what there is, so no table can be forgotten."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import asyncpg

from arauto.errors import SetupError
from arauto.store import sealed
from arauto.store.database import Row, Tx
from arauto.store.opening import connected, migrate, migrations, require_schema, unlock

_ROWS_AT_ONCE = 5_000
_BYTES_AT_ONCE = 4 * 1024 * 1024

# Told of the table being copied, the rows done and the rows in all.
Progress = Callable[[str, int, int], None]


class Copied(NamedTuple):
    rows: dict[str, int]
    endpoints: int


async def copy(location: str, secret_key: str | None, url: str, progress: Progress) -> Copied:
    """In one transaction. The source's rows are left as they are, and no server can open it meanwhile."""
    async with connected(location) as database:
        await require_schema(database)
        key, _ = await database.read(lambda tx: unlock(tx, location, secret_key))

    async def work(tx: Tx) -> Copied:
        await tx.script("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL enable_seqscan = on")
        await tx.lock_schema()
        if tables := await _columns(tx):
            raise SetupError(
                f"The target is not empty: it has the table {min(tables)}. Create a new database."
            )
        await migrate(tx, migrations()[: _value(source, "SELECT max(version) FROM schema_versions")])
        counts = await _copy_tables(tx, source, progress)
        counts["counters"] -= await _continue_sequences(tx, source)
        endpoints = await sealed.count_opened(tx, (await unlock(tx, url, key))[1])
        for table in counts:
            await tx.script(f'ANALYZE "{table}"')
        return Copied(counts, endpoints)

    with _alone(Path(location).expanduser()) as source:
        async with connected(url, "The target") as target:
            try:
                return await target.write(work)
            except (asyncpg.PostgresError, apsw.Error) as error:
                # Only the first line: the detail quotes the row.
                raise SetupError(f"Nothing was copied: {str(error).splitlines()[0]}") from None


@contextmanager
def _alone(path: Path) -> Iterator[apsw.Connection]:
    """In WAL mode every open connection holds a shared lock, so this sees even a server that is frozen."""
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as connection:
        try:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").fetchall()
        except apsw.BusyError:
            raise SetupError(
                f"{path} is in use. Stop Arauto first, or what it accepts from now on would be left behind."
            ) from None
        yield connection


async def _copy_tables(tx: Tx, source: apsw.Connection, progress: Progress) -> dict[str, int]:
    tables = await _columns(tx)
    sql = """SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*'"""
    ours = {(table, column) for table, columns in tables.items() for column in columns}
    if strays := ours ^ set(source.execute(sql)):
        raise SetupError(f"Nothing was copied: only one of the schemas has {'.'.join(min(strays))}.")
    counts = {table: _value(source, f'SELECT count(*) FROM "{table}"') for table in tables}
    done, total = 0, sum(counts.values())
    for table, columns in tables.items():
        names = ", ".join(f'"{name}"' for name in columns)
        kinds = ", ".join(f'"{name}" {"int8" if kind == "bool" else kind}' for name, kind in columns.items())
        picks = ", ".join(f'"{name}"{" <> 0" if kind == "bool" else ""}' for name, kind in columns.items())
        # The migrations put a few rows of their own in.
        await tx.run(f'DELETE FROM "{table}"')
        for rows in _batches(source, f'SELECT {names} FROM "{table}"'):
            await tx.run(f'INSERT INTO "{table}" ({names}) SELECT {picks} FROM rows($1: {kinds}) AS r', rows)
            progress(table, done := done + len(rows), total)
        if (stored := await tx.value(f'SELECT count(*) FROM "{table}"')) != counts[table]:
            raise SetupError(f"Nothing was copied: {table} has {counts[table]} rows, and {stored} arrived.")
    return counts


async def _continue_sequences(tx: Tx, source: apsw.Connection) -> int:
    """Returns how many rows of `counters`, SQLite's stand-ins for sequences, became sequences."""
    for table, last in source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0").fetchall():
        key = _value(source, f"SELECT name FROM pragma_table_info('{table}') WHERE pk")
        await tx.run("SELECT setval(pg_get_serial_sequence($1, $2), $3)", table, key, last)
    moved = await tx.all(
        """WITH moved AS (DELETE FROM counters WHERE name IN
             (SELECT sequencename FROM pg_sequences WHERE schemaname = current_schema()) RETURNING name, value)
           SELECT setval(name::regclass, greatest(value, 1), value > 0) FROM moved"""
    )
    return len(moved)


async def _columns(tx: Tx) -> dict[str, dict[str, str]]:
    """The type of each column of each table."""
    tables: dict[str, dict[str, str]] = {}
    for table, name, kind in await tx.all(
        """SELECT table_name, column_name, udt_name FROM information_schema.columns
           WHERE table_schema = current_schema() AND table_name IN
             (SELECT tablename FROM pg_tables WHERE schemaname = current_schema())
           ORDER BY table_name, ordinal_position"""
    ):
        tables.setdefault(table, {})[name] = kind
    return tables


def _batches(source: apsw.Connection, sql: str) -> Iterator[list[Row]]:
    rows: list[Row] = []
    size = 0
    for row in source.execute(sql):
        rows.append(row)
        size += sum([len(value) for value in row if isinstance(value, str | bytes)])
        if len(rows) == _ROWS_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _value(source: apsw.Connection, sql: str) -> Any:
    return source.execute(sql).get
