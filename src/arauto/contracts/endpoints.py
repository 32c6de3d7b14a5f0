"""What a contract lets an endpoint be."""

from arauto.contracts.catalog import Catalog
from arauto.contracts.headers import HEADER_NAME, HEADER_VALUE, TRANSPORT_HEADERS
from arauto.contracts.patterns import PATTERN, matches
from arauto.contracts.spec import Endpoints
from arauto.contracts.urls import QUERY_ORDERS, check_path, url_values
from arauto.contracts.wire import Wire
from arauto.errors import Invalid

_MOST_PATTERNS = 500
# nginx and Apache refuse a longer header line by default.
_LONGEST_HEADER = 8000
_LONGEST_CLIENT_KEY = 1024


class EndpointRules:
    def __init__(self, rules: Endpoints, wire: Wire, catalog: Catalog) -> None:
        self._rules = rules
        self._signed = wire.signed
        self._catalog = catalog
        self._reserved = wire.header_names | TRANSPORT_HEADERS
        self._reserved_prefixes = tuple(prefix.lower() for prefix in rules.reserved_header_prefixes)
        self.takes_client_key = any(scheme.by_client_key for scheme in wire.schemes.values())
        self.takes_query_order = "url.sorted_query" in wire.signed

    def check(
        self,
        *,
        url: str,
        typed_url: str,
        event_types: list[str] | None,
        headers: dict[str, str],
        client_key: str | None,
        query_order: str | None,
    ) -> None:
        self._check_url(url, typed_url, query_order)
        self._check_event_types(event_types)
        self._check_headers(headers)
        if client_key is None:
            return
        if not self.takes_client_key:
            raise Invalid("This contract has no client key.", field="client_key")
        if not 0 < len(client_key.strip()) <= _LONGEST_CLIENT_KEY or not client_key.isprintable():
            raise Invalid(
                "A client key has 1 to {limit} characters on one line.",
                field="client_key",
                limit=_LONGEST_CLIENT_KEY,
            )

    def _check_url(self, url: str, typed_url: str, query_order: str | None) -> None:
        if query_order is not None and not self.takes_query_order:
            raise Invalid(
                "This contract does not sort the query, so it has no query_order.", field="query_order"
            )
        if query_order is not None and query_order not in QUERY_ORDERS:
            raise Invalid("query_order is either locale or codepoint.", field="query_order")
        if self._signed & {"url", "url.path"}:
            check_path(url, typed_url)
        if self.takes_query_order:
            url_values(url, query_order, self._signed)

    def _check_event_types(self, patterns: list[str] | None) -> None:
        catalog, field = self._catalog, "event_types"
        if patterns is not None and not patterns:
            raise Invalid("Choose at least one event type, or leave event_types out for all.", field=field)
        if len(patterns or ()) > _MOST_PATTERNS:
            raise Invalid("An endpoint lists at most {limit} event types.", field=field, limit=_MOST_PATTERNS)
        for pattern in patterns or ():
            if not PATTERN.fullmatch(pattern):
                raise Invalid(
                    "{pattern!r} is not an event type, such as order.created, or a pattern, such as order.*",
                    field=field,
                    pattern=pattern[:256],
                )
            if catalog.closed and not any(matches([pattern], name) for name in catalog.types):
                raise catalog.unknown(pattern, field)
        if self._rules.one_event_type and not self._is_one_type(patterns):
            raise Invalid("Under this contract an endpoint takes exactly one event type.", field=field)

    def _is_one_type(self, patterns: list[str] | None) -> bool:
        if self._catalog.closed:
            return sum(matches(patterns, name) for name in self._catalog.types) == 1
        return patterns is not None and len(set(patterns)) == 1 and "*" not in patterns[0]

    def _check_headers(self, headers: dict[str, str]) -> None:
        limit = self._rules.max_headers
        if headers and not limit:
            raise Invalid("Under this contract an endpoint has no headers of its own.", field="headers")
        if len(headers) > limit:
            raise Invalid("Too many headers: this contract allows {limit}.", field="headers", limit=limit)
        seen = set()
        for name, value in headers.items():
            lower = name.lower()
            if not HEADER_NAME.fullmatch(name):
                raise Invalid(
                    "{name!r} is not a header name. Use letters, digits and hyphens.",
                    field="headers",
                    name=name[:128],
                )
            if lower in self._reserved or lower.startswith(self._reserved_prefixes):
                raise Invalid("The header {name} is reserved.", field="headers", name=name)
            if lower in seen:
                raise Invalid("The header {name} is given twice.", field="headers", name=name)
            seen.add(lower)
            if not value.strip(" "):
                raise Invalid("The header {name} needs a value.", field="headers", name=name)
            if len(value) > _LONGEST_HEADER or not HEADER_VALUE.fullmatch(value.strip(" ")):
                raise Invalid(
                    "The value of {name} must be up to {limit} ASCII characters, with no line break.",
                    field="headers",
                    name=name,
                    limit=_LONGEST_HEADER,
                )
