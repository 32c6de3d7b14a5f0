"""The audit log: who changed which tenant, endpoint, secret or key.

`tenant_id BETWEEN $2 AND $2` keeps a planner on the tenant's index; see `retention.ages`.
"""

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from arauto.store.database import Tx

_COLUMNS = "environment, tenant_id, at, actor, action, subject, details"


class Entry(Struct, frozen=True):
    environment: str
    tenant_id: str | None
    at: int
    actor: str
    action: str
    subject: str
    details: str


def entry(
    environment: str,
    tenant_id: str | None,
    at: int,
    actor: str,
    action: str,
    subject: str,
    /,
    **details: object,
) -> Entry:
    return Entry(environment, tenant_id, at, actor, action, subject, msgspec.json.encode(details).decode())


async def add(tx: Tx, *entries: Entry) -> None:
    await tx.run(
        f"""INSERT INTO audit ({_COLUMNS}) SELECT * FROM rows($1: environment text, tenant_id text, at bigint,
              actor text, action text, subject text, details text) AS r""",
        [astuple(entry) for entry in entries],
    )


async def page(
    tx: Tx,
    environment: str,
    tenant_id: str | None,
    before: int,
    limit: int,
    *,
    action: str | None = None,
    subject: str | None = None,
) -> list[tuple[int, Entry]]:
    """Newest first, each with its key. A tenant does not inherit the entries of a deleted one of its id."""
    own = """tenant_id = $4 AND pk > (SELECT coalesce(max(audit_through), 0) FROM erased_tenants
             WHERE environment = $1 AND tenant_id = $4)"""
    rows = await tx.all(
        f"""SELECT pk, {_COLUMNS} FROM audit WHERE environment = $1 AND pk < $2
            AND {"$4::text IS NULL" if tenant_id is None else own}
            AND action = coalesce($5, action) AND subject = coalesce($6, subject) ORDER BY pk DESC LIMIT $3""",
        environment,
        before,
        limit,
        tenant_id,
        action,
        subject,
    )
    return [(row[0], Entry(*row[1:])) for row in rows]


async def last_of(tx: Tx, environment: str, tenant_id: str) -> int:
    sql = """SELECT pk FROM audit WHERE environment = $1 AND tenant_id BETWEEN $2 AND $2
             ORDER BY tenant_id DESC, pk DESC LIMIT 1"""
    return await tx.value(sql, environment, tenant_id) or 0


async def of_tenant(tx: Tx, environment: str, tenant_id: str, through: int, limit: int) -> list[int]:
    sql = """SELECT pk FROM audit WHERE environment = $1 AND tenant_id BETWEEN $2 AND $2 AND pk + 0 <= $3
             ORDER BY tenant_id, pk LIMIT $4"""
    return await tx.column(sql, environment, tenant_id, through, limit)


async def older(tx: Tx, cutoff: int, limit: int) -> list[int]:
    """Of the first `limit` entries, those made before `cutoff`."""
    sql = "SELECT pk FROM (SELECT pk, at FROM audit ORDER BY pk LIMIT $2) AS oldest WHERE at < $1"
    return await tx.column(sql, cutoff, limit)


async def delete(tx: Tx, pks: list[int]) -> None:
    await tx.run("DELETE FROM audit WHERE pk = ANY($1::bigint[])", pks)
