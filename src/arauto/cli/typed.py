"""Values as people type them in a flag or a cell."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

lazy import msgspec

from arauto.cli.files import read_text
from arauto.clock import SECOND, to_datetime, to_instant
from arauto.errors import Invalid
lazy from arauto.contracts.units import parse_duration


def moment(text: str) -> datetime:
    """How long ago, Unix seconds or milliseconds, or ISO 8601, which is local time unless it has an offset."""
    written = text.strip().lower()
    try:
        if is_relative(written):
            ago = 0 if written == "now" else parse_duration(written.removesuffix(" ago"))
            return datetime.now(UTC) - timedelta(milliseconds=ago)
        if written.isdecimal() and len(written) in (9, 10, 13):
            return to_datetime(int(written) * (1 if len(written) == 13 else SECOND))
        # `fromisoformat` takes any character for the T, so it would find a date in many a long number.
        if not re.match(r"\d{9}", written):
            return datetime.fromisoformat(written.upper()).astimezone()
    except ValueError, OverflowError:
        pass
    raise Invalid(
        "{text!r} is not a time. Write 2026-01-31, 2026-01-31T09:00-03:00, a Unix time, "
        "or how long ago, as in 2h.",
        text=text,
    )


def is_relative(text: str) -> bool:
    return bool(re.search(r"^now$|[smhd]( ago)?$", text.strip().lower()))


def instant(text: str) -> int:
    return to_instant(moment(text))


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


def json_value(text: str, flag: str) -> Any:
    """JSON typed in a flag, or `@FILE`. It stays text, so its digits and its order of keys are kept."""
    if text.startswith("@"):
        text = read_text(Path(text[1:]), 64 * 1024 * 1024)
    try:
        return msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise Invalid("{flag} is not valid JSON: {cause}.", flag=flag, cause=error) from None
