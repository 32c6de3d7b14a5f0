"""Runs a statement on the connection that the application holds, whichever library made it.

A library is recognised by the names of its classes, so that none is imported that the application does not use.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

Values = Mapping[str, object]


@dataclass(frozen=True)
class Driver:
    dialect: Callable[[Any], str]
    # A format for a parameter, from its `name` and `number`.
    placeholder: str
    execute: Callable[[Any, str, Values], Any]
    is_async: bool = False


def _positional(connection: Any, sql: str, values: Values) -> Any:
    return connection.execute(sql, tuple(values.values()))


def _asyncpg(connection: Any, sql: str, values: Values) -> Any:
    return connection.execute(sql, *values.values())


def _sqlalchemy(connection: Any, sql: str, values: Values) -> Any:
    # Not a lazy import, which would fail tools that inspect this module where SQLAlchemy is absent.
    from sqlalchemy import text

    # text() takes a colon for the start of a parameter.
    return connection.execute(text(sql if values else sql.replace(":", r"\:")), values)


def _django(connection: Any, sql: str, values: Values) -> None:
    with connection.cursor() as cursor:
        cursor.execute(sql, list(values.values()) or None)


def _postgresql(_: object) -> str:
    return "postgresql"


def _of_session(session: Any) -> str:
    return str(session.get_bind().dialect.name)


_SQLITE = Driver(lambda _: "sqlite", "?", _positional)
_PSYCOPG = Driver(_postgresql, "%s", _positional)
_ASYNC_PSYCOPG = Driver(_postgresql, "%s", _positional, is_async=True)
_ASYNCPG = Driver(_postgresql, "${number}", _asyncpg, is_async=True)
_SESSION = Driver(_of_session, ":{name}", _sqlalchemy)
_ASYNC_SESSION = Driver(_of_session, ":{name}", _sqlalchemy, is_async=True)
_DJANGO = Driver(attrgetter("vendor"), "%s", _django)

# Pools and engines are left out: they would write the row in a transaction of its own.
_DRIVERS = {
    ("sqlite3", "Connection"): _SQLITE,
    ("sqlite3", "Cursor"): _SQLITE,
    ("psycopg", "Connection"): _PSYCOPG,
    ("psycopg", "Cursor"): _PSYCOPG,
    ("psycopg", "AsyncConnection"): _ASYNC_PSYCOPG,
    ("psycopg", "AsyncCursor"): _ASYNC_PSYCOPG,
    ("asyncpg", "Connection"): _ASYNCPG,
    ("asyncpg", "PoolConnectionProxy"): _ASYNCPG,
    ("sqlalchemy", "Connection"): Driver(attrgetter("dialect.name"), ":{name}", _sqlalchemy),
    ("sqlalchemy", "AsyncConnection"): Driver(
        attrgetter("dialect.name"), ":{name}", _sqlalchemy, is_async=True
    ),
    ("sqlalchemy", "Session"): _SESSION,
    ("sqlalchemy", "scoped_session"): _SESSION,
    ("sqlalchemy", "AsyncSession"): _ASYNC_SESSION,
    ("sqlalchemy", "async_scoped_session"): _ASYNC_SESSION,
    ("django", "ConnectionProxy"): _DJANGO,
    ("django", "BaseDatabaseWrapper"): _DJANGO,
}


def driver_of(connection: object, *, is_async: bool) -> Driver:
    kind = type(connection)
    for base in kind.__mro__:
        if driver := _DRIVERS.get((base.__module__.partition(".")[0], base.__name__)):
            if driver.is_async == is_async:
                return driver
            advice = "await apublish or acreate_table" if driver.is_async else "call publish or create_table"
            raise TypeError(f"With this {kind.__name__}, {advice}.")
    raise TypeError(
        "The outbox needs the connection or session that holds your transaction, from psycopg, asyncpg, "
        f"sqlite3, SQLAlchemy or Django. It was given a {kind.__module__}.{kind.__name__}."
    )
