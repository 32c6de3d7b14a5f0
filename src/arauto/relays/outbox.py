"""The outbox's table as a source, and what `arauto outbox` does to it.

There is no cursor: every pass reads the oldest rows that are there, so a row that commits late is still seen.
There is no lock either: two relays publish a row under one key, and neither can hold up the other.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from arauto.errors import NotFound, SetupError
from arauto.outbox import TABLE, schema
from arauto.relays.databases import Postgres, Sqlite, connect
from arauto.relays.entry import Entry

_POLL_S = 0.1


@dataclass(frozen=True)
class Status:
    waiting: int
    refused: int
    oldest: str | None


@dataclass(frozen=True)
class Refused:
    id: int
    tenant: str
    type: str
    occurred_at: str
    refusal: str


class Outbox:
    def __init__(self, database: Postgres | Sqlite) -> None:
        self._database = database
        self._idle = False

    async def take(self) -> list[Entry]:
        if self._idle:
            await asyncio.sleep(_POLL_S)
        rows = await self._database.waiting()
        self._idle = not rows
        return [_entry(row) for row in rows]

    async def settle(self, entries: Sequence[Entry]) -> None:
        """By token as well as id: while these were being published, a new row may have taken an id."""
        await self._database.settle(
            [entry.receipt for entry in entries if not entry.refusal],
            [(*entry.receipt, entry.refusal) for entry in entries if entry.refusal],
        )

    async def is_empty(self) -> bool:
        return self._idle

    async def status(self) -> Status:
        [(count, refused, oldest)] = await self._database.run(
            f"SELECT count(*), count(refusal), min(occurred_at) FILTER (WHERE refusal IS NULL) FROM {TABLE}"
        )
        return Status(count - refused, refused, oldest and _written(oldest))

    async def refused(self, limit: int | None) -> list[Refused]:
        rows = await self._database.run(
            f"""SELECT id, CAST(tenant AS text), CAST(type AS text), CAST(occurred_at AS text), refusal
                FROM {TABLE} WHERE refusal IS NOT NULL ORDER BY id LIMIT $1""",
            min(limit or sys.maxsize, sys.maxsize),
        )
        return [Refused(*row) for row in rows]

    async def retry(self, ids: Sequence[int] | None) -> int:
        """Puts these refused rows, or all, back in line."""
        return await self._change(f"UPDATE {TABLE} SET refusal = NULL", ids)

    async def discard(self, ids: Sequence[int] | None) -> int:
        """Deletes these refused rows, or all."""
        return await self._change(f"DELETE FROM {TABLE}", ids)

    async def _change(self, change: str, ids: Sequence[int] | None) -> int:
        where = "WHERE refusal IS NOT NULL"
        if ids is not None:
            where += f" AND id IN ({', '.join(f'{id:d}' for id in ids)})"
            found = {id for (id,) in await self._database.run(f"SELECT id FROM {TABLE} {where}")}
            if missing := sorted(set(ids) - found):
                raise NotFound("There is no refused row {id}. Nothing was changed.", id=missing[0])
        return len(await self._database.run(f"{change} {where} RETURNING id"))


@asynccontextmanager
async def open_outbox(location: str, *, create: bool = False) -> AsyncIterator[Outbox]:
    async with connect(location, create=create) as database:
        if not await database.has_table():
            if not create:
                raise SetupError(f"The database has no table {TABLE}. `arauto outbox create` makes it.")
            for statement in schema(database.dialect):
                await database.run(statement)
        yield Outbox(database)


def _entry(row: Sequence[Any]) -> Entry:
    id, token, tenant, type, data, occurred_at, key, extra = row
    entry = Entry((id, token), key or f"outbox:{token}", occurred_at)
    if extra:
        entry.fields = entry.read_object("extra column", extra)
    entry.fields.update(tenant=tenant, type=type, data=entry.read_value("data", data))
    return entry


def _written(moment: Any) -> str:
    return str(moment.isoformat() if hasattr(moment, "isoformat") else moment)
