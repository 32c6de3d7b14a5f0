"""The scheduling row of each endpoint: who leases it, when it is due, and its run of failures."""

from collections.abc import Sequence
from typing import NamedTuple

from arauto.store.database import Row, Tx

# Always writes, even when the due time stands: the row's lock keeps the holder from clearing the mark
# and reading the queue before this transaction's deliveries can be seen.
FLAG = """UPDATE schedules
    SET due_at = CASE WHEN schedules.due_at < r.due_at THEN schedules.due_at ELSE r.due_at END
    FROM rows($1: endpoint bigint, due_at bigint) AS r WHERE schedules.endpoint = r.endpoint"""

SET_FAILURES = """UPDATE schedules SET failures = r.failures, failing_since = r.failing_since
    FROM rows($1: endpoint bigint, failures bigint, failing_since bigint) AS r
    WHERE schedules.endpoint = r.endpoint"""

# When the endpoint `n` is due. An ordered one is when its first delivery is, however long those behind it
# have waited.
DUE_AT = """CASE WHEN n.state <> 'active' THEN NULL
    WHEN (n.options::jsonb ->> 'ordered') IS NOT NULL
    THEN (SELECT due_at FROM pending p WHERE p.endpoint = n.pk ORDER BY delivery LIMIT 1)
    ELSE (SELECT min(due_at) FROM pending p WHERE p.endpoint = n.pk) END"""

_VERSION = "(SELECT version FROM tenants WHERE tenants.pk = schedules.tenant)"
_CLAIM = f"endpoint, tenant, coalesce({_VERSION}, 0), due_at, not_before, failures"
_CLAIMABLE = """FROM schedules WHERE due_at <= $2 AND (lease + 0 = $1 OR coalesce(lease, 0) = 0 AND $4)
    AND endpoint NOT IN (SELECT unnest($3::bigint[]))"""


class Claim(NamedTuple):
    endpoint: int
    tenant: int
    tenant_version: int
    due_at: int | None
    not_before: int
    failures: int


async def take_free(tx: Tx, lease: int, endpoints: list[int]) -> list[Claim]:
    """Lease those of these endpoints that no one holds. Their tenants must be locked."""
    sql = f"""UPDATE schedules SET lease = $1 WHERE endpoint = ANY($2::bigint[]) AND lease IS NULL
              RETURNING {_CLAIM}"""
    return [Claim(*row) for row in await tx.all(sql, lease, endpoints)]


async def any_due(tx: Tx, lease: int, horizon: int, avoid: list[int], free: bool) -> bool:
    return bool(await tx.all(f"SELECT 1 {_CLAIMABLE} LIMIT 1", lease, horizon, avoid, free))


async def take_due(tx: Tx, lease: int, horizon: int, avoid: list[int], free: bool, limit: int) -> list[Claim]:
    """Collect the marks on this lease's endpoints and, if `free`, lease others that are due. Waits for no lock."""
    sql = f"SELECT {_CLAIM} {_CLAIMABLE} ORDER BY due_at LIMIT $5 FOR UPDATE SKIP LOCKED"
    claims = [Claim(*row) for row in await tx.all(sql, lease, horizon, avoid, free, limit)]
    if claims:
        await tx.run(
            "UPDATE schedules SET lease = $1, due_at = NULL WHERE endpoint = ANY($2::bigint[])",
            lease,
            [claim.endpoint for claim in claims],
        )
    return claims


async def held_by(tx: Tx, lease: int) -> list[Claim]:
    rows = await tx.all(f"SELECT {_CLAIM} FROM schedules WHERE lease = $1", lease)
    return [Claim(*row)._replace(due_at=0) for row in rows]


async def release(tx: Tx, lease: int, rows: list[tuple[int, int]]) -> bool:
    """Give back each (endpoint, not_before), and say whether any has work left. Their tenants must be locked."""
    # With a test that implies a lease, PostgreSQL would match each row against all the leased ones.
    due = await tx.column(
        f"""UPDATE schedules SET lease = NULL, not_before = r.not_before,
             due_at = (SELECT {DUE_AT} FROM endpoints n WHERE n.pk = r.endpoint)
           FROM rows($2: endpoint bigint, not_before bigint) AS r
           WHERE schedules.endpoint = r.endpoint AND coalesce(schedules.lease, 0) = $1 RETURNING due_at""",
        lease,
        rows,
    )
    return any(due_at is not None for due_at in due)


async def end_waits(tx: Tx, endpoints: list[int]) -> None:
    await tx.run("UPDATE schedules SET not_before = 0 WHERE endpoint = ANY($1::bigint[])", endpoints)


async def failures(tx: Tx, endpoints: list[int]) -> Sequence[Row]:
    """Each endpoint's (endpoint, failures in a row, failing_since)."""
    sql = "SELECT endpoint, failures, failing_since FROM schedules WHERE endpoint = ANY($1::bigint[])"
    return await tx.all(sql, endpoints)
