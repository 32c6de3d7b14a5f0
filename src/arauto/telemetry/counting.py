"""Counts events and attempts a commit at a time, which keeps the cost off each one."""

from bisect import bisect_left, bisect_right

from arauto.clock import Clock
from arauto.ledger.batch import Batch
from arauto.ledger.writer import Writer
from arauto.store.queue import Attempt
from arauto.telemetry.board import (
    ACCEPTED,
    ATTEMPT_TIME,
    BOUNDS,
    COMMIT_TIME,
    DUPLICATES,
    FAILED_COMMITS,
    OUTCOMES,
    PUBLISH_TIME,
    Board,
)

_DURATION, _ERROR_CODE = Attempt._fields.index("duration_ms"), Attempt._fields.index("error_code")
_SUCCESSES, _SUM = OUTCOMES["success"], len(BOUNDS)


class Counting:
    def __init__(self, board: Board, writer: Writer, clock: Clock) -> None:
        self._cells = board.own
        self._clock = clock
        self.commits = self.attempts = 0
        writer.on_commit.append(self._committed)
        writer.on_failure.append(self._failed)

    def _committed(self, batch: Batch) -> None:
        cells, now = self._cells, self._clock.now()
        self.commits += 1
        self._observe(COMMIT_TIME, [now - batch.now])
        if admitted := batch.admitted:
            waits = [now - e.accepted_at for e, _, _, _ in admitted if not (e.duplicate or e.refusal)]
            self._observe(PUBLISH_TIME, waits)
            cells[ACCEPTED] += len(waits)
            if len(waits) < len(admitted):
                cells[DUPLICATES] += sum([e.duplicate and not e.refusal for e, _, _, _ in admitted])
        if results := batch.results:
            self.attempts += len(results)
            self._observe(ATTEMPT_TIME, [result.attempt[_DURATION] for result in results])
            failures = [result.attempt[_ERROR_CODE] for result in results if not result.ok]
            cells[_SUCCESSES] += len(results) - len(failures)
            for code in failures:
                cells[OUTCOMES[code]] += 1

    def _failed(self, batch: Batch, error: Exception) -> None:
        self._cells[FAILED_COMMITS] += 1

    def _observe(self, histogram: int, milliseconds: list[int]) -> None:
        """Takes a step for each bucket that is hit, not for each value."""
        cells, start = self._cells, 0
        milliseconds.sort()
        while start < len(milliseconds):
            bucket = bisect_left(BOUNDS, milliseconds[start])
            end = bisect_right(milliseconds, BOUNDS[bucket], start)
            cells[histogram + bucket] += end - start
            start = end
        # A clock that is set back must not make the sum fall, which would read as a restart.
        cells[histogram + _SUM] += max(0, sum(milliseconds))
