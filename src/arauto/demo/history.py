"""A tenant with two weeks of made-up history, so that the portal has something to show."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from arauto.clock import DAY, HOUR, MINUTE
from arauto.contracts import Contract, Message, Signer, matches
from arauto.delivery.channel import attempt_row
from arauto.delivery.outcome import Outcome, timed_out
from arauto.ledger import lifecycle
from arauto.ledger.batch import Job
from arauto.ledger.tally import Tally
from arauto.service import endpoints, tenants
from arauto.service.access import ADMINISTER, Caller
from arauto.service.changes import Change, change
from arauto.service.forms import EndpointForm, TenantForm
from arauto.service.node import Node
from arauto.store import events, notices, queue, schedules, tallies
from arauto.store.database import Row
from arauto.store.records import Endpoint

_TENANT = "aurora"
_SPAN = 14 * DAY
_EVENTS_AN_HOUR = 9
_OUTAGE = range(-4 * DAY - 3 * HOUR, -4 * DAY)


class _Plan(NamedTuple):
    name: str
    path: str
    types: list[str] | None
    usual_ms: int
    # How long before now it began to fail every time, and whether it has since been mended.
    broke: int = 0
    mended: bool = True


_PLANS = [
    _Plan(
        "ERP",
        "/erp/orders",
        ["order.created", "order.status_changed", "order.delivered", "quote.accepted"],
        180,
    ),
    _Plan("CRM", "/crm/contacts", ["contact.created", "contact.updated", "contact.tag_added"], 240, 9 * HOUR),
    _Plan("Help desk", "/failing/help-desk", ["conversation.closed"], 420, 25 * MINUTE, mended=False),
    _Plan("Data warehouse", "/warehouse/events", None, 70),
]


@dataclass
class _Story:
    """What happened to one endpoint."""

    plan: _Plan
    endpoint: Endpoint
    signer: Signer
    deliveries: list[Row] = field(default_factory=list)
    attempts: list[queue.Attempt] = field(default_factory=list)
    pending: list[Row] = field(default_factory=list)
    exhausted: list[tuple[int, Message]] = field(default_factory=list)
    # The times of the failures that it has not recovered from.
    run: list[int] = field(default_factory=list)
    paused_at: int | None = None


async def add_history(node: Node, caller: Caller, receiver_url: str) -> str:
    """Returns the tenant's id. The receiver must answer 200, except on paths that start with /failing."""
    await tenants.put(node, caller, _TENANT, TenantForm(name="Aurora Café", contract="codewo"))

    async def work(change: Change) -> None:
        rng, stories = random.Random(1), []
        for plan in _PLANS:
            form = EndpointForm(url=receiver_url + plan.path, name=plan.name, event_types=plan.types)
            endpoint = await endpoints.create_in(replace(change, now=change.now - _SPAN), form)
            secrets = endpoint.credentials.secrets
            signer = change.contract.bind(
                url=endpoint.url, secrets=secrets, client_key=None, query_order=None
            )
            stories.append(_Story(plan, endpoint, signer))
        happenings = _happenings(change.contract, change.now, rng)
        numbers = iter(await change.tx.numbers(len(happenings) * (1 + len(stories))))
        rows, contract, attributes = [], change.contract, change.tenant.attributes
        for at, type in happenings:
            number, id, data = (
                next(numbers),
                contract.fresh_id(at),
                contract.event_types[type].example or b"{}",
            )
            head = (number, change.tenant.pk, id, events.PUBLISHED, type, contract.name)
            rows.append((*head, at, at, attributes, None, None, data))
            for story in stories:
                if matches(story.plan.types, type):
                    message = Message(id, type, data, at, at, attributes, next(numbers))
                    missed = _deliver(story, contract, message, change.now, rng)
                    story.deliveries.append(
                        (message.delivery_number, story.endpoint.pk, number, type, at, missed, None, None)
                    )
        await change.tx.run(events.INSERT, rows)
        for story in stories:
            await _store(change, story)

    await change(node, caller, ADMINISTER, _TENANT, work)
    return _TENANT


def _happenings(contract: Contract, now: int, rng: random.Random) -> list[tuple[int, str]]:
    """Busier by day than by night, and ending with an event for the endpoint that is failing."""
    found, at, types = [], now - _SPAN, list(contract.event_types)
    while (at := at + round(rng.expovariate(_pace(now - at)))) < now - MINUTE:
        type = rng.choice(types)
        if type != "conversation.closed" or at < now - HOUR:
            found.append((at, type))
    return sorted([*found, (now - 12 * MINUTE, "conversation.closed")])


def _pace(age: int) -> float:
    return _EVENTS_AN_HOUR / HOUR * (1 + 0.7 * math.cos(math.tau * (age - 3 * HOUR) / DAY))


def _deliver(story: _Story, contract: Contract, message: Message, now: int, rng: random.Random) -> str | None:
    """Plays the delivery's attempts up to now, and gives the state in which it was missed, if it was."""
    at, failures = message.accepted_at + rng.randint(5, 40), 0
    if story.paused_at is not None:
        return "skipped"
    indigestible = story.plan is _PLANS[0] and at < now - 10 * HOUR and rng.random() < 0.002
    while at < now:
        outcome = _outcome(story.plan, contract, at - now, rng)
        if indigestible:
            outcome = _refused(500, outcome.duration_ms, '{"error":"unknown product code"}')
        job, request = Job(message, contract, 0, failures, None, None), story.signer.render(message, at)
        story.attempts.append(queue.Attempt(*attempt_row(job, story.endpoint, request, at, outcome)))
        if outcome.ok:
            return None
        failures += 1
        if at >= now - story.plan.broke:
            story.run.append(at)
            if len(story.run) == contract.spec.pause.after_failures:
                story.paused_at = at
                return "cancelled"
        if (due_at := contract.next_attempt_at(failures, at + outcome.duration_ms, None, rng)) is None:
            story.exhausted.append((at, message))
            return "failed"
        at = due_at
    story.pending.append((story.endpoint.pk, message.delivery_number, at, failures, len(message.data)))
    return None


def _outcome(plan: _Plan, contract: Contract, when: int, rng: random.Random) -> Outcome:
    """`when` counts from now, and so is negative."""
    took = round(plan.usual_ms * rng.lognormvariate(0, 0.35))
    if when >= -plan.broke:
        return (
            _refused(401, took, '{"error":"invalid signature"}')
            if plan.mended
            else _refused(503, took, "not now")
        )
    if plan is _PLANS[0] and when in _OUTAGE and rng.random() < 0.85:
        return timed_out(contract.timeout, "an answer").outcome(contract.timeout)
    if rng.random() < 0.02:
        return _refused(502, took, "<html><body><h1>502 Bad Gateway</h1></body></html>")
    return Outcome(True, 200, took, '{"received":true}')


def _refused(status: int, took: int, response: str) -> Outcome:
    return Outcome(False, status, took, response, "status", f"The endpoint answered HTTP {status}.")


async def _store(change: Change, story: _Story) -> None:
    tx, endpoint, pk = change.tx, story.endpoint, story.endpoint.pk
    await tx.together(
        (queue.INSERT_DELIVERIES, story.deliveries),
        (queue.INSERT_ATTEMPTS, [tuple(attempt) for attempt in story.attempts]),
        (
            queue.INSERT_PENDING,
            [(pk, number, due_at, 0, size) for _, number, due_at, _, size in story.pending],
        ),
        (tallies.ADD, _tallies(pk, story.attempts)),
        (schedules.SET_FAILURES, [(pk, len(story.run), min(story.run, default=None))]),
    )
    if story.pending:
        await tx.run(
            queue.POSTPONE, [(pk, number, 0, due_at, n) for _, number, due_at, n, _ in story.pending]
        )
        await lifecycle.flag(tx, endpoint, change.now)
    for at, message in story.exhausted:
        details = {"delivery_id": str(message.delivery_number), "event_id": message.id, "type": message.type}
        await notices.add(tx, at, "delivery.exhausted", [(endpoint, details)])
    if paused_at := story.paused_at:
        await lifecycle.pause(tx, endpoint, change.contract, "failures", paused_at)
        await lifecycle.log(
            tx, change.tenant, "arauto", "endpoint.paused", endpoint.id, paused_at, reason="failures"
        )
        await notices.add(
            tx, paused_at, "endpoint.paused", [(endpoint, {"reason": "failures", "status_code": 401})]
        )


def _tallies(endpoint: int, attempts: Sequence[queue.Attempt]) -> list[Row]:
    tally = Tally()
    for attempt in sorted(attempts, key=lambda attempt: attempt.at):
        tally.add(endpoint, attempt.at, attempt.duration_ms, attempt.ok)
    return tally.take()
