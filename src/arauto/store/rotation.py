"""Replacing the secret key. Whenever it is cut off, exactly one key opens the database, and that key is kept."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from arauto.errors import SetupError
from arauto.store import key_check, key_files, nodes, sealed
from arauto.store.database import Database, Tx
from arauto.store.opening import unlock

_LOOK_SECONDS = 0.1


class Rotated(NamedTuple):
    values: int
    # Where the old key file now is, for the backups that were made with it.
    retired: Path | None


async def rotate(
    database: Database, location: str, old_key: str | None, new_key: str, lease_seconds: float
) -> Rotated:
    """Without `old_key`, the key is in the key file, and the new one goes there."""
    silent = await _silent_nodes(database, lease_seconds)

    async def work(tx: Tx) -> Rotated:
        await tx.lock_schema()
        if database.dialect == "postgres":
            # An endpoint's writer reads this table first, so it finishes before this or sees the new salt.
            await tx.script("LOCK TABLE key_check")
        if _beats(await nodes.members(tx)) - silent:
            raise _in_use()
        key, old = await unlock(tx, location, old_key)
        if key == new_key:
            raise SetupError("The new secret key is the same as the current one.")
        count = await sealed.reseal(tx, old, await key_check.set_key(tx, new_key))
        return Rotated(count, None if old_key else _stage_files(location, key, new_key))

    rotated = await database.write(work)
    await database.write(lambda tx: unlock(tx, location, old_key and new_key))
    return rotated


def _stage_files(location: str, old_key: str, new_key: str) -> Path:
    retired = key_files.current(location).with_suffix(f".key.until-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
    key_files.write(retired, old_key)
    # One that is there was left by a rotation that never committed.
    key_files.upcoming(location).unlink(missing_ok=True)
    key_files.write(key_files.upcoming(location), new_key)
    return retired


async def _silent_nodes(database: Database, seconds: float) -> set[tuple[int, int]]:
    """A killed node leaves its row behind, and only a beat that stands still for a lease tells it apart."""
    deadline = monotonic() + seconds
    left = first = _beats(await database.read(nodes.members))
    while left and monotonic() < deadline:
        await asyncio.sleep(_LOOK_SECONDS)
        if (left := _beats(await database.read(nodes.members))) - first:
            raise _in_use()
    return left


def _beats(members: list[nodes.Member]) -> set[tuple[int, int]]:
    return {(member.lease, member.beat) for member in members}


def _in_use() -> SetupError:
    return SetupError("Arauto is running on this database. Stop every node, then run this again.")
