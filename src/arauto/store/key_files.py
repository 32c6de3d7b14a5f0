"""The files in which a SQLite installation keeps the secret key that it made for itself."""

import os
import secrets
from pathlib import Path


def current(location: str) -> Path:
    return Path(location).expanduser().with_suffix(".key")


def upcoming(location: str) -> Path:
    """Holds a new key from before a rotation commits until after it has."""
    return Path(location).expanduser().with_suffix(".key.new")


def new_key() -> str:
    return secrets.token_hex(32)


def read(path: Path) -> str:
    return path.read_text("utf-8").strip()


def write(path: Path, secret_key: str) -> None:
    """The file reaches the disk before anything is sealed with it."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(secret_key + "\n")
    sync(path)


def sync(path: Path) -> None:
    """Puts a file on the disk, and its name too."""
    for each in (path, path.parent):
        descriptor = os.open(each, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
