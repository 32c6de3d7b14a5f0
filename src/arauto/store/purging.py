"""Deleting events and endpoints with all the rows that hang from them. Hold their tenants' locks."""

from arauto.store.database import Tx
from arauto.store.events import fitting

EVENTS_PER_STEP = 500
# A step is also bounded by weight, as an event may have megabytes of data or a hundred deliveries.
_BYTES_PER_STEP = 4 * 1024 * 1024
_DELIVERY_BYTES = 2_000
_DELIVERIES = "SELECT number FROM deliveries WHERE event = ANY($1::bigint[])"


async def first_events(tx: Tx, tenant: int, after: int) -> list[tuple[int, int]]:
    """The (number, accepted_at) of a tenant's next events. The array forces its index, as in `retention.ages`."""
    sql = """SELECT number, accepted_at FROM events WHERE tenant = ANY($1::bigint[]) AND number > $2
             ORDER BY tenant, number LIMIT $3"""
    return [(row[0], row[1]) for row in await tx.all(sql, [tenant], after, EVENTS_PER_STEP)]


async def one_step_of(tx: Tx, events: list[int], scale: int = 1) -> list[int]:
    """As many of these, from the first on, as one short transaction can delete."""
    rows = await tx.many(
        f"""SELECT number, coalesce(length(data), 0)
              + {_DELIVERY_BYTES} * (SELECT count(*) FROM deliveries WHERE event = e.number)
            FROM events e WHERE number = ANY($1::bigint[])""",
        events,
        width=2,
    )
    weights = {row[0]: row[1] for row in rows}
    return events[: fitting([weights.get(event, 0) for event in events], scale * _BYTES_PER_STEP)]


async def delete_pending(tx: Tx, events: list[int]) -> None:
    await tx.run(
        """DELETE FROM pending WHERE (endpoint, delivery) IN
           (SELECT endpoint, number FROM deliveries WHERE event = ANY($1::bigint[]))""",
        events,
    )


async def delete_events(tx: Tx, events: list[int]) -> None:
    """None of them may have a pending delivery."""
    await tx.run(f"DELETE FROM attempts WHERE delivery = ANY(ARRAY({_DELIVERIES}))", events)
    await tx.run("DELETE FROM deliveries WHERE event = ANY($1::bigint[])", events)
    await tx.run("DELETE FROM events WHERE number = ANY($1::bigint[])", events)


async def endpoints_of(tx: Tx, tenant: int, limit: int) -> list[int]:
    return await tx.column("SELECT pk FROM endpoints WHERE tenant = $1 LIMIT $2", tenant, limit)


async def delete_endpoints(tx: Tx, endpoints: list[int]) -> None:
    """None of them may have a delivery or a notice."""
    for table in ("schedules", "tallies", "recoveries", "mailings"):
        await tx.run(f"DELETE FROM {table} WHERE endpoint = ANY($1::bigint[])", endpoints)
    await tx.run("DELETE FROM endpoints WHERE pk = ANY($1::bigint[])", endpoints)
