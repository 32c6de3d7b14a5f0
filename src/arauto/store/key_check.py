"""The one row that tells the database's secret key from any other."""

import os

from cryptography.exceptions import InvalidTag

from arauto.errors import Unavailable
from arauto.store.cipher import Cipher
from arauto.store.database import Tx

_PLACE = "key_check"


def rekeyed() -> Unavailable:
    return Unavailable("The database's secret key has changed: restart this node with the new one.")


async def is_set(tx: Tx) -> bool:
    return bool(await tx.all("SELECT 1 FROM key_check"))


async def is_current(tx: Tx) -> bool:
    """False once the key has been rotated under this process."""
    return bool(await tx.value("SELECT salt FROM key_check") == tx.database.cipher.salt)


async def set_key(tx: Tx, secret_key: str) -> Cipher:
    cipher = Cipher(secret_key, os.urandom(16))
    await tx.run("DELETE FROM key_check")
    await tx.run("INSERT INTO key_check VALUES ($1, $2)", cipher.salt, cipher.seal(b"", _PLACE))
    return cipher


async def try_key(tx: Tx, secret_key: str) -> Cipher | None:
    ((salt, sealed),) = await tx.all("SELECT salt, sealed FROM key_check")
    cipher = Cipher(secret_key, salt)
    try:
        cipher.open(sealed, _PLACE)
    except InvalidTag:
        return None
    return cipher
