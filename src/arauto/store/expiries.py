"""When the data of some events is to be erased."""

from typing import NamedTuple

from arauto.store.database import Tx


class Expiry(NamedTuple):
    at: int
    environment: str
    tenant_id: str
    event_id: str


async def add(tx: Tx, expiry: Expiry) -> None:
    await tx.run("INSERT INTO expiries VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", *expiry)


async def due(tx: Tx, now: int, limit: int) -> list[Expiry]:
    sql = f"SELECT {', '.join(Expiry._fields)} FROM expiries WHERE at <= $1 ORDER BY at LIMIT $2"
    return [Expiry(*row) for row in await tx.all(sql, now, limit)]


async def remove(tx: Tx, done: list[Expiry]) -> None:
    await tx.run(
        """DELETE FROM expiries WHERE (at, environment, tenant_id, event_id) IN
           (SELECT * FROM rows($1: at bigint, environment text, tenant_id text, event_id text) AS r)""",
        done,
    )
