"""The parts of an endpoint's URL that a signature can cover."""

import re
from collections.abc import Collection
from functools import cmp_to_key
from urllib.parse import parse_qsl, quote, urlsplit

from arauto.contracts.collation import UnknownOrder, compare
from arauto.contracts.template import Values
from arauto.errors import Invalid

URL_NAMES = ("url", "url.host", "url.path", "url.query", "url.sorted_query")
QUERY_ORDERS = ("locale", "codepoint")

_Pair = tuple[str, str]
_DEFAULT_PORTS = {"https": ":443", "http": ":80"}
_TYPED_PATH = re.compile(r"[^:]*:[/\\]*[^/\\?#]*([^?#]*)")


def url_values(url: str, query_order: str | None, names: Collection[str]) -> Values:
    parts = urlsplit(url)
    host = parts.netloc.lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    values = {"url": url, "url.host": host, "url.path": parts.path or "/", "url.query": parts.query}
    if "url.sorted_query" in names:
        values["url.sorted_query"] = sorted_query(parts.query, query_order)
    return {name.encode(): value.encode() for name, value in values.items()}


def check_path(url: str, typed_url: str) -> None:
    """Some receivers sign the path as typed and others as normalised, so the two must be the same."""
    typed = _TYPED_PATH.match(typed_url)
    if typed and (typed[1] or "/") != (urlsplit(url).path or "/"):
        raise Invalid(
            "This contract signs the URL's path, and this one has two spellings. Register it as {url}",
            field="url",
            url=url,
        )


def sorted_query(query: str, order: str | None) -> str:
    """Without an `order`, only a query that both orders sort alike has an answer."""
    pairs = sorted(parse_qsl(query, keep_blank_values=True))
    if order != "codepoint":
        by_locale = sorted(pairs, key=cmp_to_key(_by_locale))
        if order is None and by_locale != pairs:
            moved = dict.fromkeys(one[0] for one, other in zip(pairs, by_locale, strict=True) if one != other)
            raise Invalid(
                "Receivers sort the parameters {names} in two ways, and the signature depends on it. "
                "Set query_order to locale (as JavaScript does) or codepoint (as Python does).",
                field="query_order",
                names=", ".join(moved),
            )
        pairs = by_locale
    return "&".join(f"{_encode(name)}={_encode(value)}" for name, value in pairs)


def _by_locale(one: _Pair, other: _Pair) -> int:
    try:
        return compare(one[0], other[0]) or compare(one[1], other[1])
    except UnknownOrder:
        raise Invalid(
            "The locale order of the parameters {names} depends on characters that Arauto cannot sort. "
            "Change them, or set query_order to codepoint if the receiver sorts that way.",
            field="query_order",
            names=", ".join(dict.fromkeys((one[0], other[0]))),
        ) from None


def _encode(text: str) -> str:
    # The characters that JavaScript's encodeURIComponent leaves alone.
    return quote(text, safe="!*'()")
