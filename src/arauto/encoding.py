"""An application's values as JSON. The client and the outbox share it, so both write the same bytes."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from math import isfinite
from typing import Any

import msgspec

from arauto.errors import Invalid

# In MessagePack, a float whose exponent bits are all set.
_MAYBE_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")


def encode(value: object) -> bytes:
    """One line of UTF-8 JSON. A `Decimal` is a number with its digits, and a `msgspec.Raw` goes in as it is.

    Raises `Invalid` for what JSON cannot hold.
    """
    try:
        text = _json.encode(value)
        # msgspec writes NaN and the infinities as null.
        if b"null" in text and _may_hide_a_float(value):
            _require_finite(value)
    except UnicodeEncodeError:
        raise _refusal("a text has a lone surrogate, which is half of a character") from None
    except RecursionError:
        raise _refusal("it contains itself, or is nested too deeply") from None
    except (TypeError, ValueError) as error:
        if "non-finite" in str(error):
            _require_finite(value)
        raise _refusal(str(error)) from None
    return text


def _refusal(cause: str) -> Invalid:
    return Invalid("The data cannot be written as JSON: {cause}.", field="data", cause=cause)


def _plain(value: Any) -> Any:
    """Called for what msgspec does not know."""
    if hasattr(type(value), "__pydantic_serializer__"):
        return _with_numbers(value.model_dump(mode="json", by_alias=True), value.model_dump(by_alias=True))
    if isinstance(value, str):
        # `str(value)` may return the subclass again, as Django's SafeString does.
        return str.__str__(value)
    for kind in (int, float):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"there is no JSON form for {type(value).__qualname__}; convert it first")


def _with_numbers(written: Any, held: Any) -> Any:
    """A model's JSON form, less its two habits: a `Decimal` becomes a text, and a NaN becomes null."""
    if isinstance(held, Decimal) and written == str(held):
        return held
    if isinstance(held, float) and written is None and not isfinite(held):
        return held
    if isinstance(written, dict) and isinstance(held, dict) and len(written) == len(held):
        return {
            key: _with_numbers(written[key], value) for key, value in zip(written, held.values(), strict=True)
        }
    if isinstance(written, list) and isinstance(held, list | tuple) and len(written) == len(held):
        return list(map(_with_numbers, written, held, strict=True))
    return written


def _may_hide_a_float(value: object) -> bool:
    """Spares nearly every value the walk in Python, which is far slower than encoding."""
    try:
        return _MAYBE_NOT_FINITE.search(_pack.encode(value)) is not None
    except OverflowError:
        return True


def _require_finite(value: object) -> None:
    plain = msgspec.to_builtins(value, builtin_types=[Decimal], enc_hook=_unless_raw)
    for path, number in _not_finite(plain, "$"):
        raise _refusal(f"{path} is {number}, and JSON has no such number")


def _unless_raw(value: Any) -> Any:
    return None if isinstance(value, msgspec.Raw) else _plain(value)


def _not_finite(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _not_finite(inner, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for index, inner in enumerate(value):
            yield from _not_finite(inner, f"{path}[{index}]")
    elif (isinstance(value, float) and not isfinite(value)) or (
        isinstance(value, Decimal) and not value.is_finite()
    ):
        yield path, value


_json = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")
_pack = msgspec.msgpack.Encoder(enc_hook=_plain)
