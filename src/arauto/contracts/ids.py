"""Event ids: random in the contract's format, or derived from the event."""

import hashlib
import os
import random
import re
import string
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from arauto.clock import SECOND
from arauto.contracts.reader import Mistake, suggest
from arauto.contracts.spec import Id
from arauto.contracts.template import value_at
from arauto.errors import Invalid

# Ids must be unique, not secret, and os.urandom would hand over the GIL for each one.
_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)

_CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_BYTE_TO_CROCKFORD = _CROCKFORD.encode() * 8
_BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
_BASE62_PAIRS = [high + low for high in _BASE62 for low in _BASE62]
_KSUID_EPOCH = 1_400_000_000
# 65,536 over the golden ratio, so that successive seconds start with different digits.
_SCATTER = 40_503
_SOURCES = ("environment", "tenant", "type", "occurred_at", "data")


@lru_cache(maxsize=4)
def _ulid_head(ticks: int) -> str:
    return "".join(_CROCKFORD[ticks >> shift & 31] for shift in range(35, -1, -5))


def new_ulid(now: int) -> str:
    tail = _random.getrandbits(128).to_bytes(16).translate(_BYTE_TO_CROCKFORD).decode()
    return f"{_ulid_head(now >> 10)}{_CROCKFORD[now >> 5 & 31]}{_CROCKFORD[now & 31]}{tail}"


def new_uuid(now: int) -> str:
    """Of version 4, but those of one second share four digits, and so a few pages of a long history's index."""
    bits = (now // SECOND * _SCATTER & 0xFFFF) << 112 | _random.getrandbits(112)
    digits = bits.to_bytes(16).hex()
    return (
        f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{'89ab'[bits >> 62 & 3]}{digits[17:20]}-{digits[20:]}"
    )


def _new_ksuid(now: int) -> str:
    number = (now // SECOND - _KSUID_EPOCH) % 2**32 << 128 | _random.getrandbits(128)
    text = ""
    for _ in range(14):
        number, pair = divmod(number, len(_BASE62_PAIRS))
        text = _BASE62_PAIRS[pair] + text
    return text[1:]


def _new_digest(now: int) -> str:
    return _random.randbytes(32).hex()


_FORMATS: dict[str, tuple[Callable[[int], str], str]] = {
    "ulid": (new_ulid, f"[0-7][{_CROCKFORD}]{{25}}"),
    "uuid": (new_uuid, "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
    "ksuid": (_new_ksuid, "[0-9A-Za-z]{27}"),
    "sha256": (_new_digest, "[0-9a-f]{64}"),
}


class Ids:
    def __init__(self, rules: Id, parse: Callable[[bytes], Any]) -> None:
        # A dot would make signed text such as "{id}.{sent_at.unix}.{body}" ambiguous.
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,32}", rules.prefix):
            raise Mistake(("id", "prefix"), "use up to 32 letters, digits, _ and -.")
        if rules.derived_from and rules.format != "sha256":
            raise Mistake(("id", "format"), 'a derived id is a hash. Write "sha256", or derived_from = [].')
        for source in rules.derived_from:
            if source not in _SOURCES and not source.startswith("data."):
                hint = suggest(source, (*_SOURCES, "data.FIELD"))
                raise Mistake(("id", "derived_from"), f'an id cannot come from "{source}". {hint}')
        self._prefix = rules.prefix
        self._parse = parse
        self._sources = [source.split(".") for source in rules.derived_from]
        self._new, pattern = _FORMATS[rules.format]
        self._pattern = rules.prefix + pattern

    def fresh_id(self, now: int) -> str:
        return self._prefix + self._new(now)

    def check_id(self, text: str) -> None:
        if not re.fullmatch(self._pattern, text):
            raise Invalid(
                "The id is not in this contract's format. An id looks like {example}.",
                field="id",
                example=self.fresh_id(1_800_000_000_000),
            )

    def event_id(
        self, *, environment: str, tenant: str, type: str, data: bytes, occurred_at: int | None, now: int
    ) -> str:
        if not self._sources:
            return self._prefix + self._new(now)
        second = None if occurred_at is None else occurred_at // SECOND
        event = {
            "environment": environment,
            "tenant": tenant,
            "type": type,
            "occurred_at": second,
            "data": self._parse(data),
        }
        parts = []
        for source in self._sources:
            value = value_at(event, source)
            if value is None:
                name = ".".join(source)
                raise Invalid(
                    "This contract makes the event's id from {name}, so it is required.",
                    field=name,
                    name=name,
                )
            # JSON Schema takes 456.0 for the integer 456, so both must give one id.
            parts.append(int(value) if isinstance(value, float) and value.is_integer() else value)
        return self._prefix + hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()
