"""PostgreSQL's SQL, and our own forms of it, as SQLite takes them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from arauto.store.database import DRAWN, PARAMETER, ROWS, columns_of, parameter_count

_QUERY_FORMS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"= ANY\((\$\d+)::\w+\[\]\)", r"IN (SELECT unnest(\1))"),
        (r"::\w+(\[\])?", ""),
        (r"\((\w+), (\w+)\) > \((\$\d+), (\$\d+)\) AND \1 <= \3", r"\1 = \3 AND \2 > \4"),
        (r"SELECT unnest\((\$\d+)\)", r"SELECT value FROM json_each(CAST(\1 AS TEXT))"),
        (r"= ANY\(ARRAY\(", "IN (SELECT * FROM ("),
        (r"= ANY\(ARRAY\[([\w.]+)\]\)", r"= \1"),
        (
            r"USING (.*) AS r WHERE (\S+) = r\.(\w+) AND (\S+) = r\.(\w+) AND (\S+) = r\.(\w+)",
            r"WHERE (\2, \4, \6) IN (SELECT \3, \5, \7 FROM \1)",
        ),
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


def bind(sql: str, parameters: Sequence[Any]) -> tuple[str, list[Any]]:
    text, blobs = _translate(sql)
    return text, _values(parameters, blobs)


def _values(parameters: Sequence[Any], blobs: list[tuple[int, int]]) -> list[Any]:
    values = list(parameters)
    for parameter, index in blobs:
        columns: list[Any] = list(zip(*values[parameter], strict=True))
        lengths = list(map(len, columns[index]))
        values.append(b"".join(columns[index]))
        columns[index] = accumulate(lengths, initial=1)
        values[parameter] = list(zip(*columns, lengths, strict=False))
    return [_encode(value) if type(value) is list else value for value in values]


def migration(sql: str) -> str:
    for name, ours in _TYPES.items():
        sql = re.sub(rf"\b{name}\b", ours, sql)
    return sql


class Merged(NamedTuple):
    """Several statements as one: an insert into a temporary view, whose trigger runs them."""

    create: str
    call: str
    blobs: list[tuple[int, int]]

    def values(self, parameters: Sequence[Any]) -> list[Any]:
        return _values(parameters, self.blobs)


@lru_cache(maxsize=256)
def merge_if(condition: str, statements: tuple[str, ...]) -> Merged:
    """Its parameters are the condition's, how many numbers to draw, the last one drawn, and each statement's rows.

    It changes no row unless the condition is met and that last number is right.
    """
    count, last = (parameter_count(condition) + n for n in (1, 2))

    def shifted(rows: re.Match[str]) -> str:
        picks = [f"{name} + ${last} AS {name}" if kind == DRAWN else name for name, kind in columns_of(rows)]
        return f"(SELECT {', '.join(picks)} FROM {rows[0]})"

    steps = [
        f"SELECT RAISE(IGNORE) WHERE NOT EXISTS ({condition})",
        f"SELECT RAISE(IGNORE) FROM counters WHERE name = 'numbers' AND value <> ${last} AND ${count} > 0",
        f"UPDATE counters SET value = value + ${count} WHERE name = 'numbers'",
        *(ROWS.sub(shifted, sql.replace("$1", f"${last + n}")) for n, sql in enumerate(statements, 1)),
    ]
    body, blobs = _translate(";\n".join(steps))
    name = f"merged_{sha256(body.encode()).hexdigest()[:16]}"
    numbers = range(1, last + len(statements) + len(blobs) + 1)
    return Merged(
        f"""CREATE TEMP VIEW IF NOT EXISTS {name} AS SELECT {", ".join(f"NULL AS p{n}" for n in numbers)};
            CREATE TEMP TRIGGER IF NOT EXISTS {name} INSTEAD OF INSERT ON {name}
            BEGIN {re.sub(r"\?(\d+)", r"NEW.p\1", body)}; END""",
        f"INSERT INTO {name} VALUES ({', '.join('?' for _ in numbers)})",
        blobs,
    )
