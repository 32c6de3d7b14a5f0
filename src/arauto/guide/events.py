"""The section that lists each event type with its fields and an example."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from arauto.contracts import EventType
from arauto.contracts.template import value_at
from arauto.guide.example import pretty
from arauto.guide.markdown import anchor, code, fence, prose, sentences, table, text
from arauto.guide.page import Page
from arauto.guide.placeholders import dotted

# A schema whose definitions refer to one another can describe more fields than anyone would read.
_MOST_FIELDS = 500
_Row = tuple[str, str, str]


def events(page: Page) -> Iterator[str]:
    if not page.types:
        yield sentences(page.say("events.none"), page.say("events.unknown"))
        return
    yield sentences(
        page.say("events.closed" if page.contract.closed_catalog else "events.open"),
        page.say("events.unknown"),
    )
    yield _index(page)
    fields = _Fields(page)
    for kind in page.types:
        yield f"### {code(kind.name)}"
        if (label := page.local(kind.label)) not in ("", kind.name):
            yield f"**{text(label)}**"
        yield prose(page.local(kind.description))
        yield fields.of(kind)
        if kind.example:
            yield fence(pretty(page.example.body(kind.name, kind.example)), "json")


def _index(page: Page) -> str:
    head = [page.say("words.type"), page.say("words.name"), page.say("words.group")]
    rows = [
        (_link(kind.name), text(page.local(kind.label)), text(page.local(kind.group))) for kind in page.types
    ]
    width = 3 if any(row[2] for row in rows) else 2
    return table(head[:width], [row[:width] for row in rows])


def _link(name: str) -> str:
    return f"[{code(name)}](#{anchor(name)})"


class _Fields:
    """An object that several types share is described once, and linked to afterwards."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._first_seen: dict[tuple[str, bytes], str] = {}

    def of(self, kind: EventType) -> str:
        page, path = self._page, dotted(self._page.wire.body.paths["data"])
        schema = _resolve(kind, kind.schema)
        if earlier := self._earlier(kind, path, schema):
            return earlier
        rows = list(islice(self._rows(kind, path, schema, ()), _MOST_FIELDS))
        head = [page.say("words.field"), page.say("words.type"), page.say("words.content")]
        return table(head, rows) if rows else ""

    def _earlier(self, kind: EventType, path: str, schema: dict[str, Any]) -> str:
        written = msgspec.json.encode(schema.get("properties"))
        # The same reference can mean different things in two types' schemas.
        if not schema.get("properties") or b'"$ref"' in written:
            return ""
        first = self._first_seen.setdefault((path, written), kind.name)
        return self._page.when(first != kind.name, "events.same_fields", link=_link(first))

    def _rows(
        self, kind: EventType, path: str, schema: dict[str, Any], above: tuple[int, ...]
    ) -> Iterator[_Row]:
        if "items" in schema:
            path, schema = f"{path}[]", _resolve(kind, schema["items"])
        properties = schema.get("properties", {})
        if id(properties) in above:
            return
        for name, child in properties.items():
            at, field = f"{path}.{name}".removeprefix("."), _resolve(kind, child)
            earlier = self._earlier(kind, at, field)
            yield code(at), self._type(field), sentences(self._about(field), earlier)
            if not earlier:
                yield from self._rows(kind, at, field, (*above, id(properties)))

    def _type(self, field: dict[str, Any]) -> str:
        options = [one for one in field.get("anyOf", field.get("oneOf", [field])) if isinstance(one, dict)]
        declared = [option.get("type", "any") for option in options] or ["any"]
        names = [name for kinds in declared for name in ([kinds] if isinstance(kinds, str) else kinds)]
        if field.get("format") == "date-time":
            names = ["time" if name == "string" else name for name in names]
        return self._page.series([self._page.say(f"types.{name}") for name in dict.fromkeys(names)], "or")

    def _about(self, field: dict[str, Any]) -> str:
        page = self._page
        parts = [text(description(page, field))]
        for key, phrase in (("enum", "events.one_of"), ("examples", "events.such_as")):
            listed = field.get(key) or value_at(field, ("items", key))
            if isinstance(listed, list) and (values := [_literal(one) for one in listed if one is not None]):
                parts.append(page.say(phrase, values=page.series(values, "or")))
        return sentences(*parts)


def description(page: Page, field: dict[str, Any]) -> str:
    translated = value_at(field, ("x-descriptions", page.locale))
    return translated if isinstance(translated, str) else str(field.get("description", ""))


def _literal(value: Any) -> str:
    return code(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def _resolve(kind: EventType, schema: Any) -> dict[str, Any]:
    if not isinstance(schema, dict):
        return {}
    reference = schema.get("$ref", "")
    target = value_at(kind.schema, reference.split("/")[1:]) if reference.startswith("#") else None
    return target | schema if isinstance(target, dict) else schema
