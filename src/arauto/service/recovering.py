"""Sending again: one delivery by hand, or all that an endpoint missed in a time range."""

from functools import partial

from arauto import views
from arauto.clock import to_datetime, to_instant
from arauto.contracts import new_ulid
from arauto.errors import Conflict, Invalid, NotFound
from arauto.ledger import lifecycle
from arauto.ledger.requeue import Again, queue_again, recover_step
from arauto.service import deliveries
from arauto.service.access import MANAGE, READ, Caller
from arauto.service.changes import Change, change, endpoint_of, reach, require_sending
from arauto.service.forms import RecoveryForm
from arauto.service.node import Node
from arauto.store import events, history, queue, recoveries
from arauto.store.database import Tx
from arauto.store.events import Event
from arauto.store.records import Endpoint
from arauto.store.recoveries import Recovery

_MOST_RUNNING = 5
_LISTED = 20


async def resend(node: Node, caller: Caller, tenant_id: str, delivery_id: str) -> views.Delivery:
    """The delivery that will be attempted: this one, or a new one where the contract resends under a new id."""

    async def work(change: Change) -> views.Delivery:
        delivery = await deliveries.find(change.tx, change.tenant, delivery_id)
        if (endpoint := change.tenant.endpoints.get(delivery.endpoint)) is None:
            raise Conflict("This delivery's endpoint has been deleted.")
        (event,) = await events.by_numbers(change.tx, [delivery.event])
        return await resend_in(change, endpoint, event, delivery.number)

    delivery = await change(node, caller, MANAGE, tenant_id, work)
    node.worker.nudge()
    return delivery


async def resend_in(change: Change, endpoint: Endpoint, event: Event, delivery: int | None) -> views.Delivery:
    """Without `delivery`, the endpoint was never sent this event. Nudge the worker after the commit."""
    tx, now = change.tx, change.now
    if event.kind == events.TEST:
        raise Conflict("A test is tried once. Send a new test instead.")
    if event.kind == events.SUPPRESSED:
        raise Conflict("This event repeats the id of an earlier one, so it is never sent.")
    require_sending(change.tenant, endpoint)
    if event.data is None:
        raise Conflict("This event's data has been erased, so it cannot be sent again.")
    contract = change.node.contracts.get(event.contract) or change.contract
    again = Again(event.number, event.type, contract, event.occurred_at, len(event.data), delivery)
    if delivery and contract.resend_new_id:
        again = again._replace(delivery=None, message_id=contract.fresh_id(now))
    due_at = contract.first_attempt_at(event.occurred_at, now)
    if again.delivery and await queue.hasten(tx, endpoint.pk, again.delivery, due_at):
        number = again.delivery
        await tx.run(queue.REOPEN, [(number, endpoint.url if contract.pending_keeps_url else None)])
        await lifecycle.flag(tx, endpoint, now)
    else:
        (number,) = await queue_again(tx, endpoint, [again], now)
    await change.log("delivery.resent", endpoint.id, delivery_id=str(number), event_id=event.id)
    return deliveries.view((await history.deliveries(tx, [number]))[0])


async def recover(
    node: Node, caller: Caller, tenant_id: str, endpoint_id: str, form: RecoveryForm
) -> views.Recovery:
    """The range is of the times at which events were accepted, both ends included."""
    since = to_instant(form.since)
    until = to_instant(form.until) if form.until else max(since, node.clock.now())
    if until < since:
        raise Invalid("until is before since.", field="until")
    tenant = await reach(node, caller, MANAGE, tenant_id)
    # Counted before the lock is taken, as there may be millions.
    first, last, total = await node.database.read(lambda tx: events.span(tx, tenant.pk, since, until))

    async def work(change: Change) -> Recovery:
        endpoint, now = endpoint_of(change.tenant, endpoint_id), change.now
        require_sending(change.tenant, endpoint)
        if await recoveries.count_running(change.tx, endpoint.pk) >= _MOST_RUNNING:
            raise Conflict(
                "{limit} recoveries are running for this endpoint. Wait for one to end.", limit=_MOST_RUNNING
            )
        recovery = Recovery(
            f"rec_{new_ulid(now)}",
            tenant.pk,
            endpoint.pk,
            since,
            until,
            "running",
            first - 1,
            last,
            total,
            0,
            0,
            now,
        )
        await recoveries.create(change.tx, recovery)
        await change.log("endpoint.recovered", endpoint_id, since=form.since, until=to_datetime(until))
        return recovery

    recovery = await change(node, caller, MANAGE, tenant_id, work)
    node.chores_wanted.set()
    return _view(recovery, endpoint_id)


async def latest(node: Node, caller: Caller, tenant_id: str, endpoint_id: str) -> views.Page[views.Recovery]:
    endpoint = endpoint_of(await reach(node, caller, READ, tenant_id), endpoint_id)
    found = await node.database.read(lambda tx: recoveries.latest(tx, endpoint.pk, _LISTED))
    return views.Page([_view(recovery, endpoint_id) for recovery in found], None)


async def get(node: Node, caller: Caller, tenant_id: str, endpoint_id: str, id: str) -> views.Recovery:
    endpoint = endpoint_of(await reach(node, caller, READ, tenant_id), endpoint_id)
    recovery = await node.database.read(lambda tx: recoveries.get(tx, id))
    if recovery is None or recovery.endpoint != endpoint.pk:
        raise NotFound("The endpoint has no recovery {id!r}.", id=id[:256])
    return _view(recovery, endpoint_id)


async def advance(node: Node) -> bool:
    async def step(tx: Tx, before: Recovery) -> tuple[bool, bool]:
        more = await recover_step(tx, before.id, before.tenant, node.contracts, node.clock.now())
        after = await recoveries.get(tx, before.id)
        return more, after is not None and after.queued > before.queued

    any_more = False
    for recovery in await node.database.read(recoveries.running):
        more, queued = await node.database.write(partial(step, before=recovery))
        any_more |= more
        # A nudge sets the writer to work, and chores then slow to a third of their pace.
        if queued:
            node.worker.nudge()
    return any_more


def _view(recovery: Recovery, endpoint_id: str) -> views.Recovery:
    return views.Recovery(
        id=recovery.id,
        endpoint_id=endpoint_id,
        state=recovery.state,
        since=to_datetime(recovery.since),
        until=to_datetime(recovery.until),
        total=recovery.total,
        scanned=recovery.scanned,
        queued=recovery.queued,
        created_at=to_datetime(recovery.created_at),
    )
