"""The PostgreSQL dialect. It keeps no session state, so it works behind a transaction pooler."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar, cast
from uuid import uuid4

import asyncpg
from asyncpg import exceptions

from arauto.errors import Unavailable
from arauto.store.database import (
    ROWS,
    WAIT_SECONDS,
    Database,
    Row,
    Statement,
    Tx,
    Work,
    columns_of,
    parameter_count,
    unavailable,
)

T = TypeVar("T")

# Every statement here is written for an index. A plan cached while a table was still small would
# otherwise go on scanning it as it grows.
_PLANS = (
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;"
    "SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;"
)
_PATIENCE = f"SET LOCAL lock_timeout = {WAIT_SECONDS * 1000};"
_HOT = "SET LOCAL plan_cache_mode = force_generic_plan;"
# The timeout frees the locks of a frozen node well within a lease.
_WRITE = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 4000;"
    f"{_PATIENCE}{_PLANS}"
)
_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_PATIENCE}{_PLANS}"
_STATEMENT_SECONDS = 60
_SCHEMA_LOCK = int.from_bytes(b"arauto")
_CHANNEL = "arauto"

_OUTAGES = (
    OSError,
    exceptions.PostgresConnectionError,
    exceptions.OperatorInterventionError,
    exceptions.InsufficientResourcesError,
    exceptions.TransactionRollbackError,
    exceptions.InvalidTransactionStateError,
    exceptions.PostgresSystemError,
    # A lock's timeout, or a database that takes no connections for now.
    exceptions.ObjectNotInPrerequisiteStateError,
    # A changed password, or a database that is being restored.
    exceptions.InvalidAuthorizationSpecificationError,
    exceptions.InvalidCatalogNameError,
    # Another node has migrated a table.
    exceptions.InvalidCachedStatementError,
)


@lru_cache(maxsize=1024)
def _translate(sql: str) -> tuple[str, list[tuple[int, int]]]:
    """The PostgreSQL text, and the (parameter, width) of each `rows` form, which becomes an array a column."""
    tables: list[tuple[int, int]] = []
    count = parameter_count(sql)

    def table(match: re.Match[str]) -> str:
        nonlocal count
        columns = columns_of(match)
        numbers = [int(match[1]), *range(count + 1, count + len(columns))]
        count += len(columns) - 1
        tables.append((numbers[0] - 1, len(columns)))
        arrays = ", ".join(f"${number}::{kind}[]" for number, (_, kind) in zip(numbers, columns, strict=True))
        return f"(SELECT * FROM unnest({arrays}) AS u({', '.join(name for name, _ in columns)}))"

    return ROWS.sub(table, sql), tables


@lru_cache(maxsize=256)
def _merge(statements: tuple[str, ...]) -> str:
    parts = (f"w{n} AS ({sql.replace('$1', f'${n}')})" for n, sql in enumerate(statements, 1))
    return f"WITH {', '.join(parts)} SELECT"


class _Tx(Tx):
    def __init__(self, database: Database, connection: Any) -> None:
        super().__init__(database)
        self.connection = connection

    async def all(self, sql: str, *parameters: Any) -> Sequence[Row]:
        text, tables = _translate(sql)
        values = list(parameters)
        for parameter, width in tables:
            values[parameter], *others = (
                zip(*values[parameter], strict=True) if values[parameter] else [()] * width
            )
            values += others
        return cast(Sequence[Row], await self.connection.fetch(text, *values))

    async def together(self, *statements: Statement) -> None:
        if wanted := {sql: rows for sql, rows in statements if rows}:
            await self.all(_merge(tuple(wanted)), *wanted.values())

    async def script(self, sql: str) -> None:
        await self.connection.execute(sql)

    async def numbers(self, count: int) -> Sequence[int]:
        sql = "SELECT array_agg(nextval('numbers')) FROM generate_series(1, $1::bigint)"
        return sorted(await self.value(sql, count) or ())

    async def skip_numbers(self, through: int) -> None:
        # ALTER holds other nodes' `nextval` off, so the series cannot be set back by a race.
        await self.script("ALTER SEQUENCE numbers CACHE 1")
        await self.run("SELECT setval('numbers', greatest($1::bigint, last_value)) FROM numbers", through)

    async def lock_schema(self) -> None:
        await self.script("SET LOCAL lock_timeout = 0")
        await self.run("SELECT pg_advisory_xact_lock($1)", _SCHEMA_LOCK)


async def _keep_session(connection: Any) -> None:
    """Stands in for the pool's reset, a round trip that has nothing to undo here."""


async def _roll_back(connection: Any, error: BaseException) -> None:
    """Or drops the connection: asyncpg would wait without end for a silent server to confirm a cancellation."""
    # A primary that has become a standby keeps its connections.
    sound = not isinstance(error, TimeoutError | exceptions.ReadOnlySQLTransactionError)
    with suppress(*_OUTAGES, exceptions.InterfaceError, exceptions.InternalClientError):
        if sound:
            async with asyncio.timeout(WAIT_SECONDS):
                await connection.execute("ROLLBACK")
            return
    # A connection that was lost has already left the pool.
    with suppress(exceptions.InterfaceError):
        connection.terminate()


async def _release(pool: asyncpg.Pool[asyncpg.Record], connection: Any) -> None:
    """The pool closes a connection that it cannot take back."""
    with suppress(*_OUTAGES, exceptions.InterfaceError, exceptions.InternalClientError):
        await pool.release(connection, timeout=WAIT_SECONDS)


class Postgres(Database):
    dialect = "postgres"

    def __init__(self, url: str) -> None:
        self._url = url
        self._name = uuid4().hex
        self._pools: dict[bool, asyncpg.Pool[asyncpg.Record]] = {}
        self._listener: asyncpg.Connection[asyncpg.Record] | None = None
        self._hint: asyncio.Task[None] | None = None
        self._hint_again = False
        self._releases: set[asyncio.Task[None]] = set()
        self._begin_write = _WRITE
        self._pooled = False

    async def connect(self) -> None:
        probe = await asyncpg.connect(self._url, timeout=WAIT_SECONDS, statement_cache_size=0)
        try:
            async with probe.transaction():
                # A pooler greets with a process id of its own making.
                self._pooled = probe.get_server_pid() != await probe.fetchval("SELECT pg_backend_pid()")
                if await probe.fetchval("SHOW synchronous_commit") == "off":
                    self._begin_write += "SET LOCAL synchronous_commit = on;"
        finally:
            await probe.close()
        self.hints = not self._pooled
        for hot, size in ((True, 4), (False, 6)):
            self._pools[hot] = await asyncpg.create_pool(
                self._url,
                min_size=0,
                max_size=size,
                timeout=WAIT_SECONDS,
                command_timeout=_STATEMENT_SECONDS,
                statement_cache_size=0 if self._pooled else 256,
                max_cached_statement_lifetime=0,
                reset=_keep_session,
                server_settings={"application_name": "arauto"},
            )

    async def write(self, work: Work[T], *, hot: bool = False) -> T:
        with self._in_line(hot):
            return await self._transact(work, self._begin_write, hot)

    async def read(self, work: Work[T], *, hot: bool = False) -> T:
        with self._in_line(hot):
            return await self._transact(work, _READ, hot)

    async def _transact(self, work: Work[T], begin: str, hot: bool) -> T:
        try:
            # The pool's own timeout and release each take turns of the loop, which are long when it is busy.
            async with asyncio.timeout(WAIT_SECONDS):
                connection = await self._pools[hot].acquire()
            try:
                await connection.execute(begin + _HOT if hot else begin)
                result = await work(_Tx(self, connection))
                await connection.execute("COMMIT")
                return result
            except BaseException as error:
                await _roll_back(connection, error)
                raise
            finally:
                release = asyncio.create_task(_release(self._pools[hot], connection))
                self._releases.add(release)
                release.add_done_callback(self._releases.discard)
                if not hot:
                    await asyncio.shield(release)
        except (*_OUTAGES, exceptions.InterfaceError, exceptions.InternalClientError) as error:
            raise unavailable(str(error) or type(error).__name__) from error

    def notify(self) -> None:
        self._hint_again = not self._pooled
        if self._hint_again and (self._hint is None or self._hint.done()):
            self._hint = asyncio.create_task(self._send_hints())

    async def _send_hints(self) -> None:
        sql = f"SET LOCAL synchronous_commit = off; NOTIFY {_CHANNEL}, '{self._name}'"
        while self._hint_again:
            self._hint_again = False
            with suppress(Unavailable):
                await self._transact(lambda tx: tx.script(sql), "BEGIN;", hot=True)

    async def listen(self, hinted: Callable[[], None]) -> None:
        if self._pooled or (self._listener and not self._listener.is_closed()):
            return

        def heard(_connection: object, _pid: int, _channel: str, sender: object) -> None:
            if sender != self._name:
                hinted()

        with suppress(*_OUTAGES, exceptions.InterfaceError, exceptions.InternalClientError):
            self._listener = await asyncpg.connect(self._url, timeout=1, command_timeout=WAIT_SECONDS)
            await self._listener.add_listener(_CHANNEL, heard)

    async def close(self) -> None:
        if self._hint:
            await self._hint
        await asyncio.gather(*self._releases)
        if self._listener:
            self._listener.terminate()
        for pool in self._pools.values():
            pool.terminate()
