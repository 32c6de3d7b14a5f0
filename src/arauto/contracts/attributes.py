"""The tenant attributes that a contract puts on the wire."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

import msgspec

from arauto.contracts.headers import HEADER_VALUE
from arauto.contracts.template import ESCAPED, Values, escape
from arauto.errors import Invalid

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_CACHED_TENANTS = 16_384


class Attributes:
    def __init__(self, kinds: Mapping[str, str], in_headers: Collection[str]) -> None:
        self._kinds = kinds
        self._in_headers = in_headers
        self.values = lru_cache(maxsize=_CACHED_TENANTS)(self._values)

    def check(self, attributes: dict[str, object]) -> dict[str, object]:
        """The attributes, with 123 and "123" each turned into the kind that the contract declares."""
        declared = [name for name in self._kinds if attributes.get(name) is not None]
        return attributes | {name: self._checked(name, attributes[name]) for name in declared}

    def _checked(self, name: str, value: object) -> int | str:
        field = f"attributes.{name}"
        text = str(value) if type(value) in (int, str) else None
        if self._kinds[name] == "integer":
            if text is None or not _INTEGER.fullmatch(text.strip()):
                raise Invalid("The attribute {name} must be a whole number.", field=field, name=name)
            return int(text)
        if not text:
            raise Invalid("The attribute {name} must be text, and not empty.", field=field, name=name)
        if f"tenant.{name}" in self._in_headers and (len(text) > 256 or not HEADER_VALUE.fullmatch(text)):
            raise Invalid(
                "The attribute {name} goes in a header: use up to 256 ASCII characters, with no line break.",
                field=field,
                name=name,
            )
        return text

    def _values(self, attributes: str) -> Values:
        given = msgspec.json.decode(attributes)
        values = {}
        for name in self._kinds:
            if given.get(name) is None:
                raise Invalid(
                    "The tenant has no attribute {name}, which its contract needs.",
                    field=f"attributes.{name}",
                    name=name,
                )
            text = str(self._checked(name, given[name]))
            values[f"tenant.{name}".encode()] = text.encode()
            values[f"tenant.{name}{ESCAPED}".encode()] = escape(text)
        return values
