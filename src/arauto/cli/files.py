"""The files that a command is given to read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from arauto.errors import Invalid


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """`-` is standard input."""
    if str(path) == "-":
        yield sys.stdin.buffer
        return
    try:
        file = path.open("rb")
    except OSError as error:
        raise Invalid("Cannot read {path}: {cause}.", path=path, cause=error.strerror) from None
    with file:
        yield file


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        return file.read()


def read_text(path: Path, most_bytes: int, encoding: str = "utf-8") -> str:
    with opened(path) as file:
        return decoded(file.read(most_bytes + 1), path, most_bytes, encoding)


def decoded(content: bytes, path: Path, most_bytes: int, encoding: str = "utf-8") -> str:
    if len(content) > most_bytes:
        raise Invalid("{path} is over the limit of {limit} bytes.", path=path, limit=most_bytes)
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise Invalid("There is no encoding {name!r}.", name=encoding) from None
    except UnicodeDecodeError as error:
        raise NotText(
            "{path}, line {line}: this is not {encoding} text. Save the file as UTF-8.",
            path=path,
            line=content.count(b"\n", 0, error.start) + 1,
            encoding=encoding.upper(),
        ) from None


class NotText(Invalid):
    """A file's bytes are not in the encoding that was expected."""


def refusal_at(path: Path, line: int, cause: str) -> Invalid:
    return Invalid("{path}, line {line}: {cause}.", path=path, line=line, cause=cause)
