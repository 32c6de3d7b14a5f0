"""What the rest of the store needs from a database.

SQL is written once, for PostgreSQL, and `sqlite_sql.py` translates the few forms that differ. One form is
our own: `rows($1: a bigint, b text)` is a table made from a list of tuples.

A transaction is an `async` function of a `Tx`. SQLite runs the whole function on another thread, so it
may await nothing but its `Tx`, and must leave shared state alone: it returns what the caller is to apply.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from arauto.errors import Unavailable
from arauto.store.cipher import Cipher

type Row = Sequence[Any]
type Statement = tuple[str, Sequence[Row]]
type Work[T] = Callable[[Tx], Coroutine[Any, Any, T]]

ROWS = re.compile(r"rows\(\$(\d+):([^)]*)\)")
PARAMETER = re.compile(r"\$(\d+)")
# The type of a `rows` column of new event and delivery numbers. It is bigint, but see `Database.write_if`.
DRAWN = "drawn"

# For a connection, and again for a lock.
WAIT_SECONDS = 10
# Each holds a request in memory.
MOST_WAITING = 512


class Condition(NamedTuple):
    """Met if `sql` gives a row. `first` is a statement to run before it, so that it sees what that waited for."""

    sql: str
    parameters: list[Any]
    first: str | None = None


def columns_of(rows: re.Match[str]) -> list[list[str]]:
    """The `[name, type]` pairs of a `rows(…)` form."""
    return [column.split() for column in rows[2].split(",")]


def parameter_count(sql: str) -> int:
    return max(map(int, PARAMETER.findall(sql)), default=0)


def unavailable(cause: object) -> Unavailable:
    return Unavailable("The database cannot be used right now: {cause}", cause=cause)


class Tx(ABC):
    def __init__(self, database: Database) -> None:
        self.database = database

    @abstractmethod
    async def all(self, sql: str, *parameters: Any) -> Sequence[Row]: ...

    @abstractmethod
    async def script(self, sql: str) -> None:
        """Run a migration."""

    @abstractmethod
    async def numbers(self, count: int) -> Sequence[int]:
        """The next event and delivery numbers, ascending. Hold the tenants' locks first."""

    @abstractmethod
    async def skip_numbers(self, through: int) -> None:
        """Make every later number greater than `through`."""

    @abstractmethod
    async def lock_schema(self) -> None: ...

    async def run(self, sql: str, *parameters: Any) -> None:
        await self.all(sql, *parameters)

    async def many(self, sql: str, *parameters: Any, width: int, data_last: bool = False) -> Sequence[Row]:
        """`all` for a long result of `width` columns of numbers and text. The last may be events' data."""
        return await self.all(sql, *parameters)

    async def one(self, sql: str, *parameters: Any) -> Row | None:
        rows = await self.all(sql, *parameters)
        return rows[0] if rows else None

    async def value(self, sql: str, *parameters: Any) -> Any:
        rows = await self.all(sql, *parameters)
        return rows[0][0] if rows else None

    async def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in await self.all(sql, *parameters)]

    async def together(self, *statements: Statement) -> None:
        """Run writes that each take one `rows($1: …)` and do not depend on each other's effects."""
        for sql, rows in statements:
            if rows:
                await self.run(sql, rows)


class Database(ABC):
    """`hot` marks the delivery path, which has connections of its own so that slow pages cannot starve it."""

    dialect: str
    cipher: Cipher
    # Whether `notify` reaches other processes.
    hints = False
    _waiting = 0

    @abstractmethod
    async def write[T](self, work: Work[T], *, hot: bool = False) -> T:
        """Run `work` and commit it to disk, or roll it back if it raises."""

    @abstractmethod
    async def read[T](self, work: Work[T], *, hot: bool = False) -> T:
        """Run `work` on one snapshot."""

    @abstractmethod
    async def write_if(
        self, condition: Condition, count: int, *statements: Statement
    ) -> Sequence[int] | None:
        """If the condition is met, draws `count` numbers, runs the statements `together` and commits.

        A `drawn` column holds places among those numbers, from 1. Gives them, or None if nothing was written,
        which a dialect may also answer for reasons of its own.
        """

    @abstractmethod
    async def close(self) -> None: ...

    @contextmanager
    def _in_line(self, hot: bool) -> Iterator[None]:
        """Refuses at once when too many wait. The delivery path is never refused, as it bounds itself."""
        if self._waiting >= MOST_WAITING and not hot:
            raise unavailable(f"{MOST_WAITING} requests are waiting for it")
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    async def renew_statistics(self) -> None:
        """Tell the planner of tables that it takes for nearly empty and that no longer are, if it needs telling."""
        return

    def notify(self) -> None:
        """Hint to other nodes that there is work. They poll anyway, so a dialect may do nothing."""
        return

    async def listen(self, hinted: Callable[[], None]) -> None:
        """Call `hinted` on other nodes' hints. Safe to call again, which mends a lost connection."""
        return
