"""Records finished attempts, and draws their consequences: a retry, a failure, a pause."""

import random
from collections.abc import Mapping
from typing import Any

from arauto.contracts import Contract
from arauto.ledger import lifecycle
from arauto.ledger.batch import Batch, Result
from arauto.store import notices, queue, schedules, tenants
from arauto.store.database import Row, Statement, Tx
from arauto.store.queue import Attempt
from arauto.store.records import Endpoint, Tenant

_jitter = random.Random()


def record(results: list[Result], now: int) -> list[Statement]:
    ended: list[Row] = []
    postponed: list[Row] = []
    for result in results:
        job = result.job
        key = (result.endpoint.pk, job.message.delivery_number, job.round)
        if result.ok:
            ended.append(key)
            continue
        if result.final:
            continue
        due_at = job.contract.next_attempt_at(job.failures + 1, now, result.retry_after, _jitter)
        result.next_attempt_at = due_at
        if due_at is not None:
            postponed.append((*key, due_at, job.failures + 1))
    attempts = [result.attempt for result in results]
    return [(queue.INSERT_ATTEMPTS, attempts), (queue.END, ended), (queue.POSTPONE, postponed)]


def is_unchanged(result: Result, tenant: Tenant) -> bool:
    """Whether the endpoint is as it was when the attempt began."""
    endpoint = tenant.endpoints.get(result.endpoint.pk)
    return endpoint is not None and endpoint.version == result.endpoint.version


async def follow_up(
    tx: Tx,
    batch: Batch,
    results: list[Result],
    current: Mapping[int, Tenant],
    contracts: Mapping[str, Contract],
) -> None:
    """What the few results that are not plain successes lead to. Runs after `record`'s statements."""
    outdated, exhausted, counted = [], [], []
    for result in results:
        tenant = current[result.tenant.pk]
        endpoint, unchanged = tenant.endpoints.get(result.endpoint.pk), is_unchanged(result, tenant)
        # A failure from before a change may be what the change mends. A success always ends the run.
        if result.counts and (unchanged or (result.ok and endpoint and endpoint.state == "active")):
            counted.append(result)
        if not unchanged:
            outdated.append((result.job.message.delivery_number, result.ok))
        if not result.ok and result.next_attempt_at is None:
            exhausted.append(result)
    # A pause or deletion may have cancelled these while they were in flight.
    await queue.mark(tx, [number for number, arrived in outdated if arrived], None)
    await queue.drop_orphans(tx, [number for number, _ in outdated])
    if exhausted:
        await _exhaust(tx, exhausted, batch.now)
    for result, reason in (
        await _count_failures(tx, counted, current, contracts, batch.now) if counted else ()
    ):
        tenant = current[result.tenant.pk]
        contract = contracts[tenant.contract]
        await lifecycle.pause(tx, tenant.endpoints[result.endpoint.pk], contract, reason, batch.now)
        await notices.add(tx, batch.now, "endpoint.paused", [_about(result, reason=reason)])
        await lifecycle.log(
            tx, tenant, "arauto", "endpoint.paused", result.endpoint.id, batch.now, reason=reason
        )
        batch.reloaded |= await tenants.load(tx, [tenant.pk])


async def _exhaust(tx: Tx, results: list[Result], now: int) -> None:
    ended = await queue.exhaust(
        tx, [(r.endpoint.pk, r.job.message.delivery_number, r.job.round) for r in results]
    )
    about = [
        _about(result, delivery_id=str(message.delivery_number), event_id=message.id, type=message.type)
        for result in results
        if (message := result.job.message).delivery_number in ended
    ]
    await notices.add(tx, now, "delivery.exhausted", about)


def _about(result: Result, **details: object) -> tuple[Endpoint, dict[str, Any]]:
    attempt = Attempt(*result.attempt)
    return result.endpoint, {**details, "status_code": attempt.status_code, "error": attempt.error}


async def _count_failures(
    tx: Tx, results: list[Result], current: Mapping[int, Tenant], contracts: Mapping[str, Contract], now: int
) -> list[tuple[Result, str]]:
    """Returns each result that pauses its endpoint, with the reason."""
    stored = await schedules.failures(tx, list({result.endpoint.pk for result in results}))
    runs = {pk: (failures, since) for pk, failures, since in stored}
    pauses: dict[int, tuple[Result, str]] = {}
    for result in results:
        pk = result.endpoint.pk
        if pk in pauses:
            continue
        if result.ok:
            runs[pk] = (0, None)
            continue
        failures, since = runs[pk] = (runs[pk][0] + 1, runs[pk][1] or now)
        reason = contracts[current[result.tenant.pk].contract].pause_reason(
            status_code=Attempt(*result.attempt).status_code, failures=failures, failing_since=since, now=now
        )
        if reason:
            pauses[pk] = (result, reason)
    await tx.run(schedules.SET_FAILURES, [(pk, *run) for pk, run in runs.items()])
    return list(pauses.values())
