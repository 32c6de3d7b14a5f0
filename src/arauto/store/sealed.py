"""Everything that is sealed with the secret key, and sealing it again with another."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidTag

from arauto.errors import SetupError
from arauto.store import answers, endpoints
from arauto.store.cipher import Cipher
from arauto.store.database import Tx

_ROWS_AT_ONCE = 200


class Column(NamedTuple):
    table: str
    name: str
    # The table's primary key, and a value below all of its values.
    key: tuple[str, object]
    # The columns that give a value's place, and how.
    bound_to: str
    place: Callable[..., str]


CREDENTIALS = Column("endpoints", "credentials", ("pk", 0), "tenant, id", endpoints.place)
# A test fails when the schema or the source seals something that is not listed here.
COLUMNS = (
    CREDENTIALS,
    Column("portal_links", "person", ("hash", b""), "hash", bytes.hex),
    Column("answers", "sealed", ("id", ""), "id", answers.place),
)


async def count_opened(tx: Tx, cipher: Cipher) -> int:
    """Opens every endpoint's credentials, which are what cannot be done without."""
    return sum([len(rows) async for rows in _opened(tx, CREDENTIALS, cipher)])


async def reseal(tx: Tx, old: Cipher, new: Cipher) -> int:
    count = 0
    for column in COLUMNS:
        sql = f"UPDATE {column.table} SET {column.name} = $2 WHERE {column.key[0]} = $1"
        async for rows in _opened(tx, column, old):
            for id, place, plain in rows:
                await tx.run(sql, id, new.seal(plain, place))
            count += len(rows)
    return count


async def _opened(tx: Tx, column: Column, cipher: Cipher) -> AsyncIterator[Sequence[tuple[Any, str, bytes]]]:
    """Pages of (key, place, plain)."""
    table, name, (key, after), bound_to, place_of = column
    sql = f"""SELECT {key}, {name}, {bound_to} FROM {table} WHERE {key} > $1 AND length({name}) > 0
              ORDER BY {key} LIMIT {_ROWS_AT_ONCE}"""
    while rows := await tx.all(sql, after):
        page = []
        for after, sealed, *parts in rows:
            place = place_of(*parts)
            try:
                page.append((after, place, cipher.open(sealed, place)))
            except InvalidTag:
                raise SetupError(f"The secret key does not open {table}.{name} at {place}.") from None
        yield page
