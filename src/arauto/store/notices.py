"""Notices: what a tenant and the operator are told about an endpoint.

`tenant BETWEEN $1 AND $1` keeps a planner on the tenant's index; see `retention.ages`.
"""

from typing import Any

import msgspec
from msgspec import Struct

from arauto.contracts import new_ulid
from arauto.store.database import Tx
from arauto.store.records import Endpoint
from arauto.views import NoticeKind


class Notice(Struct, frozen=True):
    pk: int
    id: str
    kind: NoticeKind
    details: str
    recipient: str | None
    created_at: int
    read_at: int | None
    environment: str
    tenant_id: str
    tenant_erased: bool


async def add(tx: Tx, now: int, kind: NoticeKind, about: list[tuple[Endpoint, dict[str, Any]]]) -> None:
    """One notice for each (endpoint, details), addressed to whoever created the endpoint."""
    rows = [
        (
            f"ntc_{new_ulid(now)}",
            endpoint.tenant,
            endpoint.pk,
            msgspec.json.encode(
                {"endpoint_id": endpoint.id, "name": endpoint.options.name, "url": endpoint.url, **details}
            ).decode(),
            creator and msgspec.json.encode(creator).decode(),
            now if creator and creator.email else None,
        )
        for endpoint, details in about
        for creator in [endpoint.options.created_by]
    ]
    await tx.run(
        """INSERT INTO notices (id, tenant, endpoint, details, recipient, mail_at, kind, created_at, announce_at)
           SELECT r.*, $2::text, $3::bigint, $3::bigint
           FROM rows($1: id text, tenant bigint, endpoint bigint, details text, recipient text, mail_at bigint) AS r""",
        rows,
        kind,
        now,
    )


async def _select(tx: Tx, clause: str, *parameters: object) -> list[Notice]:
    rows = await tx.all(
        f"""SELECT n.pk, n.id, kind, details, recipient, n.created_at, read_at, t.environment, t.id, t.erased
            FROM notices n CROSS JOIN tenants t WHERE t.pk = n.tenant + 0 AND {clause}""",
        *parameters,
    )
    return [Notice(*row) for row in rows]


async def page(
    tx: Tx,
    tenant: int,
    before: int,
    limit: int,
    *,
    unread: bool,
    kind: NoticeKind | None,
    endpoint_id: str | None,
    recipient_id: str | None,
) -> list[Notice]:
    """Newest first."""
    return await _select(
        tx,
        f"""n.tenant BETWEEN $1 AND $1 AND n.pk + 0 < $2 {"AND read_at IS NULL" if unread else ""}
            AND kind = coalesce($4, kind)
            AND ($5::text IS NULL OR endpoint IN (SELECT pk FROM endpoints WHERE tenant = $1 AND id = $5))
            AND ($6::text IS NULL OR recipient::jsonb ->> 'id' = $6)
            ORDER BY n.tenant DESC, n.pk DESC LIMIT $3""",
        tenant,
        before,
        limit,
        kind,
        endpoint_id,
        recipient_id,
    )


async def mark_read(tx: Tx, tenant: int, id: str, now: int) -> Notice | None:
    await tx.run(
        "UPDATE notices SET read_at = coalesce(read_at, $3) WHERE id = $2 AND tenant + 0 = $1",
        tenant,
        id,
        now,
    )
    return next(iter(await _select(tx, "n.id = $2 AND n.tenant + 0 = $1", tenant, id)), None)


async def mark_oldest_read(tx: Tx, tenant: int, now: int, limit: int) -> int:
    rows = await tx.all(
        """UPDATE notices SET read_at = $2 WHERE pk = ANY(ARRAY(SELECT pk FROM notices
           WHERE tenant BETWEEN $1 AND $1 AND read_at IS NULL ORDER BY tenant, pk LIMIT $3)) RETURNING 1""",
        tenant,
        now,
        limit,
    )
    return len(rows)


async def to_announce(tx: Tx, now: int, limit: int) -> list[Notice]:
    return await _select(tx, "announce_at <= $1 ORDER BY announce_at LIMIT $2", now, limit)


async def announce_at(tx: Tx, pks: list[int], due_at: int | None) -> None:
    """Passes over a locked row, which is at worst announced again under the same idempotency key."""
    await tx.run(
        """UPDATE notices SET announce_at = $2 WHERE pk = ANY(ARRAY(SELECT pk FROM notices
           WHERE pk = ANY($1::bigint[]) AND announce_at + 0 IS NOT NULL FOR UPDATE SKIP LOCKED))""",
        pks,
        due_at,
    )


async def latest_details(tx: Tx, endpoint: int, kind: NoticeKind, since: int, until: int) -> dict[str, Any]:
    """Empty if the endpoint has no such notice in that range."""
    text = await tx.value(
        """SELECT details FROM notices WHERE endpoint = $1 AND kind = $2 AND created_at >= $3
           AND created_at <= $4 ORDER BY created_at DESC LIMIT 1""",
        endpoint,
        kind,
        since,
        until,
    )
    return msgspec.json.decode(text or "{}", type=dict[str, Any])


async def delete_older(tx: Tx, tenant: int, cutoff: int, limit: int, *, unannounced: bool = False) -> int:
    """Deletes those of a tenant's first `limit` notices that were made before `cutoff`."""
    rows = await tx.all(
        """DELETE FROM notices WHERE pk = ANY(ARRAY(SELECT pk FROM notices
           WHERE tenant BETWEEN $1 AND $1 ORDER BY tenant, pk LIMIT $3))
           AND created_at < $2 AND (announce_at IS NULL OR $4) RETURNING 1""",
        tenant,
        cutoff,
        limit,
        unannounced,
    )
    return len(rows)
