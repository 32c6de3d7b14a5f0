"""How far back one page may search when no index answers its filters."""

from msgspec.structs import replace

from arauto.store import history
from arauto.store.database import Tx
from arauto.store.events import FOREVER
from arauto.store.history import Delivery, Search

# What one page may read: entries of an index, or rows that must each be looked up.
INDEX_ENTRIES, LOOKUPS = 150_000, 5_000
# How far `full_page` looks at its first try and at its second.
_ENTRIES_PER_MATCH = (16, 256)


async def find(
    tx: Tx, tenant: int, search: Search, before: tuple[int, int], budget: int | None = None
) -> int | None:
    """The oldest `created_at` to search, or for a queued state the lowest number. None: search it all."""
    queued = search.state in ("pending", "held")
    dated = search.since is not None or search.until is not None
    if not (search.type is not None or search.state == "delivered" or (queued and dated)):
        return None
    budget = budget or (LOOKUPS if queued or search.state == "delivered" else INDEX_ENTRIES)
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


async def page(
    tx: Tx, tenant: int, search: Search, before: tuple[int, int] | None, limit: int, budget: int | None = None
) -> tuple[list[Delivery], tuple[int, int] | None]:
    """`history.page` as far as the horizon, and the position to go on from if there is one."""
    horizon = await find(tx, tenant, search, before or (FOREVER, FOREVER), budget)
    if horizon is None:
        bounded, stop = search, None
    elif search.state in ("pending", "held"):
        bounded, stop = replace(search, lowest=horizon), (FOREVER, horizon)
    else:
        bounded, stop = replace(search, since=horizon), (horizon, 0)
    return await history.page(tx, tenant, bounded, before, limit), stop


async def full_page(
    tx: Tx, tenant: int, search: Search, before: tuple[int, int] | None, limit: int
) -> list[Delivery]:
    """What `history.page` gives, looking nearby first.

    On its own that reads the whole history of each endpoint that has no match, though the others fill the page.
    """
    found: list[Delivery] = []
    for budget in _ENTRIES_PER_MATCH:
        some, before = await page(tx, tenant, search, before, limit - len(found), budget * limit)
        found += some
        if before is None or len(found) == limit:
            return found
    return found + await history.page(tx, tenant, search, before, limit - len(found))
