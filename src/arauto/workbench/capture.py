"""An HTTP request as text: written by `listen` and `preview`, or pasted from a log."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass

from arauto.errors import Invalid

FRAMING = frozenset({"content-length", "transfer-encoding"})
_REQUEST_LINE = re.compile(r"[A-Z]+\s+(\S+)(\s+HTTP/[0-9.]+)?")
_BLANK_LINE = re.compile(rb"\r?\n[ \t]*\r?\n")
_HEADER = re.compile(r"(:?[\w!#$%&'*+.^`|~-]+)\s*[:\t](.*)")
_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]+)[^\n]*\n")


@dataclass(frozen=True)
class Capture:
    """The names in `headers` are in lower case. `target` is the path and query, if known."""

    headers: dict[str, str]
    body: bytes
    target: str | None = None

    def __bytes__(self) -> bytes:
        return write(self.target or "/", (f"{n}: {value}" for n, value in self.headers.items()), self.body)

    def url(self, scheme: str = "https") -> str | None:
        """Where the request was addressed when it was captured. `scheme` holds unless a proxy named another."""
        if self.target and "://" in self.target:
            return self.target
        host = self.headers.get("host") or self.headers.get(":authority")
        scheme = self.headers.get("x-forwarded-proto", scheme).partition(",")[0]
        return f"{scheme}://{host}{self.target}" if host and self.target else None


def write(target: str, headers: Iterable[str], body: bytes) -> bytes:
    lines = [line for line in headers if line.partition(":")[0].lower() not in FRAMING]
    head = "\r\n".join([f"POST {target} HTTP/1.1", *lines, f"Content-Length: {len(body)}"])
    return head.encode("latin-1", "replace") + b"\r\n\r\n" + body


def read(text: bytes) -> Capture:
    """The request line is optional. The body keeps its bytes, less a line end that an editor added."""
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Invalid("The file is in UTF-16, which changes the body's bytes. Save it as UTF-8.")
    head, *rest = _BLANK_LINE.split(text.removeprefix(codecs.BOM_UTF8).lstrip(), maxsplit=1)
    if not rest or head.startswith((b"{", b"[")):
        raise Invalid(
            "A captured request is its headers, an empty line and the body. "
            "If the file is the body alone, give each header with --header."
        )
    lines = [line.strip() for line in head.decode("latin-1").split("\n")]
    request_line = _REQUEST_LINE.fullmatch(lines[0])
    headers = read_headers(lines[1:] if request_line else lines)
    body = rest[0]
    if headers.get("transfer-encoding", "").lower() == "chunked" and _CHUNK_SIZE.match(body):
        body = _join_chunks(body)
    elif headers.get("content-length") != str(len(body)):
        body = body.strip()
    return Capture(headers, body, request_line[1] if request_line else headers.get(":path"))


def read_headers(lines: Iterable[str]) -> dict[str, str]:
    headers = {}
    for line in lines:
        if not (found := _HEADER.fullmatch(line.strip())):
            raise Invalid('{line!r} is not a header. Write "Name: value".', line=line[:80])
        headers[found[1].lower()] = found[2].strip()
    return headers


def _join_chunks(body: bytes) -> bytes:
    chunks, at = [], 0
    while (found := _CHUNK_SIZE.match(body, at)) and (size := int(found[1], 16)):
        at = min(found.end() + size, len(body))
        chunks.append(body[found.end() : at])
    return b"".join(chunks)
