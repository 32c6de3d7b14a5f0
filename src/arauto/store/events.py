"""Events: storing them, finding repeats, and the feed."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

import msgspec
from msgspec import Struct

from arauto.store.database import Row, Tx

PUBLISHED, TEST, SUPPRESSED = 0, 1, 2
FOREVER = 2**62

_COLUMNS = (
    "number, tenant, id, kind, type, contract, occurred_at, accepted_at, attributes, "
    "idempotency_key, extra, data"
)
_SELECT = "SELECT " + ", ".join(f"e.{column}" for column in _COLUMNS.split(", "))

# With `tenant = $1`, PostgreSQL would walk everyone's events once one tenant has most of them.
_AFTER = "(tenant, number) > ($1::bigint, $2::bigint) AND tenant <= $1"

INSERT = f"""INSERT INTO events ({_COLUMNS}) SELECT * FROM rows($1: number drawn, tenant bigint, id text,
    kind bigint, type text, contract text, occurred_at bigint, accepted_at bigint, attributes text,
    idempotency_key text, extra text, data bytea) AS r"""


class Extra(Struct, frozen=True, omit_defaults=True):
    """What few events have, stored as JSON in one column."""

    channels: list[str] | None = None
    metadata: dict[str, str] | None = None
    traceparent: str | None = None


def read_extra(text: str | None) -> Extra | None:
    return None if text is None else msgspec.json.decode(text, type=Extra)


class Event(Struct, gc=False):
    number: int
    tenant: int
    id: str
    kind: int
    type: str
    contract: str
    occurred_at: int
    accepted_at: int
    attributes: str
    idempotency_key: str | None
    extra: str | None
    data: bytes | None


def namesakes(column: str, parameter: int) -> str:
    """The events that have given (tenant, `column`) pairs. The `+ 0` keeps a planner off the tenant's whole feed."""
    return f"""FROM rows(${parameter}: tenant bigint, given text) AS r CROSS JOIN events e
               WHERE e.{column} = r.given AND e.tenant + 0 = r.tenant"""


async def with_keys(tx: Tx, keys: Sequence[tuple[int, str]]) -> list[Event]:
    sql = f"{_SELECT} {namesakes('idempotency_key', 1)}"
    return [Event(*row) for row in await tx.all(sql, list(keys))] if keys else []


async def with_ids(tx: Tx, ids: Sequence[tuple[int, str]]) -> list[Event]:
    sql = f"{_SELECT} {namesakes('id', 1)} ORDER BY e.number"
    return [Event(*row) for row in await tx.all(sql, list(ids))] if ids else []


async def by_numbers(tx: Tx, numbers: list[int]) -> list[Event]:
    sql = f"{_SELECT} FROM events e WHERE number = ANY($1::bigint[]) ORDER BY number"
    return [Event(*row) for row in await tx.all(sql, numbers)]


def fitting(sizes: list[int], max_bytes: int) -> int:
    """How many to take so as to stop at the first that reaches `max_bytes`."""
    return min(len(sizes), bisect_left(list(accumulate(sizes)), max_bytes) + 1)


async def feed(
    tx: Tx,
    tenant: int,
    *,
    after: int,
    limit: int,
    max_bytes: int,
    since: int,
    until: int,
    type: str | None = None,
) -> tuple[list[Event], bool]:
    """A page in publish order, cut short once it holds `max_bytes`, and whether more follows."""
    rows = await tx.many(
        f"""SELECT number, coalesce(length(data), 0) FROM events WHERE {_AFTER}
            AND accepted_at >= $3 AND accepted_at <= $4 AND kind <> {TEST} AND ($5::text IS NULL OR type = $5)
            ORDER BY tenant, number LIMIT $6""",
        tenant,
        after,
        since,
        until,
        type,
        limit + 1,
        width=2,
    )
    numbers = [row[0] for row in rows[: fitting([row[1] for row in rows[:limit]], max_bytes)]]
    return await by_numbers(tx, numbers), len(rows) > len(numbers)


async def span(tx: Tx, tenant: int, since: int, until: int) -> tuple[int, int, int]:
    """The first and last number of the events accepted in a range, and how many there are."""
    (row,) = await tx.all(
        """SELECT coalesce(min(number + 0), 1), coalesce(max(number + 0), 0), count(*) FROM events
           WHERE tenant = $1 AND accepted_at >= $2 AND accepted_at <= $3""",
        tenant,
        since,
        until,
    )
    return row[0], row[1], row[2]


async def recoverable(
    tx: Tx, tenant: int, after: int, goal: int, limit: int, since: int, until: int
) -> Sequence[Row]:
    """The next events up to `goal`: (number, whether it may be sent, type, contract, occurred_at, extra, size).

    `goal` must end the walk of the index, or the last step would read all later events under the tenant's lock.
    The array keeps PostgreSQL on the tenant's index, which `_AFTER` does only with no upper bound.
    """
    return await tx.many(
        f"""SELECT number, kind = {PUBLISHED} AND data IS NOT NULL, type, contract, occurred_at, extra,
              coalesce(length(data), 0)
            FROM events WHERE tenant = ANY($1::bigint[]) AND number > $2 AND number <= $3
            AND accepted_at >= $5 AND accepted_at <= $6
            ORDER BY tenant, number LIMIT $4""",
        [tenant],
        after,
        goal,
        limit,
        since,
        until,
        width=7,
    )
