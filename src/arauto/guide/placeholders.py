"""What a contract's placeholders mean to a receiver, and where it finds their values."""

from collections.abc import Iterator
from typing import Any

from arauto.contracts.reader import Key
from arauto.contracts.template import PLACEHOLDER, Template
from arauto.contracts.wire import Wire
from arauto.guide.markdown import code, sentences
from arauto.guide.page import Page

_TIMES = ("sent_at", "accepted_at", "occurred_at")


def leaves(node: Any, path: Key = ()) -> Iterator[tuple[Key, Any]]:
    if node and isinstance(node, dict | list):
        for step, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, (*path, step))
    else:
        yield path, node


def names_in(value: Any) -> list[str]:
    return PLACEHOLDER.findall(value) if isinstance(value, str) else []


def dotted(path: Key) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def carrier(wire: Wire, name: str) -> tuple[str, Template] | None:
    """The first header that has the value."""
    return next(((header, value) for header, value in wire.headers.items() if name in value.names), None)


def place(page: Page, name: str) -> str:
    """Where a receiver reads the value; empty if it is sent nowhere."""
    if name in page.wire.body.paths:
        return page.say("words.body_field", name=code(dotted(page.wire.body.paths[name])))
    found = carrier(page.wire, name)
    return page.say("words.header", name=code(found[0])) if found else ""


def meaning(page: Page, name: str) -> str:
    base, _, form = name.partition(".")
    if base == "tenant":
        return page.say("values.tenant", name=code(form))
    if base in _TIMES:
        return sentences(page.say(f"values.{base}"), page.say(f"values.{form}") if form else _time_form(page))
    if name == "id":
        rules = page.spec.id
        prefix = page.when(rules.prefix, "values.prefix", prefix=code(rules.prefix))
        return sentences(page.say("values.id"), page.say(f"values.{rules.format}"), prefix)
    return page.say(f"values.{name.replace('.', '_')}")


def explain(page: Page, value: str) -> str:
    """A header's value or a body's field, which may be one placeholder, several, or none."""
    names = names_in(value)
    if not names:
        return page.say("values.constant", value=code(value))
    if value == f"{{{names[0]}}}":
        return meaning(page, names[0])
    parts = (f"{code(f'{{{name}}}')}: {meaning(page, name)}" for name in dict.fromkeys(names))
    return sentences(f"{code(value)}.", *parts)


def _time_form(page: Page) -> str:
    time = page.spec.time
    precision = "seconds" if not time.digits else "zeroed" if time.whole_seconds else "milliseconds"
    zone = page.say("values.utc") if time.zone == "UTC" else page.say("values.zone", zone=code(time.zone))
    return page.say("values.iso", zone=zone, precision=page.say(f"values.{precision}"))
