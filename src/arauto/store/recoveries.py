"""Recoveries and their progress."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from arauto.store.database import Tx

_COLUMNS = "id, tenant, endpoint, since, until, state, reached, goal, total, scanned, queued, created_at"


class Recovery(Struct, frozen=True):
    id: str
    tenant: int
    endpoint: int
    since: int
    until: int
    state: Literal["running", "done", "incomplete"]
    reached: int
    goal: int
    total: int
    scanned: int
    queued: int
    created_at: int


async def _select(tx: Tx, clause: str, *parameters: object) -> list[Recovery]:
    return [
        Recovery(*row) for row in await tx.all(f"SELECT {_COLUMNS} FROM recoveries {clause}", *parameters)
    ]


async def create(tx: Tx, recovery: Recovery) -> None:
    await tx.run(
        f"INSERT INTO recoveries ({_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
        *astuple(recovery),
    )


async def get(tx: Tx, id: str) -> Recovery | None:
    return next(iter(await _select(tx, "WHERE id = $1", id)), None)


async def latest(tx: Tx, endpoint: int, limit: int) -> list[Recovery]:
    return await _select(tx, "WHERE endpoint = $1 ORDER BY pk DESC LIMIT $2", endpoint, limit)


async def running(tx: Tx) -> list[Recovery]:
    return await _select(tx, "WHERE state = 'running' ORDER BY pk")


async def advance(tx: Tx, id: str, reached: int, scanned: int, queued: int, done: bool) -> None:
    await tx.run(
        """UPDATE recoveries SET reached = $2, scanned = CASE WHEN $5 THEN total ELSE scanned + $3 END,
           queued = queued + $4, state = CASE WHEN $5 THEN 'done' ELSE state END WHERE id = $1""",
        id,
        reached,
        scanned,
        queued,
        done,
    )


async def cut_short(tx: Tx, endpoint: int, *, cancels: bool) -> None:
    """Mark what a pause interrupts: a recovery still queueing, or one whose deliveries it cancels."""
    await tx.run(
        """UPDATE recoveries SET state = 'incomplete' WHERE endpoint = $1 AND (state = 'running'
           OR $2 AND queued > 0 AND pk = (SELECT max(pk) FROM recoveries WHERE endpoint = $1 AND queued > 0)
           AND EXISTS (SELECT 1 FROM pending p CROSS JOIN deliveries d WHERE p.endpoint = $1 AND p.round > 0
             AND d.number = p.delivery AND d.event + 0 <= recoveries.goal))""",
        endpoint,
        cancels,
    )
