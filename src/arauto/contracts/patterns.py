"""Event type names, and the patterns with `*` that endpoints subscribe with."""

import re
from collections.abc import Sequence

from arauto.errors import Invalid

TYPE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:/-]{0,254}")
PATTERN = re.compile(r"[A-Za-z0-9_*][A-Za-z0-9_.:/*-]{0,254}")


def check_type_name(name: str, field: str = "type") -> None:
    if not TYPE_NAME.fullmatch(name):
        raise Invalid(
            "An event type has 1 to 255 letters, digits and . _ - : / as in order.created.", field=field
        )


def matches(patterns: Sequence[str] | None, type: str) -> bool:
    """Whether any pattern fits the type. `*` stands for any text, dots included; None fits every type."""
    if patterns is None or type in patterns:
        return True
    return any(_fits(pattern, type) for pattern in patterns if "*" in pattern)


def _fits(pattern: str, name: str) -> bool:
    head, *middle, tail = pattern.split("*")
    at, end = len(head), len(name) - len(tail)
    if at > end or not name.startswith(head) or not name.endswith(tail):
        return False
    # The leftmost place for each piece leaves the most room for the rest, so nothing needs undoing.
    for piece in middle:
        at = name.find(piece, at, end)
        if at < 0:
            return False
        at += len(piece)
    return True
