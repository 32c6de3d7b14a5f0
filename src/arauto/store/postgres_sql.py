"""Our own forms of SQL, as PostgreSQL takes them."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from msgspec.json import encode

from arauto.store.database import DRAWN, ROWS, columns_of, parameter_count

NUMBERS = "ARRAY(SELECT nextval('numbers') FROM generate_series(1, {count}::bigint) ORDER BY 1)"
_AS_LITERAL = {"bigint": "bigint", DRAWN: "bigint", "boolean": "boolean"}

type _Column = tuple[Any, ...]
type _Writer = Callable[[_Column], object]


def bind(sql: str, parameters: Sequence[Any]) -> tuple[str, list[Any]]:
    text, tables = _translate(sql)
    values = list(parameters)
    for parameter, writers in tables:
        rows = values[parameter]
        columns = zip(*rows, strict=True) if rows else [()] * len(writers)
        values[parameter], *others = [write(column) for write, column in zip(writers, columns, strict=True)]
        values += others
    return text, values


def _literal(column: _Column) -> str:
    """asyncpg is slow with each number of an array. A float here fails the statement."""
    return f"{{{encode(column)[1:-1].decode()}}}"


def _shortened(column: _Column) -> _Column:
    """Most of a commit's text columns hold one value."""
    return column[:1] if column and column.count(column[0]) == len(column) else column


@lru_cache(maxsize=1024)
def _translate(sql: str) -> tuple[str, list[tuple[int, list[_Writer]]]]:
    """The text, and each `rows` form's parameter with what turns each of its columns into an array."""
    tables: list[tuple[int, list[_Writer]]] = []
    count = parameter_count(sql)

    def table(match: re.Match[str]) -> str:
        nonlocal count
        columns = columns_of(match)
        numbers = [int(match[1]), *range(count + 1, count + len(columns))]
        count += len(columns) - 1
        arrays, picks, writers = list[str](), list[str](), list[_Writer]()
        for number, (name, kind) in zip(numbers, columns, strict=True):
            array, pick = f"${number}::{kind}[]", name
            if kind in _AS_LITERAL:
                array = f"${number}::text::{_AS_LITERAL[kind]}[]"
                writers.append(_literal)
            elif kind == "text" and picks:
                # `unnest` fills a shortened column up with NULL.
                pick = f"coalesce({name}, CASE WHEN cardinality({array}) = 1 THEN ({array})[1] END) AS {name}"
                writers.append(_shortened)
            else:
                writers.append(tuple)
            arrays.append(f"unnest({array}) AS {name}")
            picks.append(pick)
        tables.append((numbers[0] - 1, writers))
        return f"(SELECT {', '.join(picks)} FROM (SELECT {', '.join(arrays)}) AS u)"

    return ROWS.sub(table, sql), tables


def _writes(statements: Sequence[str], after: int) -> list[str]:
    return [f"w{n} AS ({sql.replace('$1', f'${after + n}')})" for n, sql in enumerate(statements, 1)]


@lru_cache(maxsize=256)
def merge(statements: tuple[str, ...]) -> str:
    return f"WITH {', '.join(_writes(statements, 0))} SELECT"


def _if_drawn(rows: re.Match[str]) -> str:
    picks = [
        f"(SELECT n FROM drawn)[{name}] AS {name}" if kind == DRAWN else name
        for name, kind in columns_of(rows)
    ]
    return f"(SELECT {', '.join(picks)} FROM {rows[0]} AS given WHERE EXISTS (SELECT FROM drawn))"


@lru_cache(maxsize=256)
def merge_if(condition: str, statements: tuple[str, ...]) -> str:
    """Its parameters are the condition's, how many numbers to draw, and each statement's rows."""
    count = parameter_count(condition) + 1
    numbers = NUMBERS.format(count=f"${count}")
    drawn = f"drawn AS MATERIALIZED (SELECT {numbers} AS n FROM ({condition}) AS met)"
    writes = _writes([ROWS.sub(_if_drawn, sql) for sql in statements], count)
    return f"WITH {', '.join([drawn, *writes])} SELECT n FROM drawn"
