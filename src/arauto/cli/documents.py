"""The objects in a JSON text, each with the line that it starts on."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from json.decoder import JSONObject  # type: ignore[attr-defined]
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from pathlib import Path
from typing import Any

from arauto.cli.files import refusal_at
from arauto.errors import Invalid

_BETWEEN = re.compile(r"[\s,]*")


class Placed(dict[str, Any]):
    line: int
    span: slice


def objects(text: str, path: Path, parse_float: Callable[[str], Any] = float) -> Iterator[Placed]:
    """From one object, an array of objects, or several of either, as in JSON Lines."""
    line_ends = [found.start() for found in re.finditer("\n", text)]

    def refusal(at: int, cause: str) -> Invalid:
        return refusal_at(path, bisect_left(line_ends, at) + 1, cause)

    def placed(start: tuple[str, int], strict: bool, scan: Any, *_: Any) -> tuple[Placed, int]:
        try:
            pairs, end = JSONObject(start, strict, scan, None, list)
        except FloatingPointError as error:
            raise refusal(start[1], f"this object has {error}, and JSON has no such number") from None
        found = Placed(pairs)
        found.line, found.span = bisect_left(line_ends, start[1]) + 1, slice(start[1] - 1, end)
        if len(found) < len(pairs):
            raise refusal(start[1], "this object has the same key twice")
        return found, end

    decoder: Any = json.JSONDecoder(parse_float=parse_float, parse_constant=_not_finite)
    # The scanner in C cannot say where an object starts.
    decoder.parse_object = placed
    decoder.scan_once = py_make_scanner(decoder)
    end = 0
    while (start := _skip(text, end)) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise refusal(error.pos, f"this is not valid JSON ({error.msg}, column {error.colno})") from None
        except FloatingPointError:
            value = None
        except RecursionError, ValueError:
            raise refusal(start, "this is nested too deeply, or has a number that is too long") from None
        for each in value if isinstance(value, list) else [value]:
            if not isinstance(each, Placed):
                raise refusal(start, "expected an object, or an array of objects")
            yield each


def _not_finite(word: str) -> None:
    raise FloatingPointError(word)


def _skip(text: str, at: int) -> int:
    found = _BETWEEN.match(text, at)
    return found.end() if found else at
