"""Our own forms of SQL, as PostgreSQL takes them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from arauto.store.database import DRAWN, ROWS, columns_of, parameter_count

NUMBERS = "ARRAY(SELECT nextval('numbers') FROM generate_series(1, {count}::bigint) ORDER BY 1)"


def bind(sql: str, parameters: Sequence[Any]) -> tuple[str, list[Any]]:
    text, tables = _translate(sql)
    values = list(parameters)
    for parameter, width in tables:
        rows = values[parameter]
        values[parameter], *others = zip(*rows, strict=True) if rows else [()] * width
        values += map(_shortened, others)
    return text, values


def _shortened(column: tuple[Any, ...]) -> tuple[Any, ...]:
    """About half of a commit's columns hold one value, and asyncpg is slow with each element of an array."""
    alike = column and not isinstance(column[0], bytes) and column.count(column[0]) == len(column)
    return column[:1] if alike else column


@lru_cache(maxsize=1024)
def _translate(sql: str) -> tuple[str, list[tuple[int, int]]]:
    """The text, and the (parameter, width) of each `rows` form, which becomes an array a column."""
    tables: list[tuple[int, int]] = []
    count = parameter_count(sql)

    def table(match: re.Match[str]) -> str:
        nonlocal count
        columns = columns_of(match)
        numbers = [int(match[1]), *range(count + 1, count + len(columns))]
        count += len(columns) - 1
        tables.append((numbers[0] - 1, len(columns)))
        arrays, picks = list[str](), list[str]()
        for number, (name, kind) in zip(numbers, columns, strict=True):
            array = f"${number}::{'bigint' if kind == DRAWN else kind}[]"
            arrays.append(f"unnest({array}) AS {name}")
            # `unnest` fills a shortened column up with NULL.
            filled = f"coalesce({name}, CASE WHEN cardinality({array}) = 1 THEN ({array})[1] END) AS {name}"
            picks.append(filled if picks else name)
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
