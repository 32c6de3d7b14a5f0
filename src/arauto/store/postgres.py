"""The PostgreSQL dialect. Behind a transaction pooler it keeps no session state."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast
from uuid import uuid4

import asyncpg
from asyncpg import exceptions

from arauto.errors import Unavailable
from arauto.store.database import (
    WAIT_SECONDS,
    Condition,
    Database,
    Row,
    Statement,
    Tx,
    Work,
    unavailable,
)
from arauto.store.postgres_sql import NUMBERS, bind, merge, merge_if

# Every statement here is written for an index. A plan cached while a table was still small would
# otherwise go on scanning it as it grows.
_SETTINGS = {
    **dict.fromkeys(
        ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "enable_bitmapscan", "jit"), "off"
    ),
    # In pages. A flood would otherwise leave gigabytes for the kernel to flush at once, with every commit behind them.
    "backend_flush_after": "32",
    "lock_timeout": str(WAIT_SECONDS * 1000),
}
_HOT = {"plan_cache_mode": "force_generic_plan"}
# It frees the locks of a frozen node well within a lease.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 4000;"
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
# The default, pglz, is half of the database's work on large events.
_HAS_LZ4 = "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"
_STATEMENT_SECONDS = 60
_SCHEMA_LOCK = int.from_bytes(b"arauto")
_CHANNEL = "arauto"
# A plan made for a handful of rows reads them all, and autovacuum comes by only once a minute.
_GROWING = ["pending", "schedules", "events", "deliveries", "attempts", "tallies", "tenants", "endpoints"]
_OUTGROWN = """SELECT relname::text FROM pg_class WHERE oid = ANY($1::text[]::regclass[])
    AND reltuples BETWEEN 0 AND 1000 AND pg_stat_get_live_tuples(oid) > 2000 AND pg_has_role(relowner, 'USAGE')"""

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
    # What asyncpg raises on a connection that it has found closed.
    exceptions.InterfaceError,
    exceptions.InternalClientError,
)


class _Tx(Tx):
    def __init__(self, database: Database, connection: Any) -> None:
        super().__init__(database)
        self.connection = connection

    async def all(self, sql: str, *parameters: Any) -> Sequence[Row]:
        text, values = bind(sql, parameters)
        return cast(Sequence[Row], await self.connection.fetch(text, *values))

    async def together(self, *statements: Statement) -> None:
        if wanted := {sql: rows for sql, rows in statements if rows}:
            await self.all(merge(tuple(wanted)), *wanted.values())

    async def script(self, sql: str) -> None:
        await self.connection.execute(sql)

    async def numbers(self, count: int) -> Sequence[int]:
        return cast(Sequence[int], await self.value(f"SELECT {NUMBERS.format(count='$1')}", count))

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
    with suppress(*_OUTAGES):
        if sound:
            async with asyncio.timeout(WAIT_SECONDS):
                await connection.execute("ROLLBACK")
            return
    # A connection that was lost has already left the pool.
    with suppress(exceptions.InterfaceError):
        connection.terminate()


async def _release(pool: asyncpg.Pool[asyncpg.Record], connection: Any) -> None:
    """The pool closes a connection that it cannot take back."""
    with suppress(*_OUTAGES):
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
        # Hot connections that came free in this turn of the loop, in which the next commit usually begins.
        self._spares: list[Any] = []
        self._pooled = False
        # What a transaction sets for itself, on a hot connection and on another.
        self._local: dict[bool, str] = {}

    async def connect(self) -> None:
        settings = dict(_SETTINGS)
        probe = await asyncpg.connect(self._url, timeout=WAIT_SECONDS, statement_cache_size=0)
        try:
            async with probe.transaction():
                # A pooler greets with a process id of its own making.
                self._pooled = probe.get_server_pid() != await probe.fetchval("SELECT pg_backend_pid()")
                if await probe.fetchval("SHOW synchronous_commit") == "off":
                    settings["synchronous_commit"] = "on"
                if await probe.fetchval(_HAS_LZ4):
                    settings["default_toast_compression"] = "lz4"
        finally:
            await probe.close()
        self.hints = not self._pooled
        for hot, size in ((True, 4), (False, 6)):
            own, session = settings | _HOT if hot else settings, {"application_name": "arauto"}
            if self._pooled:
                self._local[hot] = "".join(f"SET LOCAL {name} = {value};" for name, value in own.items())
            else:
                session |= own | {"default_transaction_isolation": "read committed"}
            self._pools[hot] = await asyncpg.create_pool(
                self._url,
                min_size=0,
                max_size=size,
                timeout=WAIT_SECONDS,
                command_timeout=_STATEMENT_SECONDS,
                statement_cache_size=0 if self._pooled else 256,
                max_cached_statement_lifetime=0,
                reset=_keep_session,
                server_settings=session,
            )

    async def write[T](self, work: Work[T], *, hot: bool = False) -> T:
        with self._in_line(hot):
            return await self._transact(work, _WRITE, hot)

    async def read[T](self, work: Work[T], *, hot: bool = False) -> T:
        with self._in_line(hot):
            return await self._transact(work, _READ, hot)

    async def write_if(
        self, condition: Condition, count: int, *statements: Statement
    ) -> Sequence[int] | None:
        wanted = {sql: rows for sql, rows in statements if rows}
        parameters = [*condition.parameters, count, *wanted.values()]
        text, values = bind(merge_if(condition.sql, tuple(wanted)), parameters)
        begin = _WRITE if self._pooled or condition.first else None

        async def work(tx: Any) -> Sequence[int] | None:
            return cast(Sequence[int] | None, await tx.connection.fetchval(text, *values))

        try:
            return await self._transact(work, begin, True, condition.first or "")
        except exceptions.UniqueViolationError:
            return None

    async def _transact[T](self, work: Work[T], begin: str | None, hot: bool, first: str = "") -> T:
        """Without `begin`, the work is one statement."""
        try:
            if hot and self._spares:
                connection = self._spares.pop()
            else:
                # The pool's own timeout would take turns of the loop, which are long when it is busy.
                async with asyncio.timeout(WAIT_SECONDS):
                    connection = await self._pools[hot].acquire()
            try:
                if begin:
                    await connection.execute(begin + self._local.get(hot, "") + first)
                result = await work(_Tx(self, connection))
                if begin:
                    await connection.execute("COMMIT")
            except BaseException as error:
                try:
                    await _roll_back(connection, error)
                finally:
                    await asyncio.shield(self._give_back(hot, connection))
                raise
            if hot:
                self._spares.append(connection)
                asyncio.get_running_loop().call_soon(self._give_back_spares)
            else:
                await asyncio.shield(self._give_back(hot, connection))
            return result
        except _OUTAGES as error:
            raise unavailable(str(error) or type(error).__name__) from error

    def _give_back(self, hot: bool, connection: Any) -> asyncio.Task[None]:
        release = asyncio.create_task(_release(self._pools[hot], connection))
        self._releases.add(release)
        release.add_done_callback(self._releases.discard)
        return release

    def _give_back_spares(self) -> None:
        while self._spares:
            self._give_back(True, self._spares.pop())

    async def renew_statistics(self) -> None:
        if outgrown := await self.read(lambda tx: tx.column(_OUTGROWN, _GROWING)):
            await self.write(lambda tx: tx.script(f"ANALYZE (SKIP_LOCKED) {', '.join(outgrown)}"))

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

        with suppress(*_OUTAGES):
            self._listener = await asyncpg.connect(self._url, timeout=1, command_timeout=WAIT_SECONDS)
            await self._listener.add_listener(_CHANNEL, heard)

    async def close(self) -> None:
        if self._hint:
            await self._hint
        self._give_back_spares()
        await asyncio.gather(*self._releases)
        if self._listener:
            self._listener.terminate()
        for pool in self._pools.values():
            pool.terminate()
