"""Cursors, and the limits of a page."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from datetime import datetime

import msgspec

from arauto.clock import to_datetime
from arauto.errors import Invalid

DEFAULT_LIMIT = 50
MOST = 1_000
_NUMBER = re.compile(r"[0-9]{1,18}")


def write_cursor(position: object) -> str:
    return urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")


def read_cursor[P](cursor: str | None, start: P) -> P:
    """A position of the same shape as `start`: a text, a number or a tuple of numbers."""
    if not cursor:
        return start
    try:
        position = msgspec.json.decode(urlsafe_b64decode(cursor + "=="), type=type(start))
    except ValueError, msgspec.DecodeError, RecursionError:
        position = None
    if position is None or not _fits(position, start):
        raise Invalid("This is not a cursor that this list gave.", field="cursor")
    return position


def _fits(position: object, start: object) -> bool:
    if isinstance(position, tuple) and isinstance(start, tuple):
        return len(position) == len(start) and all(map(_fits, position, start, strict=True))
    if isinstance(position, str):
        return isinstance(start, str) and "\0" not in position
    return type(position) is type(start) is int and isinstance(position, int) and abs(position) < 2**63


def cut[T](found: Sequence[T], limit: int, position: Callable[[T], object]) -> tuple[Sequence[T], str | None]:
    """From `limit + 1` records asked for, the page and the cursor to the next."""
    return found[:limit], write_cursor(position(found[limit - 1])) if len(found) > limit else None


def given(filter: str | None) -> str | None:
    """A list's filter as it was meant: without the spaces around it, and absent if that leaves nothing."""
    return (filter or "").strip() or None


def number_of(id: str) -> int | None:
    return int(id) if _NUMBER.fullmatch(id) else None


def moment(instant: int | None) -> datetime | None:
    return None if instant is None else to_datetime(instant)
