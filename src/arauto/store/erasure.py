"""Erasing an event's data, and the record of tenants that are being purged."""

from typing import NamedTuple

from arauto.store import queue
from arauto.store.database import Tx


class ErasedTenant(NamedTuple):
    tenant: int
    environment: str
    tenant_id: str
    audit_through: int
    erased_at: int


async def erase_data(tx: Tx, events: list[int], watch_until: int) -> set[int]:
    """Also cancels the events' pending deliveries, and gives their endpoints. Hold the tenant's lock."""
    ended = await tx.all(
        """DELETE FROM pending WHERE (endpoint, delivery) IN
           (SELECT endpoint, number FROM deliveries WHERE event = ANY($1::bigint[])) RETURNING endpoint, delivery""",
        events,
    )
    await queue.call_off(tx, [row[1] for row in ended], "cancelled")
    await tx.run("UPDATE events SET data = NULL WHERE number = ANY($1::bigint[])", events)
    await tx.run(
        """INSERT INTO erased_events SELECT r.event, $2::bigint FROM rows($1: event bigint) AS r
           WHERE true ON CONFLICT DO NOTHING""",
        [(event,) for event in events],
        watch_until,
    )
    await blank_responses(tx, events)
    return {row[0] for row in ended}


async def blank_responses(tx: Tx, events: list[int]) -> None:
    """Takes out all that the receiver wrote: its body, and the address of a redirect."""
    await tx.run(
        """UPDATE attempts SET response = '', error_detail = NULL,
             error = CASE WHEN error_code = 'redirect' THEN $2 ELSE error END
           WHERE delivery = ANY(ARRAY(SELECT number FROM deliveries WHERE event = ANY($1::bigint[])))
             AND (response <> '' OR error_detail IS NOT NULL)""",
        events,
        "The endpoint redirected. Redirects are not followed.",
    )


async def replace_response(tx: Tx, attempt: tuple[int, int, int], response: str) -> None:
    """Of the attempt at this (delivery, round, turn)."""
    sql = "UPDATE attempts SET response = $4 WHERE delivery = $1 AND round = $2 AND turn = $3"
    await tx.run(sql, *attempt, response)


async def watched(tx: Tx) -> list[tuple[int, int, int]]:
    """The (tenant, event, watch_until) of the events that were erased a moment ago."""
    rows = await tx.all(
        """SELECT coalesce((SELECT tenant FROM events WHERE number = event), 0), event, watch_until
           FROM erased_events ORDER BY event"""
    )
    return [(row[0], row[1], row[2]) for row in rows]


async def end_watch(tx: Tx, events: list[int]) -> None:
    await tx.run("DELETE FROM erased_events WHERE event = ANY($1::bigint[])", events)


async def revoke_keys(tx: Tx, environment: str, tenant_id: str, now: int) -> list[str]:
    return await tx.column(
        """UPDATE api_keys SET revoked_at = $3 WHERE environment = $1 AND tenant_id = $2 AND revoked_at IS NULL
           RETURNING id""",
        environment,
        tenant_id,
        now,
    )


async def add_tenant(tx: Tx, erased: ErasedTenant) -> None:
    await tx.run("INSERT INTO erased_tenants VALUES ($1, $2, $3, $4, $5, $5)", *erased)


async def next_tenant(tx: Tx, now: int) -> ErasedTenant | None:
    columns = ", ".join(ErasedTenant._fields)
    row = await tx.one(
        f"SELECT {columns} FROM erased_tenants WHERE due_at <= $1 ORDER BY due_at LIMIT 1", now
    )
    return ErasedTenant(*row) if row else None


async def postpone_tenant(tx: Tx, tenant: int, due_at: int) -> None:
    await tx.run("UPDATE erased_tenants SET due_at = $2 WHERE tenant = $1", tenant, due_at)


async def remove_tenant(tx: Tx, tenant: int) -> None:
    await tx.run("DELETE FROM tenants WHERE pk = $1", tenant)
    await tx.run("DELETE FROM erased_tenants WHERE tenant = $1", tenant)
