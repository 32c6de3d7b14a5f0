"""The columns of an import, and how each one's cells are read."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

from arauto.cli import typed
from arauto.errors import Invalid
lazy from arauto.contracts.units import reads_two_ways

_LISTED = re.compile(r"""("(?:[^"\\]|\\.)*")|'([^']*)'|([^\s,;|][^,;|\n]*)""")
_YES = {"true", "t", "yes", "y", "1", "on", "sim", "s", "verdadeiro"}
_NO = {"false", "f", "no", "n", "0", "off", "não", "nao", "falso"}
_STATES = dict.fromkeys(["active", "enabled", "ativo"], "active") | dict.fromkeys(
    ["paused", "disabled", "inactive", "pausado", "inativo"], "paused"
)


def _exact(text: str) -> str:
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", text):
        raise ValueError(
            "a spreadsheet has rounded this value. Format the column as text, and export it again"
        )
    return text


def _id(text: str) -> str:
    if re.fullmatch(r"\d+[.,]0+|\d{1,3}(,\d{3})+", text):
        raise ValueError(f"{text} was saved as a number. Format the column as text, and export it again")
    return _exact(text)


def _flag(text: str) -> bool:
    if text.lower() not in _YES | _NO:
        raise ValueError(f"write true or false, not {text!r}")
    return text.lower() in _YES


def _state(text: str) -> str:
    if text.lower() not in _STATES:
        raise ValueError(f"write active or paused, not {text!r}")
    return _STATES[text.lower()]


def _number(text: str) -> float:
    if reads_two_ways(text):
        raise ValueError(f"{text} can be read in two ways. Write it with no thousands separator")
    if not re.fullmatch(r"\+?\d{0,15}[.,]?\d{1,15}([eE][+-]?\d\d?)?", text):
        raise ValueError(f"{text!r} is not a number")
    return float(text.replace(",", "."))


def _instant(text: str) -> datetime:
    try:
        instant = datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text.upper()))
    except ValueError:
        instant = None
    if instant is None or instant.tzinfo is None:
        raise ValueError(f"write a time with its offset, as in 2026-01-31T09:00:00-03:00, not {text!r}")
    return instant


def _object(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        raise ValueError(
            'write a JSON object, as in {"name": "value"}, or use a column for each key'
        ) from None


def _words(text: str) -> list[str]:
    return typed.words([text])


def _channels(text: str) -> list[str] | None:
    """Unlike an event type, a channel is any text, so only a separator or a quote ends one."""
    if text == "*":
        return None
    if text[:1] + text[-1:] in ("[]", "{}"):
        text = text[1:-1]
    elif len(text.split()) > 1 and not re.search(r"""^["']|[,;|\n]""", text):
        raise ValueError(f'{text!r} may be one channel or several. Use commas, or write ["{text}"]')
    return [
        _unescaped(double) if double else single or bare.strip()
        for double, single, bare in _LISTED.findall(text)
    ]


def _unescaped(quoted: str) -> str:
    try:
        return str(json.loads(quoted))
    except ValueError:
        return quoted[1:-1]


_TENANT: dict[str, Callable[[str], Any]] = {
    "id": _id,
    "name": str,
    "contract": str.lower,
    "enabled": _flag,
    "attributes": _object,
    "metadata": _object,
}
_ENDPOINT: dict[str, Callable[[str], Any]] = {
    "id": _id,
    "state": _state,
    "ordered": _flag,
    "previous_secret_ends_at": _instant,
    **dict.fromkeys(["url", "name", "filter", "client_cert", "client_cert_key", "ca_cert"], str),
    **dict.fromkeys(["secret", "key_id", "previous_secret", "previous_key_id", "client_key"], _exact),
    **dict.fromkeys(["algorithm", "query_order"], str.lower),
    "event_types": _words,
    "channels": _channels,
    **dict.fromkeys(["max_concurrency", "rate_limit"], _number),
    **dict.fromkeys(["headers", "metadata", "oauth", "created_by"], _object),
}
_ALIASES = {
    "tenant": "tenant_id",
    "endpoint": "endpoint_id",
    "events": "event_types",
    "event_type": "event_types",
    "status": "state",
    "attribute": "attributes",
    "header": "headers",
}


class Column(NamedTuple):
    of_tenant: bool
    field: str
    # For a heading such as `attributes.store_code`.
    key: str | None

    def read(self, cell: Any) -> Any:
        """Values in JSON that are not text have their type already."""
        if not isinstance(cell, str):
            return cell
        return (_exact if self.key else (_TENANT if self.of_tenant else _ENDPOINT)[self.field])(cell.strip())


def normal(heading: str) -> str:
    """`Event Types`, `event-types` and `eventTypes` are all `event_types`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", heading.strip())
    return re.sub(r"[\s_-]+", "_", parted.lower())


@lru_cache(maxsize=1024)
def find(heading: str, with_endpoints: bool) -> Column | None:
    """Where rows have a URL, a plain `id`, `name` or `metadata` is the endpoint's, and otherwise the tenant's."""
    head, _, key = heading.partition(".")
    name = _ALIASES.get(normal(head), normal(head))
    if name.startswith("tenant_"):
        of_tenant, name = True, name.removeprefix("tenant_")
    elif name.startswith("endpoint_"):
        of_tenant, name = False, name.removeprefix("endpoint_")
    else:
        # Beside a URL, a plain `enabled` might mean either, so it is neither.
        of_tenant = name in (("contract", "attributes") if with_endpoints else _TENANT)
    read = (_TENANT if of_tenant else _ENDPOINT).get(name)
    # `attributes.Company Id` is a heading's way to write company_id. Other keys are the user's own.
    if name in ("oauth", "created_by") or (
        name == "attributes" and (" " in key.strip() or not key[:1].islower())
    ):
        key = normal(key)
    return Column(of_tenant, name, key.strip() or None) if read and (read is _object or not key) else None


def unknown(heading: str) -> Invalid:
    names = ["tenant", "contract", "attributes", *_ENDPOINT, *(f"tenant_{name}" for name in _TENANT)]
    near = (
        ["state or tenant_enabled"]
        if normal(heading) == "enabled"
        else get_close_matches(normal(heading), names, 1)
    )
    return Invalid(
        "There is no column {name!r}.{hint} To leave it out, pass --ignore with its name.",
        name=heading[:100],
        hint=f" Is it {near[0]}?" if near else "",
    )
