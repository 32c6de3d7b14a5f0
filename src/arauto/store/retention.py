"""Finding what has outlived the history window."""

from collections.abc import Sequence
from typing import NamedTuple

from arauto.clock import HOUR
from arauto.store.database import Row, Tx


class Bookmark(NamedTuple):
    tenant: int = 0
    event: int = 0
    due_at: int = 0


class Ages(NamedTuple):
    """When a tenant's oldest row of each sort was made."""

    tenant: int
    contract: str
    held: int | None
    event: int | None
    notice: int | None
    tally: int | None
    recovery: int | None
    deleted_endpoint: int | None


async def bookmark(tx: Tx, walk: int) -> Bookmark:
    return Bookmark(*await tx.one("SELECT tenant, event, due_at FROM bookmarks WHERE walk = $1", walk) or ())


async def move_bookmark(tx: Tx, walk: int, old: Bookmark, new: Bookmark) -> bool:
    """False if another node has moved it since it was read."""
    rows = await tx.all(
        """INSERT INTO bookmarks VALUES ($1, $2, $3, $4) ON CONFLICT (walk)
           DO UPDATE SET tenant = excluded.tenant, event = excluded.event, due_at = excluded.due_at
           WHERE bookmarks.tenant = $5 AND bookmarks.event = $6 AND bookmarks.due_at = $7 RETURNING 1""",
        walk,
        *new,
        *old,
    )
    return bool(rows)


async def events_after(tx: Tx, number: int, limit: int) -> Sequence[Row]:
    """The next events of any tenant, as (number, accepted_at, tenant, the tenant's contract)."""
    return await tx.many(
        """SELECT number, accepted_at, tenant, (SELECT contract FROM tenants WHERE pk = e.tenant)
           FROM events e WHERE number > $1 ORDER BY number LIMIT $2""",
        number,
        limit,
        width=4,
    )


async def in_use(tx: Tx, events: list[int]) -> set[int]:
    """Those with a pending delivery, and those whose erasure still watches for a response."""
    found = await tx.column(
        """SELECT event FROM deliveries d WHERE event = ANY($1::bigint[])
             AND (SELECT 1 FROM pending p WHERE p.endpoint = d.endpoint AND p.delivery = d.number) IS NOT NULL
           UNION ALL SELECT event FROM erased_events WHERE event = ANY($1::bigint[])""",
        events,
    )
    return set(found)


async def count_tenants(tx: Tx) -> int:
    total: int = await tx.value("SELECT count(*) FROM tenants")
    return total


async def ages(tx: Tx, first_tenant: int, now: int, limit: int) -> list[Ages]:
    """Of the next tenants. Each value is the first entry of an index, so history's size does not matter.

    With `tenant = …`, PostgreSQL walks the primary key instead once one tenant has most of a table. A range
    keeps the tenant in the sort order, which only the tenant's own index can give.
    """
    of_endpoints = "FROM endpoints n WHERE n.tenant = t.pk"
    rows = await tx.all(
        f"""SELECT pk, contract,
              (SELECT min((SELECT created_at FROM deliveries WHERE number = (SELECT delivery FROM pending
                 WHERE endpoint = n.pk ORDER BY delivery LIMIT 1))) {of_endpoints} AND state = 'paused'),
              (SELECT accepted_at FROM events WHERE tenant BETWEEN t.pk AND t.pk AND accepted_at <= $2
                 ORDER BY tenant, number LIMIT 1),
              (SELECT created_at FROM notices WHERE tenant BETWEEN t.pk AND t.pk ORDER BY tenant, pk LIMIT 1),
              (SELECT min((SELECT min(hour) + {HOUR} FROM tallies WHERE endpoint = n.pk)) {of_endpoints}),
              (SELECT min((SELECT created_at FROM recoveries WHERE endpoint BETWEEN n.pk AND n.pk
                 ORDER BY endpoint, pk LIMIT 1)) {of_endpoints}),
              (SELECT min(updated_at) {of_endpoints} AND state = 'deleted')
            FROM tenants t WHERE pk >= $1 AND NOT erased ORDER BY pk LIMIT $3""",
        first_tenant,
        now,
        limit,
    )
    return [Ages(*row) for row in rows]


async def delete_summaries(tx: Tx, tenant: int, cutoff: int) -> None:
    """The tallies and finished recoveries from before `cutoff`."""
    own = "endpoint = ANY(ARRAY(SELECT pk FROM endpoints WHERE tenant = $1))"
    await tx.run(f"DELETE FROM tallies WHERE {own} AND hour < $2", tenant, cutoff - HOUR)
    await tx.run(
        f"DELETE FROM recoveries WHERE {own} AND created_at < $2 AND state <> 'running'", tenant, cutoff
    )


async def spent_endpoints(tx: Tx, tenant: int, deleted_before: int, limit: int) -> list[int]:
    """The deleted endpoints that no history names any more."""
    return await tx.column(
        """SELECT pk FROM endpoints n WHERE tenant = $1 AND state = 'deleted' AND updated_at < $2
           AND (SELECT min(created_at) FROM deliveries WHERE endpoint = n.pk) IS NULL
           AND (SELECT min(kind) FROM notices WHERE endpoint = n.pk) IS NULL LIMIT $3""",
        tenant,
        deleted_before,
        limit,
    )
