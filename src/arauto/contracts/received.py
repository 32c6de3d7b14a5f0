"""Reads the placeholders' values back out of a received request."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import msgspec

from arauto.contracts.payloads import parse
from arauto.contracts.template import Template, value_at
from arauto.contracts.wire import Wire
from arauto.errors import ArautoError, Invalid

Reason = Literal[
    "setup",
    "missing_header",
    "malformed_header",
    "unknown_key",
    "mismatch",
    "too_old",
    "too_new",
    "malformed_body",
]

_LONGEST_HEADER = 8192


class VerificationError(ArautoError):
    """`reason` is for code and the message for people. "setup" is the receiver's fault, not the request's."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Header:
    """One of the contract's headers."""

    def __init__(self, name: str, template: Template) -> None:
        self.name = name
        self.lowered = name.lower()
        self._template = template

    def read(self, headers: Mapping[str, str]) -> dict[str, str]:
        text = headers.get(self.lowered, "").strip()
        if not text:
            raise VerificationError("missing_header", f"The request has no {self.name} header.")
        found = self._template.match(text) if len(text) <= _LONGEST_HEADER and text.isascii() else None
        if found is None:
            raise VerificationError(
                "malformed_header", f"The {self.name} header is not of the form {self._template.text}"
            )
        return found


class Places:
    """Where each placeholder can be read: at a path in the body, or in headers."""

    def __init__(self, wire: Wire) -> None:
        self.paths = wire.body.paths
        self.headers: dict[str, list[Header]] = {}
        for header, template in wire.headers.items():
            for name in set(template.names) if template.readable else ():
                self.headers.setdefault(name, []).append(Header(header, template))


class Received:
    """The names in `headers` are in lower case."""

    def __init__(self, places: Places, headers: Mapping[str, str], body: bytes) -> None:
        self._places = places
        self.headers = headers
        self.body = body

    @cached_property
    def document(self) -> Any:
        try:
            return parse(self.body)
        except msgspec.DecodeError, ValueError, RecursionError, Invalid:
            raise VerificationError("malformed_body", "The body is not JSON in UTF-8.") from None

    def value(self, name: str) -> str | None:
        """The body is preferred, as a signature covers it."""
        if name in self._places.paths:
            found = value_at(self.document, self._places.paths[name])
            return str(found) if isinstance(found, (str, int)) else None
        carriers = self._places.headers.get(name)
        if not carriers:
            return None
        if len(carriers) == 1:
            return carriers[0].read(self.headers)[name]
        present = [header for header in carriers if header.lowered in self.headers]
        values = {header.read(self.headers)[name] for header in present or carriers[:1]}
        if len(values) > 1:
            names = " and ".join(header.name for header in present)
            raise VerificationError("malformed_header", f"The headers {names} disagree.")
        return values.pop()

    def unsigned(self, name: str) -> str | None:
        try:
            return self.value(name)
        except VerificationError:
            return None
