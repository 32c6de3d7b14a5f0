"""Queues stored events for an endpoint again: one by hand, or a time range a step at a time."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from arauto.contracts import Contract, matches
from arauto.ledger.admission import wanting
from arauto.store import events, queue, recoveries, schedules, tenants
from arauto.store.database import Row, Tx
from arauto.store.records import Endpoint

_EVENTS_PER_STEP = 500
_FILTERED_BYTES_PER_STEP = 1024 * 1024


class Again(NamedTuple):
    """An event to send. With `delivery` that one is opened again; without, a new one is made."""

    event: int
    type: str
    contract: Contract
    occurred_at: int
    size: int
    delivery: int | None = None
    message_id: str | None = None


async def queue_again(tx: Tx, endpoint: Endpoint, wanted: list[Again], now: int) -> dict[int, int]:
    """Returns each delivery's number, with its round. Hold the tenant's lock."""
    new: list[Row] = []
    reopened: list[Row] = []
    pending: list[Row] = []
    for again, number in zip(wanted, await tx.numbers(len(wanted)), strict=True):
        url = endpoint.url if again.contract.pending_keeps_url else None
        if again.delivery is None:
            new.append((number, endpoint.pk, again.event, again.type, now, None, again.message_id, url))
        else:
            reopened.append((again.delivery, url))
        due_at = again.contract.first_attempt_at(again.occurred_at, now)
        pending.append((endpoint.pk, again.delivery or number, due_at, number, again.size))
    await tx.together(
        (queue.INSERT_DELIVERIES, new),
        (queue.REOPEN, reopened),
        (queue.INSERT_PENDING, pending),
        (schedules.FLAG, [(endpoint.pk, now)]),
    )
    return {row[1]: row[3] for row in pending}


async def recover_step(tx: Tx, id: str, tenant_pk: int, contracts: Mapping[str, Contract], now: int) -> bool:
    """Queues a recovery's next events and moves its mark in one commit. True while there is more to do."""
    await tenants.lock(tx, [tenant_pk])
    recovery = await recoveries.get(tx, id)
    if recovery is None or recovery.state != "running":
        return False
    tenant = (await tenants.load(tx, [tenant_pk]))[tenant_pk]
    endpoint = tenant.endpoints.get(recovery.endpoint)
    if endpoint is None or tenant.erased or not tenant.enabled:
        await recoveries.cut_short(tx, recovery.endpoint)
        return False
    rows = await events.recoverable(
        tx, tenant_pk, recovery.reached, recovery.goal, _EVENTS_PER_STEP, recovery.since, recovery.until
    )
    last = len(rows) < _EVENTS_PER_STEP
    data: dict[int, bytes] = {}
    if endpoint.options.filter and rows:
        taken = events.fitting([row[6] for row in rows], _FILTERED_BYTES_PER_STEP)
        rows, last = rows[:taken], last and taken == len(rows)
        data = {e.number: e.data or b"" for e in await events.by_numbers(tx, [row[0] for row in rows])}

    earlier: dict[int, list[Row]] = defaultdict(list)
    for delivery in await queue.of_events(tx, endpoint.pk, [row[0] for row in rows]):
        earlier[delivery[0]].append(delivery)
    wanted = []
    for number, sendable, type, contract, occurred_at, extra, size in rows:
        if (
            sendable
            and not any(arrived for *_, arrived in earlier[number])
            and matches(endpoint.options.event_types, type)
            and wanting([endpoint], data.get(number, b""), events.read_extra(extra))
        ):
            original = next((row[1] for row in earlier[number] if row[2] is None), None)
            rules = contracts.get(contract) or contracts[tenant.contract]
            wanted.append(Again(number, type, rules, occurred_at, size, original))
    rounds = list((await queue_again(tx, endpoint, wanted, now)).values()) if wanted else []
    await recoveries.advance(tx, id, rows[-1][0] if rows else recovery.goal, len(rows), rounds, last)
    return not last
