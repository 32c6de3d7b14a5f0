"""Plain SQL on a server's database, SQLite or PostgreSQL."""

import asyncio
from contextlib import closing
from typing import Any

import apsw
import asyncpg

from arauto.store.opening import is_postgres

_BUSY_TIMEOUT_MS = 30_000


class Database:
    def __init__(self, location: str) -> None:
        self._location = location
        self.is_postgres = is_postgres(location)

    def run(self, *statements: str) -> list[tuple[Any, ...]]:
        """Runs them on one connection, and gives the rows of the last."""
        if self.is_postgres:
            return asyncio.run(self._run_on_postgres(statements))
        with closing(apsw.Connection(self._location, flags=apsw.SQLITE_OPEN_READWRITE)) as connection:
            connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
            return [list(connection.execute(sql)) for sql in statements][-1]

    def size(self) -> int:
        """Tables and indexes, without the write-ahead log, whose size does not follow the history's."""
        if self.is_postgres:
            return int(self.run("SELECT pg_database_size(current_database())")[0][0])
        return int(self.run("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    def columns(self, table: str) -> list[str]:
        if self.is_postgres:
            sql = f"""SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass
                      AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        else:
            sql = f"SELECT name FROM pragma_table_info('{table}')"
        return [name for (name,) in self.run(sql)]

    async def _run_on_postgres(self, statements: tuple[str, ...]) -> list[tuple[Any, ...]]:
        connection = await asyncpg.connect(self._location, timeout=30)
        try:
            results = [await connection.fetch(sql) for sql in statements]
            return [tuple(row) for row in results[-1]]
        finally:
            await connection.close()
