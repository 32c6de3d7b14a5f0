"""How far back one page may search when no index answers its filters."""

from arauto.store.database import Tx
from arauto.store.events import FOREVER
from arauto.store.history import Search

# What one page may read: entries of an index, or rows that must each be looked up.
INDEX_ENTRIES, LOOKUPS = 150_000, 5_000


async def find(tx: Tx, tenant: int, search: Search, before: tuple[int, int]) -> int | None:
    """The oldest `created_at` to search, or for a queued state the lowest number. None: search it all."""
    queued = search.state in ("pending", "held")
    dated = search.since is not None or search.until is not None
    if not (search.type is not None or search.state == "delivered" or (queued and dated)):
        return None
    budget = LOOKUPS if queued or search.state == "delivered" else INDEX_ENTRIES
    if queued:
        nth = "SELECT delivery FROM pending WHERE endpoint = r.pk AND delivery < $3 ORDER BY delivery DESC"
        bounds: tuple[object, ...] = (before[1],)
    else:
        nth = (
            "SELECT created_at FROM deliveries WHERE endpoint = r.pk AND created_at < $3 AND created_at >= $4"
        )
        bounds = (min(before[0], FOREVER if search.until is None else search.until + 1), search.since or 0)
        if search.state not in (None, "delivered"):
            nth, bounds = f"{nth} AND missed IS NOT NULL AND missed = $5", (*bounds, search.state)
        nth += " ORDER BY created_at DESC"
    endpoints = await tx.column(
        "SELECT pk FROM endpoints WHERE tenant = $1 AND ($2::text IS NULL OR id = $2)",
        tenant,
        search.endpoint_id,
    )
    # An even share finds the endpoints that have many deliveries, and those then share the budget again.
    for _ in range(2):
        rows = await tx.all(
            f"SELECT r.pk, ({nth} LIMIT 1 OFFSET $2) FROM rows($1: pk bigint) AS r",
            [(pk,) for pk in endpoints],
            budget // max(1, len(endpoints)),
            *bounds,
        )
        marks: dict[int, int] = {pk: mark for pk, mark in rows if mark is not None}
        if len(marks) in (0, len(endpoints)):
            break
        endpoints = list(marks)
    return max(marks.values(), default=None)
