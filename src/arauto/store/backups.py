"""A copy of a SQLite database that may be in use."""

import asyncio
import tempfile
from contextlib import closing
from pathlib import Path

import apsw

from arauto.errors import SetupError
from arauto.store import key_files, sealed
from arauto.store.database import Tx
from arauto.store.opening import connected, require_schema, unlock

_BUSY_MS = 10_000


async def back_up(location: str, secret_key: str | None, target: Path) -> int:
    """The number of endpoints whose secrets were seen to open in the copy. The source is not migrated."""
    if target.exists() or target.is_symlink():
        raise _exists(target)
    async with connected(location) as source:
        await require_schema(source)
        key, _ = await source.read(lambda tx: unlock(tx, location, secret_key))

    async def check(tx: Tx) -> int:
        if (damage := await tx.value("PRAGMA quick_check(1)")) != "ok":
            raise SetupError(f"The copy is damaged: {damage}")
        return await sealed.count_opened(tx, (await unlock(tx, location, key))[1])

    try:
        # The target's name appears only on a copy that is whole and checked.
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
            partial = Path(folder, "partial")
            partial.touch(mode=0o600)
            await asyncio.to_thread(_snapshot, Path(location).expanduser(), partial)
            async with connected(str(partial)) as copy:
                endpoints = await copy.read(check)
            key_files.sync(partial)
            target.touch(mode=0o600, exist_ok=False)
            partial.replace(target)
        key_files.sync(target)
    except FileExistsError:
        raise _exists(target) from None
    except (OSError, apsw.Error) as error:
        raise SetupError(f"{target} was not written: {getattr(error, 'strerror', error)}.") from None
    return endpoints


def _snapshot(source: Path, target: Path) -> None:
    """One read transaction, which holds no writer up. SQLite's backup API would start again at each commit."""
    with closing(apsw.Connection(str(source), flags=apsw.SQLITE_OPEN_READWRITE)) as connection:
        connection.set_busy_timeout(_BUSY_MS)
        connection.execute("VACUUM INTO ?", (str(target.absolute()),))


def _exists(target: Path) -> SetupError:
    return SetupError(f"{target} exists, and a backup never overwrites. Give the name of a new file.")
