"""API keys, kept as hashes."""

from msgspec import Struct
from msgspec.structs import astuple

from arauto.store.database import Tx
from arauto.views import Role

_COLUMNS = "id, environment, name, role, tenant_id, hint, created_at, revoked_at"


class Key(Struct, frozen=True):
    pk: int
    id: str
    environment: str
    name: str
    role: Role
    tenant_id: str | None
    hint: str
    created_at: int
    revoked_at: int | None = None


async def create(tx: Tx, key: Key, hash: bytes) -> None:
    await tx.run(
        f"INSERT INTO api_keys ({_COLUMNS}, hash) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        *astuple(key)[1:],
        hash,
    )


async def by_hash(tx: Tx, hash: bytes) -> Key | None:
    row = await tx.one(f"SELECT pk, {_COLUMNS} FROM api_keys WHERE hash = $1", hash)
    return Key(*row) if row else None


async def page(tx: Tx, environment: str, after: int, limit: int) -> list[Key]:
    sql = f"SELECT pk, {_COLUMNS} FROM api_keys WHERE environment = $1 AND pk > $2 ORDER BY pk LIMIT $3"
    return [Key(*row) for row in await tx.all(sql, environment, after, limit)]


async def revoke(tx: Tx, environment: str, id: str, now: int) -> Key | None:
    row = await tx.one(
        f"""UPDATE api_keys SET revoked_at = coalesce(revoked_at, $3) WHERE environment = $1 AND id = $2
            RETURNING pk, {_COLUMNS}""",
        environment,
        id,
        now,
    )
    return Key(*row) if row else None


async def revoked_among(tx: Tx, pks: list[int]) -> set[int]:
    sql = "SELECT pk FROM api_keys WHERE pk = ANY($1::bigint[]) AND revoked_at IS NOT NULL"
    return set(await tx.column(sql, pks))
