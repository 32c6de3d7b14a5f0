"""Opening a database: connect, migrate under a lock, and check the secret key."""

import os
import re
import secrets
from importlib.resources import files
from pathlib import Path

from cryptography.exceptions import InvalidTag

from arauto.errors import SetupError, Unavailable
from arauto.store.cipher import Cipher
from arauto.store.database import Database, Tx

_CHECK = "key_check"


def is_postgres(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def key_file(location: str) -> Path:
    """Where a SQLite installation keeps the secret key that it made for itself."""
    return Path(location).expanduser().with_suffix(".key")


def migrations() -> list[str]:
    folder = files("arauto.store") / "migrations"
    return [file.read_text("utf-8") for file in sorted(folder.iterdir(), key=lambda file: file.name)]


async def open_database(location: str, secret_key: str | None) -> Database:
    if is_postgres(location) and secret_key is None:
        raise SetupError(
            "PostgreSQL needs ARAUTO_SECRET_KEY: any text of 32 characters or more, the same on every node. "
            "Make one with `openssl rand -hex 32`, and keep it apart from the database's backups."
        )

    async def prepare(tx: Tx) -> Cipher:
        await migrate(tx, migrations())
        return await _unlock(tx, location, secret_key)

    database = await connect(location)
    try:
        database.cipher = await database.write(prepare)
    except Exception as error:
        await database.close()
        if isinstance(error, SetupError | Unavailable):
            raise SetupError(str(error)) from error
        raise SetupError(f"The database in ARAUTO_DATABASE cannot be prepared: {error}") from error
    return database


async def connect(location: str) -> Database:
    if "://" in location and not is_postgres(location):
        raise SetupError("ARAUTO_DATABASE must be a file path or a postgresql:// URL.")
    try:
        # Imported here so that a process loads only the driver that it uses.
        if is_postgres(location):
            from arauto.store.postgres import Postgres

            database = Postgres(location)
            await database.connect()
            return database
        from arauto.store.sqlite import Sqlite

        return Sqlite(Path(location).expanduser())
    except Exception as error:
        cause = str(error) or type(error).__name__
        raise SetupError(f"The database in ARAUTO_DATABASE cannot be opened: {cause}") from error


async def migrate(tx: Tx, scripts: list[str]) -> None:
    await tx.lock_schema()
    await tx.script("CREATE TABLE IF NOT EXISTS schema_versions (version bigint PRIMARY KEY)")
    current = await tx.value("SELECT max(version) FROM schema_versions") or 0
    if current > len(scripts):
        raise SetupError(
            f"The database has schema version {current}, and this Arauto knows only up to {len(scripts)}: "
            "a newer release has used it. Upgrade Arauto."
        )
    for version, script in enumerate(scripts[current:], current + 1):
        await tx.script(re.sub(rf"/\*{tx.database.dialect}\s(.*?)\*/", r"\1", script, flags=re.DOTALL))
        await tx.run("INSERT INTO schema_versions VALUES ($1)", version)


async def set_key(tx: Tx, secret_key: str) -> Cipher:
    cipher = Cipher(secret_key, os.urandom(16))
    await tx.run("DELETE FROM key_check")
    await tx.run("INSERT INTO key_check VALUES ($1, $2)", cipher.salt, cipher.seal(b"", _CHECK))
    return cipher


async def _unlock(tx: Tx, location: str, secret_key: str | None) -> Cipher:
    row = await tx.one("SELECT salt, sealed FROM key_check")
    source = "ARAUTO_SECRET_KEY"
    if secret_key is None:
        path = key_file(location)
        source = f"The secret key in {path}"
        if not path.exists():
            if row:
                raise SetupError(
                    f"This database was made with a secret key, but ARAUTO_SECRET_KEY is unset and {path} "
                    "is missing. Set the variable or put the file back."
                )
            write_key_file(path, secrets.token_hex(32))
        secret_key = path.read_text("utf-8").strip()
    if row is None:
        return await set_key(tx, secret_key)
    cipher = Cipher(secret_key, row[0])
    try:
        cipher.open(row[1], _CHECK)
    except InvalidTag:
        raise SetupError(f"{source} is not the secret key that this database was encrypted with.") from None
    return cipher


def write_key_file(path: Path, secret_key: str) -> None:
    """The file reaches the disk before anything is sealed with it."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(secret_key + "\n")
        file.flush()
        os.fsync(file.fileno())
