"""Puts an event's data in its one-line form without parsing it, so key order and digits survive."""

import re
from decimal import Decimal
from itertools import accumulate
from typing import Any

import msgspec

from arauto.errors import Invalid, TooLarge

_decode = msgspec.json.Decoder().decode
decode_keeping_digits = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
_decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode
# An escaped backslash is matched too, so that the "u" after one is not taken for an escape.
# The first escape of a run is spelled apart: `re` skips ahead quickly only to a literal that starts the pattern.
_ESCAPES = re.compile(rb"\\(?:u[0-9a-fA-F]{4}|[/\\])(?:\\u[0-9a-fA-F]{4}|\\[/\\])*")
_PAIR_OR_BACKSLASH = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..", re.IGNORECASE)
_SURROGATE = re.compile(rb"\\ud[89a-f]..", re.IGNORECASE)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_SQUARE = bytes.maketrans(b"{}", b"[]")
_STEP = {ord("["): 1, ord("]"): -1}
_BACKSLASH = ord("\\")


def one_line(data: bytes | msgspec.Raw, *, max_bytes: int, max_depth: int) -> bytes:
    try:
        line = msgspec.json.format(data, indent=-1)
        if not line.isascii():
            line.decode()
    except RecursionError:
        raise _too_deep(max_depth) from None
    except UnicodeDecodeError:
        raise Invalid("The data is not valid UTF-8.", field="data") from None
    except msgspec.DecodeError as error:
        raise _malformed(bytes(data), error) from None
    if _BACKSLASH in line:
        line = _ESCAPES.sub(_unescape, line)
    if len(line) > max_bytes:
        raise TooLarge(
            "The data has {size} bytes; the limit is {limit}.", field="data", size=len(line), limit=max_bytes
        )
    # `replace` finds a rare byte several times faster than `count` does.
    openings = len(line) - len(line.replace(b"{", b"").replace(b"[", b""))
    if openings > max_depth and _depth(line) > max_depth:
        raise _too_deep(max_depth)
    return line


def parse(line: bytes) -> Any:
    try:
        return _decode(line)
    except msgspec.ValidationError:
        pass
    try:
        # JSON has numbers, such as 1e400, that no float can hold.
        return _decode_exactly(line)
    except msgspec.ValidationError, ArithmeticError:
        raise Invalid("The data has a number too large to check.", field="data") from None


def _unescape(escapes: re.Match[bytes]) -> bytes:
    return msgspec.json.encode(_decode(b'"%b"' % escapes[0]))[1:-1]


def _depth(line: bytes) -> int:
    if _BACKSLASH in line:
        line = line.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = line.translate(_SQUARE, _NOT_STRUCTURE)
    # Siblings count as one, which leaves few brackets of a long list.
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2]).replace(b"][", b"")
    return max(accumulate(map(_STEP.__getitem__, brackets)), default=0)


def _too_deep(limit: int) -> Invalid:
    return Invalid("The data is nested more than {limit} levels deep.", field="data", limit=limit)


def _malformed(data: bytes, error: msgspec.DecodeError) -> Invalid:
    if lone := _SURROGATE.search(_PAIR_OR_BACKSLASH.sub(b"", data)):
        return Invalid(
            "The data has a lone surrogate, {escape}, which is half of a character.",
            field="data",
            escape=lone[0].decode("latin-1"),
        )
    return Invalid("The data is not valid JSON: {cause}.", field="data", cause=str(error))
