"""Lists that can be walked in either direction from any position."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from arauto.store.database import Row, Tx
from arauto.store.events import SUPPRESSED, Event
from arauto.store.queue import PROMPT

# `waiting` has had no attempt in this round, and `retrying` has.
Progress = Literal["waiting", "retrying", "delivered", "missed"]

_BY_DELIVERY = "deliveries d CROSS JOIN attempts a"
_QUEUED = "SELECT 1 FROM pending p WHERE p.endpoint = d.endpoint AND p.delivery = d.number"
_PROGRESS: dict[Progress, str] = {
    "waiting": f"EXISTS ({_QUEUED} AND p.failures = 0)",
    "retrying": f"EXISTS ({_QUEUED} AND p.failures > 0)",
    "delivered": f"d.missed IS NULL AND NOT EXISTS ({_QUEUED})",
    "missed": "d.missed IS NOT NULL",
}
# From a joined row `q`: with EXISTS among its columns, PostgreSQL would hash everyone's queue for one page.
_PROGRESS_OF = """CASE WHEN q.failures = 0 THEN 'waiting' WHEN q.failures > 0 THEN 'retrying'
    WHEN d.missed IS NULL THEN 'delivered' ELSE 'missed' END"""
# PostgreSQL's JSON cannot hold a NUL, which an event's metadata may.
_CHANNELS = r"(replace(e.extra, '\u0000', '\u0020')::jsonb ->> 'channels')"


class Window(NamedTuple):
    """Up to `limit` rows past the position `start`."""

    start: tuple[int, ...] | None
    ascending: bool
    limit: int


class Sieve(Struct, frozen=True):
    """Both ends of the time range are left out."""

    types: list[str] | None = None
    channel: str | None = None
    after: int | None = None
    before: int | None = None
    progress: Progress | None = None
    ok: bool | None = None
    # An attempt that got no response counts as 0.
    status_codes: range | None = None


class ListedDelivery(NamedTuple):
    created_at: int
    delivery: int
    event: int
    endpoint: int
    size: int
    progress: Progress
    due_at: int | None


class ListedAttempt(NamedTuple):
    at: int
    delivery: int
    round: int
    turn: int
    event_id: str
    endpoint_id: str
    url: str
    ok: bool
    status_code: int | None
    duration_ms: int
    response: str
    error: str | None


class _Query:
    def __init__(self) -> None:
        self._tests: list[str] = []
        self._values: list[Any] = []

    def _given(self, value: object) -> str:
        self._values.append(value)
        return f"${len(self._values)}"

    def where(self, test: str, *values: object) -> None:
        """Each `{}` stands for a value. A test with a value that is None is left out."""
        if None not in values:
            self._tests.append(test.format(*map(self._given, values)))

    def sift(self, sieve: Sieve, type: str, time: str, event: str) -> None:
        self.where(f"{type} = ANY({{}}::text[])", sieve.types)
        self.where(f"{time} > {{}}", sieve.after)
        self.where(f"{time} < {{}}", sieve.before)
        self.where(
            f"""EXISTS (SELECT 1 FROM events e WHERE e.number = {event}
                AND replace({_CHANNELS}, {{}}, '') <> {_CHANNELS})""",
            sieve.channel and msgspec.json.encode(sieve.channel).decode(),
        )

    async def run(
        self, tx: Tx, select: str, order: list[str], window: Window, by: list[str] | None = None
    ) -> Sequence[Row]:
        """The window's start is a position in `order`, which also sorts the rows unless `by` does."""
        sign, direction = (">", "ASC") if window.ascending else ("<", "DESC")
        if window.start:
            self.where(
                f"({', '.join(order)}) {sign} ({', '.join(['{}::bigint'] * len(order))})", *window.start
            )
        sql = f"""{select} WHERE {" AND ".join(self._tests)}
            ORDER BY {", ".join(f"{column} {direction}" for column in by or order)} LIMIT {self._given(window.limit)}"""
        return await tx.all(sql, *self._values)


async def tenants(tx: Tx, environment: str, window: Window) -> list[int]:
    query = _Query()
    query.where("environment || '' = {} AND NOT erased", environment)
    return [row[0] for row in await query.run(tx, "SELECT pk FROM tenants", ["pk"], window)]


async def event_sizes(tx: Tx, tenant: int, sieve: Sieve, window: Window) -> Sequence[Row]:
    """The (number, size) of a tenant's events."""
    query = _Query()
    query.where(f"x.tenant = {{}} AND x.kind <> {SUPPRESSED}", tenant)
    query.sift(sieve, "x.type", "x.accepted_at", "x.number")
    select = "SELECT x.number, coalesce(length(x.data), 0) FROM events x"
    return await query.run(tx, select, ["x.number"], window)


async def hollow_events(tx: Tx, numbers: list[int]) -> list[Event]:
    """With an empty object in place of their data, which is not read."""
    columns = ", ".join(Event.__struct_fields__[:-1])
    rows = await tx.all(
        f"SELECT {columns}, $2::bytea FROM events WHERE number = ANY($1::bigint[])", numbers, b"{}"
    )
    return [Event(*row) for row in rows]


def _of(endpoint: int | None, event: int | None) -> _Query:
    query = _Query()
    query.where("d.event = {}", event)
    query.where("d.endpoint = {}" if event is None else "d.endpoint + 0 = {}", endpoint)
    return query


async def deliveries(
    tx: Tx, endpoint: int | None, event: int | None, sieve: Sieve, window: Window
) -> list[ListedDelivery]:
    """The deliveries to an endpoint, or of an event."""
    query = _of(endpoint, event)
    query.sift(sieve, "d.type", "d.created_at", "d.event")
    if sieve.progress:
        query.where(_PROGRESS[sieve.progress])
    select = f"""SELECT d.created_at, d.number, d.event, d.endpoint,
        (SELECT coalesce(length(data), 0) FROM events WHERE number = d.event), {_PROGRESS_OF}, q.due_at
        FROM deliveries d LEFT JOIN pending q ON q.endpoint = d.endpoint AND q.delivery = d.number"""
    return [ListedDelivery(*row) for row in await query.run(tx, select, ["d.created_at", "d.number"], window)]


async def attempts(
    tx: Tx, endpoint: int | None, event: int | None, sieve: Sieve, window: Window
) -> list[ListedAttempt]:
    """Attempts in the order of their times."""
    if endpoint is not None and event is None:
        positions = await _endpoint_positions(tx, endpoint, sieve, window)
    else:
        positions = await _positions(tx, _of(endpoint, event), _BY_DELIVERY, sieve, window)
    keys = [(delivery, round, turn) for _, delivery, round, turn in positions]
    return sorted(await attempts_at(tx, keys, event), reverse=not window.ascending)


async def _positions(
    tx: Tx, query: _Query, tables: str, sieve: Sieve, window: Window, by: list[str] | None = None
) -> list[tuple[int, ...]]:
    query.where("a.delivery = d.number")
    query.sift(sieve, "d.type", "a.at", "d.event")
    query.where("a.ok = {}", sieve.ok)
    if codes := sieve.status_codes:
        query.where("coalesce(a.status_code, 0) BETWEEN {} AND {}", codes[0], codes[-1])
    order = ["a.at", "a.delivery", "a.round", "a.turn"]
    rows = await query.run(tx, f"SELECT {', '.join(order)} FROM {tables}", order, window, by)
    return [tuple(row) for row in rows]


async def _endpoint_positions(tx: Tx, endpoint: int, sieve: Sieve, window: Window) -> list[tuple[int, ...]]:
    """Merges the attempts that an index lists with the prompt ones, which lie close to their deliveries' order."""

    def page(positions: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        return sorted(positions, reverse=not window.ascending)[: window.limit]

    async def prompt(known: list[tuple[int, ...]], by: list[str] | None) -> list[tuple[int, ...]]:
        near = window.start[0] if window.start else None
        # Nothing beyond the end of a full page can be on it.
        far = known[-1][0] if len(known) == window.limit else None
        earliest, latest = (near, far) if window.ascending else (far, near)
        since = max((at for at in (earliest, sieve.after) if at is not None), default=0)
        query = _of(endpoint, None)
        query.where("a.listed_under IS NULL AND d.created_at >= {}", max(since, 0) - PROMPT)
        query.where(
            "d.created_at <= {}", min((at for at in (latest, sieve.before) if at is not None), default=None)
        )
        return await _positions(tx, query, _BY_DELIVERY, sieve, window, by)

    query = _Query()
    query.where("a.listed_under = {}", endpoint)
    listed = await _positions(tx, query, "attempts a CROSS JOIN deliveries d", sieve, window)
    # A prompt attempt is a success, so it got a 2xx.
    if sieve.ok is False or (sieve.status_codes and sieve.status_codes[0] // 100 != 2):
        return listed
    found = await prompt(listed, ["d.created_at", "d.number"])
    if len(found) == window.limit:
        found = await prompt(page(listed + found), None)
    return page(listed + found)


async def attempts_at(tx: Tx, keys: list[tuple[int, int, int]], event: int | None) -> list[ListedAttempt]:
    """The attempts at these (delivery, round, turn), if they are of `event`."""
    rows = await tx.all(
        """SELECT a.at, a.delivery, a.round, a.turn, e.id, n.id, a.url, a.ok, a.status_code, a.duration_ms,
             a.response, a.error
           FROM rows($1: delivery bigint, round bigint, turn bigint) AS r CROSS JOIN attempts a
           CROSS JOIN deliveries d CROSS JOIN events e CROSS JOIN endpoints n
           WHERE a.delivery = r.delivery AND a.round = r.round AND a.turn = r.turn AND d.number = a.delivery
           AND e.number = d.event AND n.pk = d.endpoint AND d.event + 0 = coalesce($2::bigint, d.event)""",
        keys,
        event,
    )
    return [ListedAttempt(*row) for row in rows]
