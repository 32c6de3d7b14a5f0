"""The history of deliveries and their attempts."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from arauto import views
from arauto.clock import to_datetime, to_instant
from arauto.contracts import Contract, Message
from arauto.delivery.channel import MASK
from arauto.errors import NotFound, Refusal
from arauto.service import paging
from arauto.service.access import READ, Caller
from arauto.service.changes import reach
from arauto.service.node import Node
from arauto.store import events, history, horizons
from arauto.store.database import Tx
from arauto.store.events import FOREVER, Event
from arauto.store.history import Delivery
from arauto.store.queue import Attempt
from arauto.store.records import Tenant

# Each attempt's request repeats the event's data.
_BODY_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Filters:
    endpoint_id: str | None = None
    event_id: str | None = None
    type: str | None = None
    state: views.DeliveryState | None = None
    since: datetime | None = None
    until: datetime | None = None

    def search(self) -> history.Search:
        """Without `event_id`, which takes a look-up."""
        since, until = (to_instant(moment) if moment else None for moment in (self.since, self.until))
        endpoint_id, type = paging.given(self.endpoint_id), paging.given(self.type)
        return history.Search(endpoint_id, None, type, self.state, since, until)


async def page(
    node: Node, caller: Caller, tenant_id: str, filters: Filters, cursor: str | None, limit: int
) -> views.Page[views.Delivery]:
    """Newest first."""
    tenant = await reach(node, caller, READ, tenant_id)
    before = paging.read_cursor(cursor, (FOREVER, FOREVER)) if cursor else None
    search, event_id = filters.search(), paging.given(filters.event_id)

    async def read(tx: Tx) -> list[Delivery]:
        if event_id is None:
            return await horizons.full_page(tx, tenant.pk, search, before, limit + 1)
        narrowed = replace(search, events=await history.events_known_as(tx, tenant.pk, event_id))
        return await history.page(tx, tenant.pk, narrowed, before, limit + 1)

    found, next_cursor = paging.cut(await node.database.read(read), limit, lambda d: (d.created_at, d.number))
    return views.Page([view(delivery) for delivery in found], next_cursor)


async def get(node: Node, caller: Caller, tenant_id: str, id: str) -> views.DeliveryDetail:
    tenant = await reach(node, caller, READ, tenant_id)

    async def read(tx: Tx) -> tuple[Delivery, list[Event], list[Attempt]]:
        delivery = await find(tx, tenant, id)
        return (
            delivery,
            await events.by_numbers(tx, [delivery.event]),
            await history.attempts(tx, delivery.number),
        )

    delivery, (event,), attempts = await node.database.read(read)
    contract = node.contracts.get(event.contract)
    with_body = max(1, _BODY_BYTES // max(1, len(event.data or b"")))
    shown = [
        views.Attempt(
            id=attempt.id,
            at=to_datetime(attempt.at),
            ok=bool(attempt.ok),
            status_code=attempt.status_code,
            duration_ms=attempt.duration_ms,
            response=attempt.response,
            error=attempt.error,
            error_code=attempt.error_code,
            error_detail=attempt.error_detail,
            request=views.SentRequest(
                attempt.url,
                _headers(attempt, contract),
                _body(contract, event, delivery, attempt) if len(attempts) - index <= with_body else None,
            ),
        )
        for index, attempt in enumerate(attempts)
    ]
    return views.DeliveryDetail(**vars(view(delivery)), attempts=shown)


async def find(tx: Tx, tenant: Tenant, id: str) -> Delivery:
    number = paging.number_of(id)
    for delivery in await history.deliveries(tx, [number]) if number else ():
        if delivery.tenant == tenant.pk:
            return delivery
    raise NotFound("The tenant has no delivery {id!r}.", id=id[:256])


def _headers(attempt: Attempt, contract: Contract | None) -> dict[str, str]:
    """Signatures are masked with the rest: one that covers no time would let a reader replay the request."""
    headers = dict(line.partition(": ")[::2] for line in attempt.headers.splitlines())
    hidden = [scheme.spec.header for scheme in contract.wire.schemes.values()] if contract else []
    return headers | {name: MASK for name in hidden if name in headers}


def _body(contract: Contract | None, event: Event, delivery: Delivery, attempt: Attempt) -> str | None:
    """Rendered again from the event, as it was at that moment; bodies are not stored."""
    if contract is None or event.data is None:
        return None
    message = Message(
        delivery.message_id,
        event.type,
        event.data,
        event.occurred_at,
        event.accepted_at,
        event.attributes,
        delivery.number,
        bool(delivery.test),
    )
    try:
        return contract.body(message, attempt.at).decode()
    except Refusal:
        return None


def view(delivery: Delivery) -> views.Delivery:
    return views.Delivery(
        id=str(delivery.number),
        event_id=delivery.event_id,
        message_id=delivery.message_id,
        endpoint_id=delivery.endpoint_id,
        type=delivery.type,
        state=delivery.state,
        test=bool(delivery.test),
        attempt_count=delivery.attempt_count,
        next_attempt_at=paging.moment(delivery.due_at) if delivery.state == "pending" else None,
        last_attempt_at=paging.moment(delivery.last_at),
        last_status_code=delivery.last_status_code,
        last_duration_ms=delivery.last_duration_ms,
        last_error_code=delivery.last_error_code,
        created_at=to_datetime(delivery.created_at),
    )
