"""Reading deliveries and their attempts."""

from typing import Any

from msgspec import Struct

from arauto.store.database import Tx
from arauto.store.events import TEST
from arauto.store.queue import Attempt
from arauto.views import DeliveryState

_IS_PENDING = "EXISTS (SELECT 1 FROM pending p WHERE p.endpoint = x.endpoint AND p.delivery = x.number)"
# A sweep that is under way has already decided the state of the rows that it has yet to reach.
_STATE = """CASE WHEN p.delivery IS NULL THEN coalesce(d.missed, 'delivered')
    WHEN n.sweep IS NOT NULL THEN n.sweep WHEN n.state = 'paused' THEN 'held' ELSE 'pending' END"""


class Delivery(Struct, frozen=True):
    number: int
    tenant: int
    endpoint: int
    endpoint_id: str
    event: int
    event_id: str
    message_id: str
    type: str
    test: bool
    state: DeliveryState
    created_at: int
    due_at: int | None
    attempt_count: int
    last_at: int | None
    last_status_code: int | None
    last_duration_ms: int | None
    last_error_code: str | None


class Search(Struct, frozen=True):
    endpoint_id: str | None = None
    events: list[int] | None = None
    type: str | None = None
    state: DeliveryState | None = None
    since: int | None = None
    until: int | None = None
    # The lowest number to look at, among pending or held deliveries.
    lowest: int | None = None


async def deliveries(tx: Tx, numbers: list[int]) -> list[Delivery]:
    """In the order asked for, less any that do not exist."""
    rows = await tx.all(
        f"""SELECT d.number, n.tenant, n.pk, n.id, e.number, e.id, coalesce(d.message_id, e.id), d.type,
              e.kind = {TEST}, {_STATE}, d.created_at, p.due_at,
              (SELECT count(*) FROM attempts WHERE delivery = d.number),
              a.at, a.status_code, a.duration_ms, a.error_code
            FROM deliveries d JOIN endpoints n ON n.pk = d.endpoint JOIN events e ON e.number = d.event
            LEFT JOIN pending p ON p.endpoint = d.endpoint AND p.delivery = d.number
            LEFT JOIN attempts a ON a.delivery = d.number AND (a.round, a.turn) =
              (SELECT round, turn FROM attempts WHERE delivery = d.number ORDER BY round DESC, turn DESC LIMIT 1)
            WHERE d.number = ANY($1::bigint[])""",
        numbers,
    )
    found = {row[0]: Delivery(*row) for row in rows}
    return [found[number] for number in numbers if number in found]


async def page(
    tx: Tx, tenant: int, search: Search, before: tuple[int, int] | None, limit: int
) -> list[Delivery]:
    """A tenant's deliveries, newest first, from before a (created_at, number).

    Takes the newest of each endpoint and merges them, so the hot path needs no index by tenant.
    """
    values: list[Any] = [tenant, limit]

    def given(value: object) -> str:
        values.append(value)
        return f"${len(values)}"

    outer, inner = ["n.tenant = $1"], ["x.endpoint = n.pk"]
    source, order = "deliveries x", "{0}.created_at DESC, {0}.number DESC"
    inner_order = order.format("x")
    queued = search.state in ("pending", "held")
    if search.events is not None:
        inner = ["x.endpoint + 0 = n.pk", f"x.event = ANY({given(search.events)}::bigint[])"]
    if queued:
        outer.append(
            f"n.sweep IS NULL AND n.state = {given('paused' if search.state == 'held' else 'active')}"
        )
        order, inner_order = "{0}.number DESC", "q.delivery DESC"
        # The `+ 0` fixes which table leads. PostgreSQL would walk every delivery for an empty queue.
        if search.events is None:
            source = "pending q CROSS JOIN deliveries x"
            inner = ["q.endpoint = n.pk AND x.number = q.delivery + 0"]
        else:
            source = "deliveries x CROSS JOIN pending q"
            inner.append("q.endpoint = n.pk AND q.delivery = x.number + 0")
    elif search.state == "delivered":
        inner.append(f"x.missed IS NULL AND NOT {_IS_PENDING}")
    elif search.state:
        inner.append(f"x.missed IS NOT NULL AND x.missed = {given(search.state)}")
    if before and queued:
        inner.append(f"q.delivery < {given(before[1])}")
    elif before:
        inner.append(f"(x.created_at, x.number) < ({given(before[0])}::bigint, {given(before[1])}::bigint)")
    if search.endpoint_id is not None:
        outer.append(f"n.id = {given(search.endpoint_id)}")
    for test, value in (
        ("x.type =", search.type),
        ("x.created_at >=", search.since),
        ("x.created_at <=", search.until),
        ("q.delivery >=", search.lowest),
    ):
        if value is not None:
            inner.append(f"{test} {given(value)}")
    numbers = await tx.column(
        f"""SELECT d.number FROM endpoints n CROSS JOIN deliveries d WHERE {" AND ".join(outer)}
            AND d.number = ANY(ARRAY(SELECT x.number FROM {source} WHERE {" AND ".join(inner)}
              ORDER BY {inner_order} LIMIT $2))
            ORDER BY {order.format("d")} LIMIT $2""",
        *values,
    )
    return await deliveries(tx, numbers)


async def events_known_as(tx: Tx, tenant: int, id: str) -> list[int]:
    """The events that have this id, or were resent under it."""
    return await tx.column(
        """SELECT number FROM events WHERE id = $2 AND tenant + 0 = $1 UNION
           SELECT d.event FROM deliveries d JOIN events e ON e.number = d.event
           WHERE d.message_id = $2 AND e.tenant + 0 = $1""",
        tenant,
        id,
    )


async def attempts(tx: Tx, delivery: int) -> list[Attempt]:
    sql = f"SELECT {', '.join(Attempt._fields)} FROM attempts WHERE delivery = $1 ORDER BY round, turn"
    return [Attempt(*row) for row in await tx.all(sql, delivery)]
