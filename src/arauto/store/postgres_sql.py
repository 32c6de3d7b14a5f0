"""Our own forms of SQL, as PostgreSQL takes them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from arauto.store.database import DRAWN, ROWS, columns_of, parameter_count

NUMBERS = "ARRAY(SELECT nextval('numbers') FROM generate_series(1, {count}::bigint) ORDER BY 1)"


def bind(sql: str, parameters: Sequence[Any], *, conditional: bool = False) -> tuple[str, list[Any]]:
    text, tables = _translate(sql, conditional)
    values = list(parameters)
    for parameter, width in tables:
        values[parameter], *others = (
            zip(*values[parameter], strict=True) if values[parameter] else [()] * width
        )
        values += map(_shortened, others)
    return text, values


def _shortened(column: tuple[Any, ...]) -> tuple[Any, ...]:
    """About half of a commit's columns hold one value, and each element costs asyncpg 0.4 µs."""
    alike = column and not isinstance(column[0], bytes) and column.count(column[0]) == len(column)
    return column[:1] if alike else column


@lru_cache(maxsize=1024)
def _translate(sql: str, conditional: bool) -> tuple[str, list[tuple[int, int]]]:
    """The text, and the (parameter, width) of each `rows` form, which becomes an array a column."""
    tables: list[tuple[int, int]] = []
    count, writes_from = parameter_count(sql), sql.find("w1 AS (") if conditional else -1

    def table(match: re.Match[str]) -> str:
        nonlocal count
        columns = columns_of(match)
        numbers = [int(match[1]), *range(count + 1, count + len(columns))]
        count += len(columns) - 1
        tables.append((numbers[0] - 1, len(columns)))
        writes = 0 <= writes_from < match.start()
        arrays, picks = [], []
        for number, (name, kind) in zip(numbers, columns, strict=True):
            array = f"${number}::{'bigint' if kind == DRAWN else kind}[]"
            arrays.append(f"unnest({array}) AS {name}")
            # `unnest` fills a short array up with NULL.
            pick = (
                name
                if number == numbers[0]
                else f"coalesce({name}, CASE WHEN cardinality({array}) = 1 THEN ({array})[1] END)"
            )
            picks.append(
                f"(SELECT n FROM drawn)[{pick}] AS {name}"
                if writes and kind == DRAWN
                else f"{pick} AS {name}"
            )
        condition = " WHERE EXISTS (SELECT FROM drawn)" if writes else ""
        return f"(SELECT {', '.join(picks)} FROM (SELECT {', '.join(arrays)}) AS u{condition})"

    return ROWS.sub(table, sql), tables


def _writes(statements: tuple[str, ...], after: int) -> list[str]:
    return [f"w{n} AS ({sql.replace('$1', f'${after + n}')})" for n, sql in enumerate(statements, 1)]


@lru_cache(maxsize=256)
def merge(statements: tuple[str, ...]) -> str:
    return f"WITH {', '.join(_writes(statements, 0))} SELECT"


@lru_cache(maxsize=256)
def merge_if(condition: str, statements: tuple[str, ...]) -> str:
    """Its parameters are the condition's, how many numbers to draw, and each statement's rows."""
    count = parameter_count(condition) + 1
    drawn = (
        f"drawn AS MATERIALIZED (SELECT {NUMBERS.format(count=f'${count}')} AS n FROM ({condition}) AS met)"
    )
    return f"WITH {', '.join([drawn, *_writes(statements, count)])} SELECT n FROM drawn"
