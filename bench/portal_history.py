"""Writes one tenant's month of history by SQL, for `bench.portal` and `bench.interfaces`.

Each event has two deliveries. One goes to the busy endpoint, where 1 in 100 fails. Of the others, 30% are
held and 10% skipped for a paused endpoint, 10% are pending for a failing one, and seven endpoints get the rest.
"""

from dataclasses import dataclass, replace
from functools import partial

from arauto.clock import DAY, HOUR
from arauto.service import endpoints, pausing, tenants
from arauto.service.access import ADMINISTER, Caller
from arauto.service.changes import Change, change
from arauto.service.forms import EndpointForm, TenantForm
from arauto.service.node import Node
from arauto.store import schedules, tallies
from arauto.store.database import Tx

TENANT = "large"
_SPAN = 29 * DAY
_EVENTS_AT_ONCE = 25_000
_DATA = b'{"lead":{"contactName":"%b"}}' % (b"x" * 100)
_SERIES = """WITH RECURSIVE series (n) AS (SELECT CAST($1 AS bigint) UNION ALL SELECT n + 1 FROM series WHERE n < $2)"""


@dataclass(frozen=True)
class Seeded:
    """`endpoints` starts with the busy, the paused and the failing one."""

    endpoints: list[str]
    event_id: str
    delivery_id: int


async def seed(node: Node, deliveries: int) -> Seeded:
    caller, start, events = Caller("production", "admin", "bench"), node.clock.now() - _SPAN, deliveries // 2
    await tenants.put(
        node, caller, TENANT, TenantForm(contract="safemarketing", attributes={"store_code": "1"})
    )

    async def create(change: Change) -> list[tuple[int, str]]:
        form = EndpointForm(url="https://127.0.0.1/never-sent-to")
        made = [await endpoints.create_in(replace(change, now=start), form) for _ in range(10)]
        hours = range(start - start % HOUR, change.now, HOUR)
        await change.tx.run(tallies.ADD, [(e.pk, at, 140, 3, 20_000, at, True) for e in made for at in hours])
        await change.tx.run(schedules.SET_FAILURES, [(made[2].pk, 9, start)])
        await change.tx.skip_numbers(3 * events + 2)
        return [(endpoint.pk, endpoint.id) for endpoint in made]

    made = await change(node, caller, ADMINISTER, TENANT, create)
    await pausing.pause(node, caller, TENANT, made[1][1])
    for first in range(1, events + 1, _EVENTS_AT_ONCE):
        last = min(events, first + _EVENTS_AT_ONCE - 1)
        at = f"{start} + n * {_SPAN // events}"
        await node.database.write(partial(_write, first=first, last=last, busy=made[0][0], at=at))
    middle = events // 2
    return Seeded([id for _, id in made], f"event-{10**9 + middle}", 3 * middle + 1)


async def _write(tx: Tx, first: int, last: int, busy: int, at: str) -> None:
    tenant = await tx.value("SELECT tenant FROM endpoints WHERE pk = $1", busy)
    type = "CASE WHEN n % 3 = 0 THEN 'lead.created' ELSE 'lead.updated' END"
    second = f"{busy} + CASE WHEN n % 10 < 4 THEN 1 WHEN n % 10 = 4 THEN 2 ELSE 3 + n % 7 END"
    deliveries = "deliveries (number, endpoint, event, type, created_at, missed)"
    attempts = """attempts (delivery, round, turn, at, duration_ms, ok, status_code, response, url, headers,
        listed_under)"""
    answer = """0, 0, {at}, 120, {ok}, CASE WHEN {ok} THEN 200 ELSE 500 END, 'ok', 'https://127.0.0.1/', 'A: b',
        CASE WHEN NOT {ok} THEN {to} END"""
    await tx.run(
        f"""{_SERIES} INSERT INTO events (number, tenant, id, kind, type, contract, occurred_at, accepted_at,
            attributes, data) SELECT 3 * n, {tenant}, 'event-' || (1000000000 + n), 0, {type}, 'safemarketing',
            {at}, {at}, '{{"store_code":"1"}}', $3::bytea FROM series""",
        first,
        last,
        _DATA,
    )
    for statement in (
        f"""{deliveries} SELECT 3 * n + 1, {busy}, 3 * n, {type}, {at},
            CASE WHEN n % 100 = 1 THEN 'failed' END FROM series""",
        f"""{deliveries} SELECT 3 * n + 2, {second}, 3 * n, {type}, {at},
            CASE WHEN n % 10 = 3 THEN 'skipped' END FROM series""",
        f"{attempts} SELECT 3 * n + 1, {answer.format(at=at, ok='n % 100 <> 1', to=busy)} FROM series",
        f"""{attempts} SELECT 3 * n + 2, {answer.format(at=at, ok="n % 10 > 4", to=second)}
            FROM series WHERE n % 10 > 3""",
        f"""pending (endpoint, delivery, due_at, round, failures, size)
            SELECT {second}, 3 * n + 2, {at}, 0, 0, {len(_DATA)} FROM series WHERE n % 10 IN (0, 1, 2, 4)""",
        f"""notices (id, tenant, endpoint, kind, details, created_at)
            SELECT 'ntc_' || n, {tenant}, {busy}, 'delivery.exhausted',
            '{{"endpoint_id":"","name":"Busy","type":"lead.created","delivery_id":"' || (3 * n + 1) || '"}}', {at}
            FROM series WHERE n % 100 = 1""",
    ):
        await tx.run(f"{_SERIES} INSERT INTO {statement}", first, last)
