"""The figures of a node's processes, in memory that they share, so that any of them can report for all.

Each process writes only its own row, so nothing is locked. A replacement counts on in the row of the
process that died, so no total ever falls.
"""

import mmap
from copy import copy
from itertools import count
from math import inf
from time import monotonic
from typing import get_args

from arauto.delivery.outcome import ErrorCode

# Milliseconds. A histogram has a cell for each, and then one for its sum.
BOUNDS = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 30_000, inf)
_HISTOGRAM = len(BOUNDS) + 1

PUBLISH_TIME, ATTEMPT_TIME, COMMIT_TIME = 0, _HISTOGRAM, 2 * _HISTOGRAM
_cells = count(3 * _HISTOGRAM)
ACCEPTED, DUPLICATES, FAILED_COMMITS = next(_cells), next(_cells), next(_cells)
OUTCOMES: dict[str, int] = {outcome: next(_cells) for outcome in ("success", *get_args(ErrorCode))}
# These describe the present, and hold only while the process keeps writing `SEEN_AT`.
SEEN_AT, IN_FLIGHT, LEASED, STALLED = next(_cells), next(_cells), next(_cells), next(_cells)
_WIDTH = next(_cells)

_SILENT_SECONDS = 10


class Board:
    def __init__(self, processes: int = 1) -> None:
        """Make it before the fork."""
        cells = memoryview(mmap.mmap(-1, 8 * _WIDTH * processes)).cast("q")
        self._rows = [cells[start : start + _WIDTH] for start in range(0, len(cells), _WIDTH)]
        self.own = self._rows[0]

    def seat(self, place: int) -> Board:
        """The same board, as the process in this place sees it."""
        board = copy(self)
        board.own = self._rows[place]
        return board

    def total(self, cell: int) -> int:
        return sum(row[cell] for row in self._rows)

    def present(self, cell: int) -> list[int]:
        """The value in each process that is running."""
        since = monotonic() - _SILENT_SECONDS
        return [row[cell] for row in self._rows if row[SEEN_AT] and row[SEEN_AT] > since]
