"""Verification under a contract as a list of steps, which each language's template then spells."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from arauto.contracts.reader import Key
from arauto.contracts.signatures import Scheme
from arauto.contracts.spec import Signature
from arauto.contracts.template import Template, is_number
from arauto.contracts.urls import URL_NAMES
from arauto.contracts.wire import Wire

SENT_AT = ("sent_at.unix", "sent_at.unix_ms", "sent_at")
_NAMES = {"id": "event_id", "type": "event_type", "sent_at.unix": "timestamp", "body.sha256": "body_hash"}


@dataclass
class ReadHeader:
    kind: ClassVar[str] = "header"
    header: str
    pattern: str
    variables: list[str]


@dataclass
class ReadField:
    kind: ClassVar[str] = "field"
    path: Key
    variable: str


@dataclass
class Parse:
    kind: ClassVar[str] = "parse"


@dataclass
class Compare:
    """`parts` are literal text and variables by turns. `entry` is the text around a signature in a list."""

    kind: ClassVar[str] = "compare"
    spec: Signature
    parts: list[str]
    offered: str
    entry: list[str] | None
    ed25519_entry: list[str] | None
    suffix: str


@dataclass
class ChooseSecret:
    kind: ClassVar[str] = "choose"
    variable: str


@dataclass
class Window:
    kind: ClassVar[str] = "window"
    variable: str
    form: str


Step = ReadHeader | ReadField | Parse | Compare | ChooseSecret | Window


class Plan:
    """`client_steps` follow `steps`, and only for a receiver that has a client key."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._known = {name: _variable(name) for name in ("body", "body.sha256", *URL_NAMES)}
        self._declared: set[str] = set()
        self._parsed = False
        self._compared = 0
        self.by_key_id = False
        self.steps: list[Step] = []
        self.client_steps: list[Step] = []
        for scheme in wire.schemes.values():
            if not scheme.by_client_key:
                self._add(self.steps, scheme)
        self._parse(self.steps)
        for scheme in wire.schemes.values():
            if scheme.by_client_key:
                self._add(self.client_steps, scheme)

    def _add(self, steps: list[Step], scheme: Scheme) -> None:
        needed = list(scheme.signs.names)
        slot = "signatures" if scheme.each else "signature"
        carriers = [scheme.value, *self._wire.headers.values()]
        chooses = not (self.by_key_id or scheme.by_client_key) and any("key_id" in c.names for c in carriers)
        if chooses:
            needed.append("key_id")
        own = self._read(steps, scheme.spec.header, scheme.value, [slot, *needed])
        for name in needed:
            if name not in own and name not in self._known:
                self._find(steps, name, needed)
        variables = self._known | own
        if chooses:
            self.by_key_id = True
            steps.append(ChooseSecret(variables["key_id"]))
        self._compared += 1
        steps.append(
            Compare(
                scheme.spec,
                [variables[part] if n % 2 else part for n, part in enumerate(scheme.signs.parts)],
                own[slot],
                scheme.each.parts[::2] if scheme.each else None,
                scheme.each_ed25519.parts[::2] if scheme.each_ed25519 and not scheme.by_client_key else None,
                str(self._compared) if self._compared > 1 else "",
            )
        )
        if name := next((name for name in SENT_AT if name in needed), ""):
            steps.append(Window(variables[name], name.partition(".")[2]))

    def _find(self, steps: list[Step], name: str, needed: list[str]) -> None:
        if name in self._wire.body.paths:
            self._parse(steps)
            self._known[name] = self._declare(name)
            steps.append(ReadField(self._wire.body.paths[name], self._known[name]))
        else:
            header, value = next((h, value) for h, value in self._wire.headers.items() if name in value.names)
            wanted = [one for one in needed if one not in self._known and one not in self._wire.body.paths]
            self._known |= self._read(steps, header, value, wanted)

    def _parse(self, steps: list[Step]) -> None:
        if not self._parsed:
            self._parsed = True
            steps.append(Parse())

    def _read(
        self, steps: list[Step], header: str, value: Template, wanted: Collection[str]
    ) -> dict[str, str]:
        variables: dict[str, str] = {}
        pattern = ""
        for n, part in enumerate(value.parts):
            if not n % 2:
                pattern += _escape(part)
                continue
            whole = part == "signatures" or value.text == f"{{{part}}}"
            group = "[0-9]{1,19}" if is_number(part) else ".+" if whole else ".{1,256}?"
            if part in wanted and part not in variables:
                variables[part] = self._declare(part)
                group = f"({group})"
            pattern += group
        steps.append(ReadHeader(header.lower(), f"^{pattern}$", list(variables.values())))
        return variables

    def _declare(self, name: str) -> str:
        variable, n = _variable(name), 1
        while variable in self._declared:
            n += 1
            variable = f"{_variable(name)}{n}"
        self._declared.add(variable)
        return variable


def _variable(name: str) -> str:
    return _NAMES.get(name, name.replace(".", "_"))


def _escape(literal: str) -> str:
    """In the syntax that all four languages share, and free of each one's string delimiter."""

    def escaped(found: re.Match[str]) -> str:
        return f"\\x{ord(found[0]):02x}" if found[0] in "'`\\" else f"\\{found[0]}"

    return re.sub(r"[\\^$.|?*+()\[\]{}/'`]", escaped, literal)
