"""A paused endpoint's pending deliveries, by age. Their numbers are in the order in which they were made."""

from arauto.store import queue
from arauto.store.database import Tx


async def first_after(tx: Tx, endpoint: int, delivery: int) -> tuple[int, int] | None:
    """The next one's (number, created_at)."""
    row = await tx.one(
        """SELECT number, created_at FROM deliveries WHERE number =
           (SELECT delivery FROM pending WHERE endpoint = $1 AND delivery > $2 ORDER BY delivery LIMIT 1)""",
        endpoint,
        delivery,
    )
    return (row[0], row[1]) if row else None


async def last_made_by(tx: Tx, endpoint: int, instant: int) -> int:
    """The number of the endpoint's last delivery, in any state, that is no newer than `instant`."""
    sql = """SELECT number FROM deliveries WHERE endpoint = $1 AND created_at <= $2
             ORDER BY created_at DESC, number DESC LIMIT 1"""
    return await tx.value(sql, endpoint, instant) or 0


async def count(tx: Tx, endpoint: int, first: int, last: int) -> int:
    sql = "SELECT count(*) FROM pending WHERE endpoint = $1 AND delivery >= $2 AND delivery <= $3"
    total: int = await tx.value(sql, endpoint, first, last)
    return total


async def cancel(tx: Tx, endpoint: int, last: int, cutoff: int, limit: int) -> int:
    """Of the first `limit` up to the number `last`, cancels those made before `cutoff`."""
    ended = await tx.column(
        """DELETE FROM pending WHERE endpoint = $1 AND delivery = ANY(ARRAY(
             SELECT delivery FROM pending WHERE endpoint = $1 AND delivery <= $2 ORDER BY delivery LIMIT $4))
           AND (SELECT created_at FROM deliveries WHERE number = pending.delivery) < $3 RETURNING delivery""",
        endpoint,
        last,
        cutoff,
        limit,
    )
    await queue.call_off(tx, ended, "cancelled")
    return len(ended)
