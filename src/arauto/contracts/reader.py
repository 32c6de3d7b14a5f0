"""Turns parsed TOML into the structs of `spec`, saying which key is wrong and what was probably meant."""

import difflib
from collections.abc import Iterable
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

Key = tuple[str | int, ...]

_EXPECTED = {
    str: "text in quotes",
    int: "a whole number",
    bool: "true or false",
    list: "a list in square brackets",
    dict: "a table",
}
_fields = cache(msgspec.structs.fields)


class Mistake(Exception):
    """Something wrong at one key of a contract. The loader adds the file's name."""

    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    found = difflib.get_close_matches(word[:256].lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[found[0]] if found else None


def suggest(word: str, choices: Iterable[str]) -> str:
    names = list(choices)
    if close := nearest(word, names):
        return f'Did you mean "{close}"?'
    return f"Choose from: {', '.join(names)}." if names else "None is defined."


def read(kind: Any, value: Any, key: Key = ()) -> Any:
    """`false` switches off an optional key or an entry of a table, as TOML has no null."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return None if value is False else read(arguments[0], value, key)
    if origin is Annotated:
        return _parse(arguments[1], value, key)
    if origin is Literal:
        if _expect(type(arguments[0]), value, key) not in arguments:
            raise Mistake(key, f'"{value}" is not allowed. {suggest(str(value), map(str, arguments))}')
        return value
    if origin is list:
        return [read(arguments[0], item, (*key, n)) for n, item in enumerate(_expect(list, value, key))]
    if origin is dict:
        entries = _expect(dict, value, key).items()
        return {name: read(arguments[1], item, (*key, name)) for name, item in entries if item is not False}
    if issubclass(kind, msgspec.Struct):
        return _read_struct(kind, _expect(dict, value, key), key)
    return _expect(kind, value, key)


def _parse(parser: Any, value: Any, key: Key) -> Any:
    """A range bounds a whole number; anything else is a function that reads text."""
    if isinstance(parser, range):
        if _expect(int, value, key) not in parser:
            raise Mistake(key, f"it must be between {parser[0]} and {parser[-1]}.")
        return value
    try:
        # A bare number goes to the parser too, whose message shows the unit to add.
        return parser(str(value) if type(value) in (int, float) else _expect(str, value, key))
    except ValueError as error:
        raise Mistake(key, f"{error}.") from None


def _expect(kind: type, value: Any, key: Key) -> Any:
    if type(value) is not kind:
        raise Mistake(key, f"it must be {_EXPECTED[kind]}.")
    return value


def _read_struct(kind: Any, table: dict[str, Any], key: Key) -> Any:
    fields = {field.encode_name: field for field in _fields(kind)}
    for name in table:
        if name not in fields:
            hint = _suggest_key(name, fields)
            if key[:1] == ("events",) and len(key) == 2 and isinstance(table[name], dict):
                hint = f'A name with a dot needs quotes: [events."{key[1]}.{name}"]. Otherwise: {hint}'
            raise Mistake((*key, name), f"there is no such key. {hint}")
    for name, field in fields.items():
        if field.required and name not in table:
            raise Mistake((*key, name), "this key is missing. Add it, or inherit it with `extends`.")
    return kind(**{fields[name].name: read(fields[name].type, table[name], (*key, name)) for name in table})


def _suggest_key(name: str, fields: dict[str, Any]) -> str:
    for table, field in fields.items():
        if any(inner.encode_name == name for inner in _inner_fields(field.type)):
            return f"It belongs under [{table}]."
    return suggest(name, fields)


def _inner_fields(kind: Any) -> Any:
    return _fields(kind) if type(kind) is type(msgspec.Struct) else ()
