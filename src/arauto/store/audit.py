"""The audit log: who changed which tenant, endpoint, secret or key."""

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


async def add(tx: Tx, entry: Entry) -> None:
    await tx.run(f"INSERT INTO audit ({_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7)", *astuple(entry))


async def page(
    tx: Tx, environment: str, tenant_id: str | None, before: int, limit: int
) -> list[tuple[int, Entry]]:
    """Newest first, each with its key."""
    rows = await tx.all(
        f"""SELECT pk, {_COLUMNS} FROM audit WHERE environment = $1 AND pk < $2
            AND {"$4::text IS NULL" if tenant_id is None else "tenant_id = $4"} ORDER BY pk DESC LIMIT $3""",
        environment,
        before,
        limit,
        tenant_id,
    )
    return [(row[0], Entry(*row[1:])) for row in rows]
