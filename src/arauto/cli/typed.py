"""Values as people type them in a flag or a cell."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO

lazy import msgspec

from arauto.errors import Invalid
lazy from arauto.contracts.units import parse_duration


def moment(text: str) -> datetime:
    """With no offset, it is in this machine's zone."""
    written = text.strip().lower()
    try:
        if written == "now" or re.search(r"[smhd]( ago)?$", written):
            ago = 0 if written == "now" else parse_duration(written.removesuffix(" ago"))
            return datetime.now(UTC) - timedelta(milliseconds=ago)
        return datetime.fromisoformat(written.upper()).astimezone()
    except ValueError, OverflowError:
        raise Invalid(
            "{text!r} is not a time. Write 2026-01-31, 2026-01-31T09:00-03:00, or how long ago, as in 2h.",
            text=text,
        ) from None


def span(since: str | None, until: str | None) -> dict[str, Any]:
    return {name: moment(text) for name, text in (("since", since), ("until", until)) if text is not None}


def words(texts: Iterable[str]) -> list[str]:
    """From a list in any of the usual forms: `a, b`, `a;b`, `["a","b"]`, or PostgreSQL's `{a,b}`."""
    return [word for text in texts for word in re.findall(r"""[^\s,;|\[\]{}"']+""", text)]


def pairs(texts: Iterable[str], separator: str, what: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, parted, value = (part.strip() for part in text.partition(separator))
        if not (name and parted):
            raise Invalid("Write each {what} as NAME{separator}VALUE.", what=what, separator=separator)
        if name in found:
            raise Invalid("The {what} {name} is given twice.", what=what, name=name)
        found[name] = value
    return found


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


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


def json_value(text: str, flag: str) -> Any:
    """JSON typed in a flag, or `@FILE`. It stays text, so its digits and its order of keys are kept."""
    if text.startswith("@"):
        text = read_text(Path(text[1:]), 64 * 1024 * 1024)
    try:
        return msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise Invalid("{flag} is not valid JSON: {cause}.", flag=flag, cause=error) from None
