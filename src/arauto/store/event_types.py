"""An environment's open catalog."""

from typing import Any

import msgspec
from msgspec import Struct, field

from arauto.store import tenants
from arauto.store.database import Tx


class Definition(Struct, frozen=True):
    """Texts are by locale."""

    group: dict[str, str] = field(default_factory=dict)
    label: dict[str, str] = field(default_factory=dict)
    description: dict[str, str] = field(default_factory=dict)
    schema: dict[str, Any] | None = None
    example: str | None = None
    archived: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)


class StoredType(Struct, frozen=True):
    environment: str
    name: str
    definition: Definition
    created_at: int
    updated_at: int


async def _select(tx: Tx, clause: str, *parameters: object) -> list[StoredType]:
    sql = f"SELECT environment, name, definition, created_at, updated_at FROM event_types {clause}"
    rows = await tx.all(sql, *parameters)
    return [
        StoredType(
            environment, name, msgspec.json.decode(definition, type=Definition), created_at, updated_at
        )
        for environment, name, definition, created_at, updated_at in rows
    ]


async def every(tx: Tx) -> list[StoredType]:
    return await _select(tx, "ORDER BY name")


async def get(tx: Tx, environment: str, name: str) -> StoredType | None:
    return next(iter(await _select(tx, "WHERE environment = $1 AND name = $2", environment, name)), None)


async def count(tx: Tx, environment: str) -> int:
    total: int = await tx.value("SELECT count(*) FROM event_types WHERE environment = $1", environment)
    return total


async def lock(tx: Tx) -> None:
    """Keeps other changes of the catalogs out until the commit."""
    await tx.run("SELECT 1 FROM counters WHERE name = 'catalog' FOR UPDATE")


async def save(tx: Tx, environment: str, name: str, definition: Definition, now: int) -> None:
    await tenants.advance(tx, "catalog")
    await tx.run(
        """INSERT INTO event_types VALUES ($1, $2, $3, $4, $4) ON CONFLICT (environment, name)
           DO UPDATE SET definition = excluded.definition, updated_at = excluded.updated_at""",
        environment,
        name,
        msgspec.json.encode(definition).decode(),
        now,
    )


async def delete(tx: Tx, environment: str, name: str) -> bool:
    await tenants.advance(tx, "catalog")
    sql = "DELETE FROM event_types WHERE environment = $1 AND name = $2 RETURNING 1"
    return bool(await tx.all(sql, environment, name))
