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


async def count_running(tx: Tx, endpoint: int) -> int:
    count: int = await tx.value(
        "SELECT count(*) FROM recoveries WHERE endpoint = $1 AND state = 'running'", endpoint
    )
    return count


async def advance(tx: Tx, id: str, reached: int, scanned: int, rounds: list[int], done: bool) -> None:
    """`rounds` are those of the deliveries that this step has queued."""
    await tx.run(
        """UPDATE recoveries SET reached = $2, scanned = CASE WHEN $5 THEN total ELSE scanned + $3 END,
           queued = queued + $4, state = CASE WHEN $5 THEN 'done' ELSE state END,
           first_round = coalesce(first_round, $6), last_round = coalesce($7, last_round) WHERE id = $1""",
        id,
        reached,
        scanned,
        len(rounds),
        done,
        min(rounds, default=None),
        max(rounds, default=None),
    )


async def cut_short(tx: Tx, *endpoints: int) -> None:
    await tx.run(
        "UPDATE recoveries SET state = 'incomplete' WHERE endpoint = ANY($1::bigint[]) AND state = 'running'",
        list(endpoints),
    )


async def undo(tx: Tx, ended: set[tuple[int, int]]) -> None:
    """Marks the finished recoveries whose deliveries, of these (endpoint, round), were ended before they arrived."""
    if ended:
        await tx.run(
            """UPDATE recoveries SET state = 'incomplete' WHERE endpoint = ANY($1::bigint[]) AND state = 'done'
               AND EXISTS (SELECT 1 FROM rows($2: endpoint bigint, round bigint) AS r
                 WHERE r.endpoint = recoveries.endpoint AND r.round BETWEEN first_round AND last_round)""",
            list({endpoint for endpoint, _ in ended}),
            list(ended),
        )
