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


async def every(tx: Tx) -> list[StoredType]:
    rows = await tx.all(
        "SELECT environment, name, definition, created_at, updated_at FROM event_types ORDER BY name"
    )
    return [
        StoredType(
            environment, name, msgspec.json.decode(definition, type=Definition), created_at, updated_at
        )
        for environment, name, definition, created_at, updated_at in rows
    ]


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
