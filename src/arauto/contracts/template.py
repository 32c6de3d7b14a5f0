"""Text with {placeholders}: filled in by the sender, matched by the verifier."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import msgspec

from arauto.contracts.reader import Key, Mistake, suggest

Values = dict[bytes, bytes]

PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_.]*)\}")
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*")')
# A tenant's or an endpoint's text has a second, JSON-escaped value under its name plus this suffix.
ESCAPED = ":json"
_CHARACTERS = {
    **dict.fromkeys(("id", "attempt_id"), "[A-Za-z0-9_-]"),
    **dict.fromkeys(("sent_at", "accepted_at", "occurred_at"), "[0-9TZ:.+-]"),
    **dict.fromkeys(("type", "key_id", "version"), "[A-Za-z0-9_.:/+=-]"),
    "signature": "[A-Za-z0-9+/=]",
}


def is_number(name: str) -> bool:
    return name.endswith((".unix", ".unix_ms")) or name == "delivery_number"


def _characters(name: str) -> str:
    """A regular expression for one character of the placeholder's value."""
    return "[0-9]" if is_number(name) else _CHARACTERS.get(name, ".")


def escape(text: str) -> bytes:
    return msgspec.json.encode(text)[1:-1]


class Template:
    """`format % values` fills it in, with `values` keyed by the placeholders' names as bytes."""

    def __init__(self, text: str, allowed: Collection[str], key: Key, escaped: Collection[str] = ()) -> None:
        self.text = text
        self.parts: list[str] = PLACEHOLDER.split(text)
        self.names = self.parts[1::2]
        for name in self.names:
            if name not in allowed:
                hint = "Declare it under [tenant]." if name.startswith("tenant.") else suggest(name, allowed)
                raise Mistake(key, f"{{{name}}} is not a placeholder here. {hint}")
        self.format = "".join(
            f"%({part}{ESCAPED if part in escaped else ''})s" if n % 2 else part.replace("%", "%%")
            for n, part in enumerate(self.parts)
        ).encode()

    @cached_property
    def readable(self) -> bool:
        """Whether a filled-in text comes apart in one way only, working in from both its ends."""

        def ends(name: str, gap: str) -> bool:
            return not re.fullmatch(f"{_characters(name)}*", gap)

        gaps = self.parts[2:-1:2]
        stuck = next((n for n, gap in enumerate(gaps) if not ends(self.names[n], gap)), len(gaps))
        return all(map(ends, self.names[stuck + 1 :], gaps[stuck:], strict=False))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        def group(name: str) -> str:
            if name == "signatures":
                return "(.+)"
            if is_number(name):
                return "([0-9]{1,19})"
            # A lone value needs no bounds, and another sender's ids may have other characters.
            return f"({_characters(name) if len(self.names) > 1 else '.'}{{1,256}})"

        return re.compile("".join(group(p) if n % 2 else re.escape(p) for n, p in enumerate(self.parts)))

    def match(self, text: str) -> dict[str, str] | None:
        """The placeholders' values in a filled-in `text`."""
        found = self._pattern.fullmatch(text)
        return {name: found[n] for n, name in enumerate(self.names, 1)} if found else None


class JsonTemplate(Template):
    """A JSON document, put on one line. `bare` are the placeholders that may stand outside quotes.

    `outline` is the document with each placeholder as the text "{name}".
    """

    def __init__(
        self,
        text: str,
        allowed: Collection[str],
        key: Key,
        *,
        bare: Collection[str],
        escaped: Collection[str],
    ) -> None:
        super().__init__(text, allowed, key)
        marked = []
        pieces = _JSON_STRING.split(text)
        for n, piece in enumerate(pieces):
            quoted = bool(n % 2)
            for name in PLACEHOLDER.findall(piece):
                if quoted and name == "data":
                    raise Mistake(key, "{data} is already JSON. Remove the quotes around it.")
                if not quoted and name not in bare:
                    raise Mistake(key, f'{{{name}}} is text. Put it in quotes: "{{{name}}}".')
            marked.append(piece if quoted else PLACEHOLDER.sub(r'"{\1}"', piece))
        try:
            outline = msgspec.json.decode("".join(marked))
        except msgspec.DecodeError as error:
            raise Mistake(
                key, f"it does not give valid JSON ({error}). Check its commas and quotes."
            ) from None
        pairs = pairwise(_JSON_STRING.split("".join(marked)))
        if any(PLACEHOLDER.search(piece) and after.lstrip().startswith(":") for piece, after in pairs):
            raise Mistake(key, "a placeholder cannot be in a field's name. Give the field a fixed name.")
        one_line = "".join(piece if n % 2 else "".join(piece.split()) for n, piece in enumerate(pieces))
        super().__init__(one_line, allowed, key, escaped)
        self.outline: Any = outline
        self.paths: Mapping[str, Key] = _paths(outline, ())


def _paths(node: Any, path: Key) -> dict[str, Key]:
    """Where each placeholder that is a whole value stands in the document."""
    if isinstance(node, str) and (found := PLACEHOLDER.fullmatch(node)):
        return {found[1]: path}
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return {name: at for step, child in children for name, at in _paths(child, (*path, step)).items()}


def value_at(document: Any, path: Collection[str | int]) -> Any:
    """None where the path leads nowhere."""
    try:
        for step in path:
            document = document[step]
    except LookupError, TypeError:
        return None
    return document
