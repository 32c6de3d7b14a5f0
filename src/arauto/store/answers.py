"""Answers kept for requests that may be repeated. They may hold a credential, so they are sealed."""

from cryptography.exceptions import InvalidTag

from arauto.store.database import Tx


def place(id: str) -> str:
    return f"answer/{id}"


async def claim(tx: Tx, id: str, now: int, expired: int) -> bool:
    """True for the one caller that is to do the work. A claim made by `expired` no longer counts."""
    rows = await tx.all(
        """INSERT INTO answers (id, claimed_at) VALUES ($1, $2) ON CONFLICT (id)
           DO UPDATE SET claimed_at = $2, sealed = NULL, tenant = NULL, event_id = NULL
           WHERE answers.claimed_at <= $3 RETURNING 1""",
        id,
        now,
        expired,
    )
    return bool(rows)


async def get(tx: Tx, id: str) -> tuple[int, bytes | None] | None:
    """When it was claimed, and the answer if there is one that this database's secret key opens.

    An answer that was erased is empty.
    """
    row = await tx.one("SELECT claimed_at, sealed FROM answers WHERE id = $1", id)
    if row is None:
        return None
    try:
        return row[0], row[1] and tx.database.cipher.open(row[1], place(id))
    except InvalidTag:
        return row[0], None


async def keep(
    tx: Tx, id: str, answer: bytes, tenant: int | None = None, event_id: str | None = None
) -> None:
    """Hold the lock of the tenant that it shows. An empty answer stands for one that was erased."""
    sealed = answer and tx.database.cipher.seal(answer, place(id))
    sql = "UPDATE answers SET sealed = $2, tenant = $3, event_id = $4 WHERE id = $1"
    await tx.run(sql, id, sealed, tenant, event_id)


async def erase(tx: Tx, tenant: int, event_id: str | None = None) -> None:
    """Those that show this event, or all of the tenant's. The claims stay, so no work is done again."""
    await tx.run(
        """UPDATE answers SET sealed = $3, tenant = NULL, event_id = NULL
           WHERE tenant = $1 AND ($2::text IS NULL OR event_id = $2)""",
        tenant,
        event_id,
        b"",
    )


async def release(tx: Tx, id: str) -> None:
    await tx.run("DELETE FROM answers WHERE id = $1", id)


async def any_by(tx: Tx, instant: int) -> bool:
    return bool(await tx.all("SELECT 1 FROM answers WHERE claimed_at <= $1 LIMIT 1", instant))


async def drop_by(tx: Tx, instant: int, limit: int) -> None:
    await tx.run(
        """DELETE FROM answers WHERE claimed_at <= $1 AND id = ANY(ARRAY(
           SELECT id FROM answers WHERE claimed_at <= $1 ORDER BY claimed_at LIMIT $2 FOR UPDATE SKIP LOCKED))""",
        instant,
        limit,
    )
