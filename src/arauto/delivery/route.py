"""What stays the same between the attempts to one endpoint."""

import re
import sys
from base64 import b64encode
from collections.abc import Iterable
from typing import Any

import msgspec
from ada_url import URL, HostType

from arauto.delivery.outcome import Failure
from arauto.delivery.resolver import Answer
from arauto.delivery.tls import TlsMaterial

# Unless they are blanked, libcurl adds an Accept of its own, and waits for a 100 before a large body.
_BLANKED = (b"Accept:", b"Expect:")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[^\r\n\0\ud800-\udfff]*", re.ASCII)
_UNRESOLVED = Answer([], 0.0)


class OAuth(msgspec.Struct, frozen=True):
    token_url: str
    client_id: str
    client_secret: str
    scope: str | None = None
    audience: str | None = None

    def __repr__(self) -> str:
        return f"OAuth(client_id={self.client_id!r})"


class Route:
    __slots__ = (
        "abroad",
        "answer",
        "answered",
        "header_lines",
        "host",
        "named",
        "oauth",
        "origin",
        "port",
        "recipe",
        "refusal",
        "response_chars",
        "secrets",
        "target",
        "timeout",
        "tls",
    )

    # The URL and the options that it was made from, for a courier to make its own.
    recipe: tuple[str, dict[str, Any]]

    def __init__(self, url: str, timeout: int, response_chars: int, tls: TlsMaterial | None) -> None:
        parsed = URL(url)
        self.origin = sys.intern(parsed.origin)
        self.host = sys.intern(parsed.hostname)
        self.port = int(parsed.port or (443 if parsed.protocol == "https:" else 80))
        self.named = parsed.host_type == HostType.DEFAULT
        # `pathname + search` would lose a question mark that ends the URL.
        self.target = "/" + parsed.href.partition("#")[0].split("/", 3)[3]
        self.timeout = timeout
        self.response_chars = response_chars
        self.tls = tls
        self.oauth: OAuth | None = None
        self.header_lines = list(_BLANKED)
        self.secrets: list[str] = []
        self.answer = _UNRESOLVED
        # Set when every attempt is bound to fail, and for this reason.
        self.refusal: Failure | None = None
        # The last attempt got an answer, so the next will probably find a connection open.
        self.answered = False
        # What a courier knows it by.
        self.abroad: object = None


def header_lines(headers: Iterable[str]) -> list[bytes]:
    """Headers as libcurl takes them. It would send a line break as it is, and drop an empty header."""
    lines = []
    for header in headers:
        if not _HEADER.fullmatch(header):
            raise Failure("request", "Nothing was sent: a header has a line break or an invalid name.")
        name, _, value = header.partition(":")
        lines.append((header if value.strip() else f"{name};").encode())
    return lines


def basic(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()
