"""JSON, indented and coloured for reading. Key order and digits stay as they are."""

import re

import msgspec
from markupsafe import Markup, escape

# Past these sizes a body is first left plain, then cut.
_COLORED, _SHOWN = 8_000, 64_000
_TOKEN = re.compile(r'(?P<key>"(?:[^"\\]|\\.)*"(?=:))|(?P<text>"(?:[^"\\]|\\.)*")|(?P<value>[\w.+-]+)')


def json(source: str | bytes) -> Markup:
    """Anything else comes back as plain text."""
    text = source.decode() if isinstance(source, bytes) else source
    if len(text) > _SHOWN:
        return escape(text[:_SHOWN] + "…")
    try:
        shown = msgspec.json.format(text, indent=2 if len(text) <= _COLORED else -1)
    except msgspec.DecodeError, RecursionError:
        return escape(text)
    if len(shown) > 2 * _COLORED:
        return escape(text)
    # Only punctuation and white space lie between the tokens of valid JSON.
    return Markup(_TOKEN.sub(lambda m: f'<span class="j-{m.lastgroup}">{escape(m[0])}</span>', shown))
