"""Attempts counted by endpoint and hour, for status lines and charts."""

from typing import NamedTuple

from arauto.store.database import Tx

ADD = """INSERT INTO tallies (endpoint, hour, successes, failures, duration_ms, last_at, last_ok)
    SELECT * FROM rows($1: endpoint bigint, hour bigint, successes bigint, failures bigint, duration_ms bigint,
    last_at bigint, last_ok boolean) AS r WHERE true
    ON CONFLICT (endpoint, hour) DO UPDATE SET successes = tallies.successes + excluded.successes,
    failures = tallies.failures + excluded.failures, duration_ms = tallies.duration_ms + excluded.duration_ms,
    last_at = excluded.last_at, last_ok = excluded.last_ok"""

# For rows that a commit whose answer was lost may have added.
ADD_AGAIN = f"{ADD} WHERE tallies.last_at <> excluded.last_at"


class Health(NamedTuple):
    failures: int
    failing_since: int | None
    last_at: int | None
    last_ok: bool | None


async def health(tx: Tx, endpoints: list[int]) -> dict[int, Health]:
    rows = await tx.all(
        """SELECT s.endpoint, s.failures, s.failing_since, t.last_at, t.last_ok FROM schedules s
           LEFT JOIN tallies t ON t.endpoint = s.endpoint
             AND t.hour = (SELECT max(hour) FROM tallies WHERE endpoint = s.endpoint)
           WHERE s.endpoint = ANY($1::bigint[])""",
        endpoints,
    )
    return {row[0]: Health(*row[1:]) for row in rows}
