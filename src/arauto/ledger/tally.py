"""Counts attempts by endpoint and hour in memory, so that a busy second costs one write an endpoint."""

from time import monotonic
from typing import Any

from arauto.clock import HOUR
from arauto.store.database import Row

_FEW = 4
_EVERY_SECONDS = 1.0


class Tally:
    def __init__(self) -> None:
        self._counts: dict[tuple[int, int], list[Any]] = {}
        self.unwritten: list[Row] = []
        self._write_at = 0.0

    def add(self, endpoint: int, at: int, duration_ms: int, ok: bool) -> None:
        key = (endpoint, at - at % HOUR)
        counts = self._counts.get(key) or self._counts.setdefault(key, [0, 0, 0, 0, ok])
        counts[not ok] += 1
        counts[2] += duration_ms
        counts[3:] = at, ok

    def __bool__(self) -> bool:
        return bool(self._counts or self.unwritten)

    def hurry(self) -> None:
        self._write_at = 0.0

    def due(self) -> bool:
        return bool(self) and (len(self._counts) <= _FEW or monotonic() >= self._write_at)

    def take(self) -> list[Row]:
        """The same rows again until `written` is called. Sorted, so that two nodes cannot deadlock on them."""
        if not self.unwritten and self.due():
            self.unwritten = [(*key, *counts) for key, counts in sorted(self._counts.items())]
            self._counts = {}
            self._write_at = monotonic() + _EVERY_SECONDS
        return self.unwritten

    def written(self) -> None:
        self.unwritten = []
