"""The event that the test button sends."""

from typing import Any

import msgspec

from arauto.contracts.catalog import Catalog
from arauto.contracts.patterns import TYPE_NAME, matches
from arauto.contracts.payloads import decode_keeping_digits
from arauto.contracts.reader import Mistake
from arauto.contracts.spec import Test
from arauto.contracts.template import ESCAPED, JsonTemplate, escape

_FALLBACK_TYPE = "webhook.test"
_NAMES = ("endpoint.id", "endpoint.name")


class Samples:
    def __init__(self, rules: Test, catalog: Catalog) -> None:
        if rules.type is not None and not TYPE_NAME.fullmatch(rules.type):
            raise Mistake(("test", "type"), "name an event type with letters, digits and . _ - : / only.")
        self._rules = rules
        self._catalog = catalog
        self._data = JsonTemplate(rules.data or "{}", _NAMES, ("test", "data"), bare=(), escaped=_NAMES)

    def test_event(
        self,
        type: str | None,
        *,
        endpoint_id: str,
        endpoint_name: str,
        subscribed: list[str] | None,
        example: bytes | None = None,
    ) -> tuple[str, bytes]:
        """The type and the data. A contract with a test type of its own sends that, whatever was asked."""
        rules = self._rules
        if type is not None and type != rules.type:
            self._catalog.validator(type)
        type = rules.type or type or self._default_type(subscribed)
        known = self._catalog.types.get(type)
        example = None if rules.type else example or (known.example if known else None)
        if example is None:
            texts = zip(_NAMES, (endpoint_id, endpoint_name), strict=True)
            example = self._data.format % {f"{name}{ESCAPED}".encode(): escape(text) for name, text in texts}
        if not (rules.set_to_zero or rules.set_to_null or rules.mark):
            return type, example
        data = self._blank(decode_keeping_digits(example))
        if rules.mark and isinstance(data, dict):
            data[rules.mark] = True
        return type, msgspec.json.encode(data)

    def _default_type(self, subscribed: list[str] | None) -> str:
        named = [pattern for pattern in subscribed or () if "*" not in pattern]
        listed = [name for name in self._catalog.types if matches(subscribed, name)]
        return [*named, *listed, _FALLBACK_TYPE][0]

    def _blank(self, node: Any, name: str = "") -> Any:
        """Takes out of an example whatever a receiver could mistake for one of its own records."""
        if node is None or matches(self._rules.set_to_null, name):
            return None
        if matches(self._rules.set_to_zero, name):
            return 0
        if isinstance(node, dict):
            return {key: self._blank(value, key) for key, value in node.items()}
        return [self._blank(item) for item in node] if isinstance(node, list) else node
