"""Opening a database: connect, migrate under a lock, and check the secret key."""

import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path

from arauto.errors import SetupError, Unavailable
from arauto.store import key_check, key_files
from arauto.store.cipher import Cipher
from arauto.store.database import Database, Tx
lazy from arauto.store.postgres import Postgres
lazy from arauto.store.sqlite import Sqlite

log = logging.getLogger("arauto")

_OURS = "The database in ARAUTO_DATABASE"


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def require_file(location: str) -> None:
    """For a command that must not make a new database when it is run in the wrong folder."""
    if "://" not in location and not Path(location).expanduser().is_file():
        raise SetupError(f"There is no database at {location}. Set ARAUTO_DATABASE, or pass --database.")


def migrations() -> list[str]:
    folder = files("arauto.store") / "migrations"
    return [file.read_text("utf-8") for file in sorted(folder.iterdir(), key=lambda file: file.name)]


def require_key(location: str, secret_key: str | None) -> None:
    if is_postgres(location) and secret_key is None:
        raise SetupError(
            "PostgreSQL needs ARAUTO_SECRET_KEY: any text of 32 characters or more, the same on every node. "
            "Make one with `openssl rand -hex 32`, and keep it apart from the database's backups."
        )


async def open_database(location: str, secret_key: str | None) -> Database:
    require_key(location, secret_key)

    async def prepare(tx: Tx) -> Cipher:
        await migrate(tx, migrations())
        if await key_check.is_set(tx):
            return (await unlock(tx, location, secret_key))[1]
        return await key_check.set_key(tx, secret_key or _first_key(key_files.current(location)))

    database = await connect(location)
    try:
        database.cipher = await database.write(prepare)
    except Exception as error:
        await database.close()
        if isinstance(error, SetupError | Unavailable):
            raise SetupError(str(error)) from error
        raise SetupError(f"{_OURS} cannot be prepared: {error}") from error
    return database


@asynccontextmanager
async def connected(location: str, name: str = _OURS) -> AsyncIterator[Database]:
    """For a command that must not migrate the database, since an older release may be serving it."""
    database = await connect(location, name)
    try:
        yield database
    finally:
        await database.close()


async def require_schema(database: Database, *, latest: bool = False) -> None:
    try:
        version = await database.read(lambda tx: tx.value("SELECT max(version) FROM schema_versions"))
    except Unavailable:
        raise
    except Exception as error:
        raise SetupError(f"{_OURS} is not Arauto's: {error}") from None
    _require_known(version, migrations())
    if latest and version < len(migrations()):
        raise SetupError("The database has an earlier release's schema. Start and stop this release first.")


async def connect(location: str, name: str = _OURS) -> Database:
    if "://" in location and not is_postgres(location):
        raise SetupError("ARAUTO_DATABASE must be a file path or a postgresql:// URL.")
    try:
        if is_postgres(location):
            database = Postgres(location)
            await database.connect()
            return database
        return Sqlite(Path(location).expanduser())
    except Exception as error:
        cause = str(error) or type(error).__name__
        if isinstance(error, ValueError):
            # The parser quotes the part that it stumbled on, which tends to be a piece of the password.
            cause = "its URL is malformed. In a password, write / as %2F, @ as %40, # as %23 and ? as %3F."
        raise SetupError(f"{name} cannot be opened: {cause}") from None


async def migrate(tx: Tx, scripts: list[str]) -> None:
    await tx.lock_schema()
    await tx.script("CREATE TABLE IF NOT EXISTS schema_versions (version bigint PRIMARY KEY)")
    current = await tx.value("SELECT max(version) FROM schema_versions") or 0
    _require_known(current, scripts)
    for version, script in enumerate(scripts[current:], current + 1):
        await tx.script(re.sub(rf"/\*{tx.database.dialect}\s(.*?)\*/", r"\1", script, flags=re.DOTALL))
        await tx.run("INSERT INTO schema_versions VALUES ($1)", version)


def _require_known(current: int, scripts: list[str]) -> None:
    if current > len(scripts):
        raise SetupError(
            f"The database has schema version {current}, and this Arauto knows only up to {len(scripts)}: "
            "a newer release has used it. Upgrade Arauto."
        )


async def unlock(tx: Tx, location: str, secret_key: str | None) -> tuple[str, Cipher]:
    """The secret key, from the key file if none is given, once it has been seen to open this database."""
    source = "ARAUTO_SECRET_KEY"
    if secret_key is None:
        path, upcoming = key_files.current(location), key_files.upcoming(location)
        source = f"The secret key in {path}"
        # The last step of a rotation, so that one that was cut off after its commit is finished too.
        if upcoming.exists() and await key_check.try_key(tx, key_files.read(upcoming)):
            upcoming.replace(path)
            key_files.sync(path)
        if not path.exists():
            raise SetupError(
                f"This database was made with a secret key, but ARAUTO_SECRET_KEY is unset and {path} "
                "is missing. Set the variable or put the file back."
            )
        secret_key = key_files.read(path)
    if (cipher := await key_check.try_key(tx, secret_key)) is None:
        raise SetupError(f"{source} is not the secret key that this database was encrypted with.")
    if not secret_key:
        log.warning(
            "%s is empty, so it protects nothing. Stop Arauto and run `arauto db rotate-key`.", source
        )
    return secret_key, cipher


def _first_key(path: Path) -> str:
    # A first start that crashed or found the disk full leaves an empty file.
    if path.exists() and not key_files.read(path):
        path.unlink()
    if not path.exists():
        key_files.write(path, key_files.new_key())
    return key_files.read(path)
