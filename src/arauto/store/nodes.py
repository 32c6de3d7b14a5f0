"""The running processes and their leases."""

from typing import NamedTuple

from arauto.store.database import Tx


class Member(NamedTuple):
    lease: int
    works: bool
    beat: int
    endpoints: int


async def join(tx: Tx, works: bool) -> int:
    lease: int = await tx.value(
        "INSERT INTO nodes (works, beat, endpoints) VALUES ($1, 0, 0) RETURNING lease", works
    )
    return lease


async def renew(tx: Tx, lease: int, endpoints: int) -> bool:
    sql = "UPDATE nodes SET beat = beat + 1, endpoints = $2 WHERE lease = $1 RETURNING 1"
    return bool(await tx.all(sql, lease, endpoints))


def first_beat(era: int) -> int:
    """A lease's beat also tells its era, which is how many of its process's commits have been in doubt."""
    return era << 32


async def begin_era(tx: Tx, lease: int, era: int) -> None:
    """Waits for the commits of earlier eras, and bars those that have yet to lock the lease.

    One whose connection was lost may still be on its way to the disk, or to the database.
    """
    await tx.run("SELECT 1 FROM nodes WHERE lease = $1 FOR UPDATE", lease)
    await tx.run("UPDATE nodes SET beat = $2 WHERE lease = $1 AND beat < $2", lease, first_beat(era))


async def members(tx: Tx) -> list[Member]:
    return [Member(*row) for row in await tx.all("SELECT lease, works, beat, endpoints FROM nodes")]


async def end(tx: Tx, lease: int, beat: int | None = None) -> None:
    """End a lease, unless it was renewed since `beat` or its holder is in the middle of a commit."""
    await tx.run(
        """DELETE FROM nodes WHERE lease IN (SELECT lease FROM nodes
           WHERE lease = $1 AND beat = coalesce($2, beat) FOR UPDATE SKIP LOCKED)""",
        lease,
        beat,
    )


async def free_orphans(tx: Tx) -> bool:
    """Make due the endpoints whose lease has ended, and say whether there were any."""
    # Apart from the update. PostgreSQL checks a row that changed under a statement again, but against the
    # `nodes` of the statement's start, which lack a node that has since joined and taken the endpoint.
    ended = await tx.column(
        """WITH RECURSIVE held (lease) AS (SELECT 0::bigint UNION ALL
             SELECT (SELECT min(s.lease) FROM schedules s WHERE s.lease > held.lease) FROM held WHERE lease IS NOT NULL)
           SELECT lease FROM held WHERE lease > 0 AND lease NOT IN (SELECT lease FROM nodes)"""
    )
    sql = """UPDATE schedules SET lease = NULL, due_at = 0 WHERE endpoint = ANY(ARRAY(
             SELECT endpoint FROM schedules WHERE lease = ANY($1::bigint[]) FOR UPDATE SKIP LOCKED)) RETURNING 1"""
    return bool(ended and await tx.all(sql, ended))
