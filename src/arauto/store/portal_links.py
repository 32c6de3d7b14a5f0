"""Portal links and console sessions, kept as hashes."""

from msgspec import Struct
from msgspec.structs import astuple

from arauto.store.database import Tx
from arauto.views import Role

_COLUMNS = ("environment", "tenant", "role", "key_pk", "key_proof", "locale", "person", "expires_at")
_PRUNED_AT_ONCE = 100


class Link(Struct, frozen=True):
    environment: str
    tenant: int | None
    role: Role
    key_pk: int | None
    key_proof: bytes | None
    locale: str | None
    person: bytes | None
    expires_at: int


async def create(tx: Tx, link: Link, hash: bytes, now: int) -> None:
    """Each new link clears away some that have expired, which bounds the table."""
    await tx.run(
        """DELETE FROM portal_links WHERE hash IN
           (SELECT hash FROM portal_links WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2)""",
        now,
        _PRUNED_AT_ONCE,
    )
    await tx.run(
        f"INSERT INTO portal_links ({', '.join(_COLUMNS)}, hash) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        *astuple(link),
        hash,
    )


async def live(tx: Tx, hash: bytes, now: int) -> tuple[Link, str | None, str | None] | None:
    """The link with the ids of its tenant and key, unless it, its tenant or its key has ended."""
    row = await tx.one(
        f"""SELECT t.id, k.id, {", ".join(f"l.{name}" for name in _COLUMNS)} FROM portal_links l
            LEFT JOIN tenants t ON t.pk = l.tenant LEFT JOIN api_keys k ON k.pk = l.key_pk
            WHERE l.hash = $1 AND l.expires_at > $2
            AND (l.tenant IS NULL OR NOT t.erased) AND k.revoked_at IS NULL""",
        hash,
        now,
    )
    return (Link(*row[2:]), row[0], row[1]) if row else None


async def delete(tx: Tx, hash: bytes) -> None:
    await tx.run("DELETE FROM portal_links WHERE hash = $1", hash)


async def delete_of_tenant(tx: Tx, tenant: int) -> None:
    await tx.run("DELETE FROM portal_links WHERE tenant = $1", tenant)
