"""Check and normalise a URL that a tenant typed. Names are not resolved: that is done at send time."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from ada_url import URL, HostType

from arauto.delivery.addresses import AddressPolicy
from arauto.errors import Invalid

# WHATWG parsing would drop tabs and line ends silently, and percent-encode the rest.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_LABEL = re.compile(r"[a-z0-9_-]+")
# Zero-width characters come along when a URL is copied from a page or a chat.
_PADDING = " \t\r\n\u00a0\u200b\ufeff"
_PRIVATE_SUFFIXES = (".local", ".localdomain", ".internal", ".home.arpa", ".lan", ".home", ".corp")
_UNREACHABLE_SUFFIXES = (".invalid", ".onion")
# RFC 1035, section 2.3.4.
_MAX_LABEL, _MAX_NAME = 63, 253


class ParsedUrl(NamedTuple):
    url: str
    credentials: tuple[str, str] | None


def parse_url(typed: str, policy: AddressPolicy, *, max_length: int, field: str = "url") -> ParsedUrl:
    """The URL as it will be called, and the user name and password that were in it."""
    text = typed.strip(_PADDING)
    _check_length(text, max_length, field)
    if _CONTROL.search(text):
        raise Invalid("The URL contains a control character, such as a tab or a line break.", field=field)
    if not text.lower().startswith(("https://", "http://")):
        raise Invalid("The URL must start with https://.", field=field)
    try:
        url = URL(text)
    except ValueError:
        raise Invalid("The URL's host or port is not valid.", field=field) from None
    if url.protocol == "http:" and not policy.allow_http:
        raise Invalid("The URL must use https: plain http is not allowed.", field=field)
    if url.port == "0":
        raise Invalid("The URL's port must be between 1 and 65535.", field=field)
    if url.host_type == HostType.DEFAULT:
        _check_name(url.hostname, policy, field)
    elif reason := policy.refusal(address := url.hostname.strip("[]")):
        raise Invalid(
            "The URL must be public, but {address} is {reason}.", field=field, address=address, reason=reason
        )
    credentials = _credentials(url, field)
    url.username = url.password = url.hash = ""
    _check_length(url.href, max_length, field)
    return ParsedUrl(url.href, credentials)


def _check_length(text: str, limit: int, field: str) -> None:
    if len(text) > limit:
        raise Invalid("The URL is longer than {limit} characters.", field=field, limit=limit)


def _check_name(host: str, policy: AddressPolicy, field: str) -> None:
    name = host.removesuffix(".")
    if len(name) > _MAX_NAME:
        raise Invalid("The URL's host is longer than {limit} characters.", field=field, limit=_MAX_NAME)
    for label in name.split("."):
        if not label:
            raise Invalid("The URL's host has an empty label: a dot too many.", field=field)
        if len(label) > _MAX_LABEL:
            raise Invalid(
                "The URL's host has a label longer than {limit} characters.", field=field, limit=_MAX_LABEL
            )
        if not _LABEL.fullmatch(label):
            raise Invalid("The URL's host may hold only letters, digits, hyphens and dots.", field=field)
    if not _may_be_reached(name, policy):
        raise Invalid("The URL must be public, but {host} is not a public name.", field=field, host=name)


def _may_be_reached(name: str, policy: AddressPolicy) -> bool:
    if f".{name}".endswith(".localhost"):
        return not (policy.refusal("127.0.0.1") and policy.refusal("::1"))
    if "." not in name or name.endswith(_PRIVATE_SUFFIXES):
        return bool(policy.allow_networks)
    return not name.endswith(_UNREACHABLE_SUFFIXES)


def _credentials(url: URL, field: str) -> tuple[str, str] | None:
    if not (url.username or url.password):
        return None
    user, password = (unquote(part, errors="surrogateescape") for part in (url.username, url.password))
    # Both rules are RFC 7617's, section 2.
    if _CONTROL.search(user + password):
        raise Invalid("The URL's user name and password must be plain UTF-8 text.", field=field)
    if ":" in user:
        raise Invalid("The URL's user name cannot contain a colon.", field=field)
    return user, password
