"""Pending deliveries: queueing them, choosing the next ones, and ending them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from arauto.clock import MINUTE
from arauto.store.database import Row, Tx

# A success within this span of its delivery's making costs no entry in `attempts_listed`.
PROMPT = MINUTE

_ARRIVED = "EXISTS (SELECT 1 FROM attempts a WHERE a.delivery = d.number AND a.ok)"

INSERT_DELIVERIES = """INSERT INTO deliveries (number, endpoint, event, type, created_at, missed, message_id, url)
    SELECT * FROM rows($1: number drawn, endpoint bigint, event drawn, type text, created_at bigint,
    missed text, message_id text, url text) AS r"""

INSERT_PENDING = """INSERT INTO pending (endpoint, delivery, due_at, round, failures, size)
    SELECT endpoint, delivery, due_at, round, 0, size
    FROM rows($1: endpoint bigint, delivery drawn, due_at bigint, round bigint, size bigint) AS r"""

# A commit whose answer was lost is tried again, so an attempt may already be there.
INSERT_ATTEMPTS = """INSERT INTO attempts (delivery, round, turn, at, duration_ms, ok, status_code, response,
    error_code, error, error_detail, id, url, headers, listed_under)
    SELECT * FROM rows($1: delivery bigint, round bigint, turn bigint, at bigint, duration_ms bigint, ok boolean,
    status_code bigint, response text, error_code text, error text, error_detail text, id text, url text,
    headers text, listed_under bigint) AS r WHERE true ON CONFLICT DO NOTHING"""

# With a plain `=`, PostgreSQL would read the whole queue if it was empty when last analysed.
_KEYED = (
    "pending.endpoint = ANY(ARRAY[r.endpoint]) AND pending.delivery = r.delivery AND pending.round = r.round"
)

END = (
    f"DELETE FROM pending USING rows($1: endpoint bigint, delivery bigint, round bigint) AS r WHERE {_KEYED}"
)

POSTPONE = f"""UPDATE pending SET due_at = r.due_at, failures = r.failures
    FROM rows($1: endpoint bigint, delivery bigint, round bigint, due_at bigint, failures bigint) AS r
    WHERE {_KEYED}"""

REOPEN = """UPDATE deliveries SET missed = NULL, url = r.url FROM rows($1: number bigint, url text) AS r
    WHERE deliveries.number = r.number"""


class Attempt(NamedTuple):
    delivery: int
    round: int
    turn: int
    at: int
    duration_ms: int
    ok: bool
    status_code: int | None
    response: str
    error_code: str | None
    error: str | None
    error_detail: str | None
    id: str | None
    url: str
    headers: str
    listed_under: int | None


async def heads(
    tx: Tx, endpoints: list[int], known: list[int], limit: int, *, ordered: bool
) -> Sequence[Row]:
    """Up to `limit` next rows of each endpoint, as (endpoint, delivery, due_at, round, failures, size)."""
    order = "delivery" if ordered else "due_at, delivery"
    head = f"""FROM pending q WHERE q.endpoint = r.endpoint
        AND delivery NOT IN (SELECT unnest($2::bigint[])) ORDER BY {order} LIMIT $3"""
    # SQLite has no LATERAL, and its form would let PostgreSQL read a whole backlog for each of its rows.
    joined = (
        f"LATERAL (SELECT * {head}) p"
        if tx.database.dialect == "postgres"
        else f"pending p WHERE p.endpoint = r.endpoint AND p.delivery IN (SELECT delivery {head})"
    )
    return await tx.many(
        f"""SELECT p.endpoint, p.delivery, p.due_at, p.round, p.failures, p.size
            FROM rows($1: endpoint bigint) AS r CROSS JOIN {joined} ORDER BY {order}""",
        [(endpoint,) for endpoint in endpoints],
        known,
        limit,
        width=6,
    )


async def contents(tx: Tx, deliveries: list[int]) -> Sequence[Row]:
    """What it takes to send each delivery."""
    return await tx.many(
        """SELECT d.number, d.url, e.contract, e.extra, coalesce(d.message_id, e.id), e.type,
           e.occurred_at, e.accepted_at, e.attributes, e.data
           FROM deliveries d JOIN events e ON e.number = d.event WHERE d.number = ANY($1::bigint[])""",
        deliveries,
        width=10,
        data_last=True,
    )


async def mark(tx: Tx, deliveries: list[int], missed: str | None) -> None:
    if deliveries:
        await tx.run("UPDATE deliveries SET missed = $2 WHERE number = ANY($1::bigint[])", deliveries, missed)


async def call_off(tx: Tx, deliveries: list[int], missed: str) -> set[int]:
    """Marks these, which are no longer pending, and gives those marked. One that has ever arrived stays delivered."""
    sql = f"""UPDATE deliveries AS d SET missed = $2 WHERE number = ANY($1::bigint[]) AND NOT {_ARRIVED}
              RETURNING number"""
    return set(await tx.column(sql, deliveries, missed)) if deliveries else set()


async def drop_orphans(tx: Tx, deliveries: list[int]) -> None:
    """Deletes the attempts of those that were called off in flight, and that retention took meanwhile."""
    if deliveries:
        await tx.run(
            """DELETE FROM attempts WHERE delivery = ANY($1::bigint[])
               AND (SELECT 1 FROM deliveries WHERE number = attempts.delivery) IS NULL""",
            deliveries,
        )


async def exhaust(tx: Tx, rows: list[tuple[int, int, int]]) -> set[int]:
    """Fail these (endpoint, delivery, round), and return those that were still pending."""
    ended = await tx.column(f"{END} RETURNING pending.delivery", rows)
    await mark(tx, ended, "failed")
    return set(ended)


async def sweep(tx: Tx, missed: Mapping[int, str], limit: int) -> tuple[int, set[tuple[int, int]]]:
    """End up to `limit` pending deliveries in all, each in the state that `missed` has for its endpoint.

    Gives how many it ended, and the (endpoint, round) of those that never arrived.
    """
    # Without the middle SELECT, here and in `hasten_retries`, SQLite scans the whole table.
    ended = await tx.all(
        """DELETE FROM pending WHERE (endpoint, delivery) IN (SELECT * FROM (
             SELECT endpoint, delivery FROM pending WHERE endpoint = ANY($1::bigint[])
             ORDER BY endpoint, delivery LIMIT $2) AS step)
           RETURNING endpoint, delivery, round""",
        list(missed),
        limit,
    )
    lost: set[int] = set()
    for state in set(missed.values()):
        lost |= await call_off(tx, [delivery for pk, delivery, _ in ended if missed[pk] == state], state)
    return len(ended), {(endpoint, round) for endpoint, delivery, round in ended if delivery in lost}


async def hasten_retries(tx: Tx, endpoints: list[int], now: int, limit: int) -> int:
    """Make up to `limit` waiting retries due, in all."""
    rows = await tx.all(
        """UPDATE pending SET due_at = $2 WHERE (endpoint, delivery) IN (SELECT * FROM (
             SELECT endpoint, delivery FROM pending WHERE endpoint = ANY($1::bigint[]) AND due_at > $2
             AND failures > 0 ORDER BY endpoint, due_at LIMIT $3) AS step)
           RETURNING 1""",
        endpoints,
        now,
        limit,
    )
    return len(rows)


async def hasten(tx: Tx, endpoint: int, delivery: int, due_at: int) -> bool:
    """Bring one delivery forward to `due_at`. False if it is not pending."""
    sql = """UPDATE pending SET due_at = CASE WHEN due_at < $3 THEN due_at ELSE $3 END
             WHERE endpoint = $1 AND delivery = $2 RETURNING 1"""
    return bool(await tx.all(sql, endpoint, delivery, due_at))


async def of_events(tx: Tx, endpoint: int, events: list[int]) -> Sequence[Row]:
    """An endpoint's deliveries of these events: (event, number, message_id, whether it arrived or still may)."""
    return await tx.all(
        f"""SELECT event, number, message_id, missed IS NULL OR {_ARRIVED}
           FROM deliveries d WHERE event = ANY($2::bigint[]) AND endpoint + 0 = $1""",
        endpoint,
        events,
    )
