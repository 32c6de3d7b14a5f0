"""How many of an endpoint's attempts and deliveries in a range of time came to what."""

from typing import NamedTuple

from arauto.clock import HOUR, MINUTE
from arauto.store.database import Row, Tx
from arauto.store.queue import PROMPT

# Up to this many attempts are counted one by one, since a crash can lose a second of the hourly counts.
MOST_COUNTED = 10_000
# Far longer than a node takes to write its counts.
_TALLY_LAG = MINUTE


class Counts(NamedTuple):
    """The first two count attempts, and the others deliveries."""

    succeeded: int
    failed: int
    waiting: int
    retrying: int
    unsent: int


async def _attempt_counts(tx: Tx, endpoint: int, since: int, until: int) -> Row:
    (row,) = await tx.all(
        f"""SELECT count(*) FILTER (WHERE ok), count(*) FILTER (WHERE NOT ok) FROM (
              SELECT ok FROM attempts WHERE listed_under = $1 AND at BETWEEN $2 AND $3
              UNION ALL SELECT a.ok FROM deliveries d CROSS JOIN attempts a
              WHERE d.endpoint = $1 AND d.created_at BETWEEN $2::bigint - {PROMPT} AND $3
              AND a.delivery = d.number AND a.listed_under IS NULL AND a.at BETWEEN $2 AND $3
            ) AS a""",
        endpoint,
        since,
        until,
    )
    return row


async def of_endpoint(tx: Tx, endpoint: int, since: int, until: int, now: int) -> Counts:
    """Where there are many attempts, those of whole past hours come from the hourly counts."""
    first, end = -(-since // HOUR) * HOUR, min(until + 1, now - _TALLY_LAG) // HOUR * HOUR
    (tallied,) = await tx.all(
        """SELECT coalesce(sum(successes), 0)::bigint, coalesce(sum(failures), 0)::bigint FROM tallies
           WHERE endpoint = $1 AND hour >= $2 AND hour < $3""",
        endpoint,
        first,
        end,
    )
    if sum(tallied) > MOST_COUNTED:
        edges = [await _attempt_counts(tx, endpoint, *edge) for edge in ((since, first - 1), (end, until))]
        succeeded, failed = map(sum, zip(tallied, *edges, strict=True))
    else:
        succeeded, failed = await _attempt_counts(tx, endpoint, since, until)
    (row,) = await tx.all(
        """SELECT * FROM (
             SELECT count(*) FILTER (WHERE p.failures = 0), count(*) FILTER (WHERE p.failures > 0)
             FROM pending p CROSS JOIN deliveries d
             WHERE p.endpoint = $1 AND d.number = p.delivery AND d.created_at + 0 BETWEEN $2 AND $3
           ) AS queued CROSS JOIN (
             SELECT count(*) FROM deliveries WHERE endpoint = $1 AND missed IS NOT NULL
             AND missed IN ('cancelled', 'skipped') AND created_at BETWEEN $2 AND $3
           ) AS unsent""",
        endpoint,
        since,
        until,
    )
    return Counts(succeeded, failed, *row)
