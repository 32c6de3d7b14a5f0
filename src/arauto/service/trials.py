"""The test button: one attempt, made at once by the process that was asked, with no lease."""

from functools import partial

from arauto import views
from arauto.contracts import Message, matches
from arauto.delivery.channel import attempt_row, open_channel
from arauto.errors import Busy, Unavailable
from arauto.ledger.batch import Job
from arauto.service import event_types
from arauto.service.access import MANAGE, Caller
from arauto.service.changes import Change, change, endpoint_of, reach, require_sending
from arauto.service.forms import TrialForm
from arauto.service.node import Node
from arauto.store import events, queue
from arauto.store.records import Endpoint, Tenant

_AT_ONCE, _AT_ONCE_PER_TENANT = 128, 8


async def send_test(
    node: Node, caller: Caller, tenant_id: str, endpoint_id: str, form: TrialForm
) -> views.Trial:
    tenant = await reach(node, caller, MANAGE, tenant_id)
    endpoint, contract = endpoint_of(tenant, endpoint_id), node.directory.contract(tenant.contract)
    require_sending(tenant)
    contract.require_attributes(tenant.attributes)

    type, data = _sample(node, tenant, endpoint, form.type)

    if len(node.tests) >= _AT_ONCE or node.tests.count(tenant.pk) >= _AT_ONCE_PER_TENANT:
        raise Busy("Too many tests are waiting for an answer. Try again in a moment.")
    node.tests.append(tenant.pk)
    try:
        (number,) = await node.database.write(lambda tx: tx.numbers(1))
        now = node.clock.now()
        message = Message(contract.fresh_id(now), type, data, now, now, tenant.attributes, number, test=True)
        signer, route = open_channel(node.outlet.sender, endpoint, contract, endpoint.url)
        request = signer.render(message, now)
        outcome = await node.outlet.sender.post(route, request.headers, request.body)
    finally:
        node.tests.remove(tenant.pk)
    if outcome.own_fault:
        raise Unavailable("The test could not be sent. {cause}", cause=outcome.error)

    async def record(change: Change) -> None:
        event = (
            number,
            tenant.pk,
            message.id,
            events.TEST,
            type,
            contract.name,
            now,
            now,
            tenant.attributes,
            None,
            None,
            data,
        )
        delivery = (number, endpoint.pk, number, type, now, None if outcome.ok else "failed", None, None)
        attempt = attempt_row(Job(message, contract, 0, 0, None, None), endpoint, request, now, outcome)
        await change.tx.together(
            (events.INSERT, [event]),
            (queue.INSERT_DELIVERIES, [delivery]),
            (queue.INSERT_ATTEMPTS, [attempt]),
        )

    await change(node, caller, MANAGE, tenant_id, record)
    return views.Trial(
        ok=outcome.ok,
        status_code=outcome.status_code,
        duration_ms=outcome.duration_ms,
        response=outcome.response,
        error=outcome.error,
        error_code=outcome.error_code,
        error_detail=outcome.error_detail,
        event_id=message.id,
        delivery_id=str(number),
    )


def _sample(node: Node, tenant: Tenant, endpoint: Endpoint, asked: str | None) -> tuple[str, bytes]:
    """The contract knows only the types in its file. A stored one is chosen only if it finds none that is wanted."""
    wanted = endpoint.options.event_types
    sample = partial(
        node.directory.contract(tenant.contract).test_event,
        endpoint_id=endpoint.id,
        endpoint_name=endpoint.options.name,
        subscribed=wanted,
    )
    type, data = sample(asked)
    if asked is None and not matches(wanted, type):
        fitting = [each for each in event_types.catalog_of(node, tenant) if matches(wanted, each.name)]
        if fitting:
            type, data = sample(min(fitting, key=lambda each: not each.example).name)
    stored = event_types.stored_for(node, tenant).get(type)
    if stored and stored.definition.example:
        return sample(type, example=stored.definition.example.encode())
    return type, data
