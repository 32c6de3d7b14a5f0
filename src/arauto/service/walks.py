"""The history by event and by endpoint, in lists that can be walked in either direction.

An event is named by its id, or else by its idempotency key.
"""

from collections.abc import Sequence

from arauto import views
from arauto.errors import NotFound
from arauto.service import feed, recovering
from arauto.service.access import ADMINISTER, MANAGE, PUBLISH, READ, Caller
from arauto.service.changes import Change, change, endpoint_of, reach
from arauto.service.node import Node
from arauto.service.two_way_pages import TwoWayPage, Walk, page_of
from arauto.store import erasure, events, queue, walks
from arauto.store.database import Tx
from arauto.store.events import Event
from arauto.store.records import Tenant
from arauto.store.walks import ListedAttempt, ListedDelivery, Sieve, Window

# An attempt's (delivery, round, turn).
AttemptKey = tuple[int, int, int]


async def _find(tx: Tx, tenant: Tenant, name: str) -> Event:
    wanted = [(tenant.pk, name)]
    for event in await events.with_ids(tx, wanted) or await events.with_keys(tx, wanted):
        return event
    raise NotFound("The tenant has no event {id!r}.", id=name[:256])


async def event(node: Node, caller: Caller, tenant_id: str, name: str) -> views.Event:
    tenant = await reach(node, caller, READ, tenant_id)
    return feed.view(await node.database.read(lambda tx: _find(tx, tenant, name)))


async def first_published(node: Node, caller: Caller, tenant_id: str, id: str) -> views.Event:
    """The event that a publish repeated. Its data is left out, as a publisher may not read it."""
    tenant = await reach(node, caller, PUBLISH, tenant_id)
    first = await node.database.read(lambda tx: feed.find(tx, tenant, id))
    first.data = None
    return feed.view(first)


async def _page(tx: Tx, sizes: Sequence[Sequence[int]], with_data: bool) -> list[views.Event]:
    """The first of these (number, size), as many as fit in a page."""
    count = events.fitting([size for _, size in sizes], feed.PAGE_BYTES) if with_data else len(sizes)
    numbers = [number for number, _ in sizes[:count]]
    found = {
        e.number: e for e in await (events.by_numbers if with_data else walks.hollow_events)(tx, numbers)
    }
    return [feed.view(found[number]) for number in numbers]


async def events_of_tenant(
    node: Node, caller: Caller, tenant_id: str, sieve: Sieve, walk: Walk, *, with_data: bool
) -> TwoWayPage[views.Event]:
    tenant, window = await reach(node, caller, READ, tenant_id), walk.window(1)

    async def read(tx: Tx) -> TwoWayPage[views.Event]:
        sizes = await walks.event_sizes(tx, tenant.pk, sieve, window)
        return page_of(await _page(tx, sizes[: walk.limit], with_data), [(number,) for number, _ in sizes])

    return await node.database.read(read)


async def events_of_endpoint(
    node: Node, caller: Caller, tenant_id: str, endpoint_id: str, sieve: Sieve, walk: Walk, *, with_data: bool
) -> TwoWayPage[tuple[views.Event, ListedDelivery]]:
    endpoint, window = endpoint_of(await reach(node, caller, READ, tenant_id), endpoint_id), walk.window(2)

    async def read(tx: Tx) -> TwoWayPage[tuple[views.Event, ListedDelivery]]:
        found = await walks.deliveries(tx, endpoint.pk, None, sieve, window)
        shown = await _page(tx, [(each.event, each.size) for each in found[: walk.limit]], with_data)
        return page_of(list(zip(shown, found, strict=False)), [each[:2] for each in found])

    return await node.database.read(read)


async def latest_deliveries(node: Node, caller: Caller, tenant_id: str, name: str) -> list[ListedDelivery]:
    """An event's latest delivery to each endpoint."""
    tenant = await reach(node, caller, READ, tenant_id)

    async def read(tx: Tx) -> list[ListedDelivery]:
        number = (await _find(tx, tenant, name)).number
        return await walks.deliveries(tx, None, number, Sieve(), Window(None, True, events.FOREVER))

    return list({each.endpoint: each for each in await node.database.read(read)}.values())


async def attempts(
    node: Node,
    caller: Caller,
    tenant_id: str,
    endpoint_id: str | None,
    name: str | None,
    sieve: Sieve,
    walk: Walk,
) -> TwoWayPage[ListedAttempt]:
    """Those of an endpoint, of an event, or of both."""
    tenant, window = await reach(node, caller, READ, tenant_id), walk.window(4)
    endpoint = None if name is not None and endpoint_id is None else endpoint_of(tenant, endpoint_id or "").pk

    async def read(tx: Tx) -> list[ListedAttempt]:
        number = None if name is None else (await _find(tx, tenant, name)).number
        return await walks.attempts(tx, endpoint, number, sieve, window)

    found = await node.database.read(read)
    return page_of(found[: walk.limit], [each[:4] for each in found])


async def _find_attempt(tx: Tx, tenant: Tenant, name: str, key: AttemptKey) -> ListedAttempt:
    for found in await walks.attempts_at(tx, [key], (await _find(tx, tenant, name)).number):
        return found
    raise NotFound("The event has no such attempt.")


async def attempt(node: Node, caller: Caller, tenant_id: str, name: str, key: AttemptKey) -> ListedAttempt:
    tenant = await reach(node, caller, READ, tenant_id)
    return await node.database.read(lambda tx: _find_attempt(tx, tenant, name, key))


async def erase_response(
    node: Node, caller: Caller, tenant_id: str, name: str, key: AttemptKey, *, leaving: str
) -> None:
    async def work(change: Change) -> None:
        found = await _find_attempt(change.tx, change.tenant, name, key)
        await erasure.replace_response(change.tx, key, leaving)
        await change.log("response.erased", found.event_id, delivery_id=str(found.delivery))

    await change(node, caller, ADMINISTER, tenant_id, work)


async def resend(node: Node, caller: Caller, tenant_id: str, name: str, endpoint_id: str) -> None:
    """Sends an event to an endpoint, whether or not it went there before."""

    async def work(change: Change) -> None:
        found, endpoint = await _find(change.tx, change.tenant, name), endpoint_of(change.tenant, endpoint_id)
        earlier = await queue.of_events(change.tx, endpoint.pk, [found.number])
        original = next((number for _, number, message_id, _ in earlier if message_id is None), None)
        await recovering.resend_in(change, endpoint, found, original)

    await change(node, caller, MANAGE, tenant_id, work)
    node.worker.nudge()
