"""What every section of one guide is written from: the contract, its event types and a language."""

import tomllib
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from arauto.clock import DAY, HOUR, MINUTE, SECOND
from arauto.contracts import Contract, EventType
from arauto.guide.example import Example

_UNITS = ((HOUR, "h"), (MINUTE, "min"), (SECOND, "s"), (1, "ms"))


@cache
def phrases(locale: str) -> dict[str, str]:
    tables = tomllib.loads((Path(__file__).parent / "phrases" / f"{locale}.toml").read_text(encoding="utf-8"))
    return {f"{table}.{key}": phrase for table, entries in tables.items() for key, phrase in entries.items()}


class Page:
    def __init__(self, contract: Contract, locale: str, product: str, types: list[EventType]) -> None:
        self.contract = contract
        self.spec = contract.spec
        self.wire = contract.wire
        self.locale = locale
        self.product = product
        self.types = types

    @cached_property
    def example(self) -> Example:
        return Example(self.contract, self.types)

    @cached_property
    def always_signed(self) -> set[str]:
        """The values that the secret's signatures name. A client key's signature is optional."""
        schemes = self.wire.schemes.values()
        return {name for scheme in schemes if not scheme.by_client_key for name in scheme.signs.names}

    @property
    def signs_id(self) -> bool:
        return "id" in self.wire.body.paths or "id" in self.always_signed

    def say(self, key: str, /, **values: object) -> str:
        """`values` are Markdown already."""
        return phrases(self.locale)[key].format(**values)

    def when(self, applies: object, key: str, /, **values: object) -> str:
        return self.say(key, **values) if applies else ""

    def local(self, texts: dict[str, str]) -> str:
        return texts.get(self.locale) or next(filter(None, texts.values()), "")

    def series(self, items: Iterable[str], word: str = "and") -> str:
        *others, last = items
        return f"{', '.join(others)} {self.say(f'words.{word}')} {last}" if others else last

    def span(self, milliseconds: int) -> str:
        parts = []
        if milliseconds >= 2 * DAY:
            days, milliseconds = divmod(milliseconds, DAY)
            parts.append(self.say("words.days", count=days))
        for size, unit in _UNITS:
            count, milliseconds = divmod(milliseconds, size)
            if count:
                parts.append(f"{count} {unit}")
        return " ".join(parts) or "0 s"

    def between(self, low: int, high: int) -> str:
        if low == high:
            return self.span(low)
        return self.say("words.between", low=self.span(low), high=self.span(high))
