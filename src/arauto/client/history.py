"""The feed of events, and the history of deliveries."""

from typing import Unpack

from arauto import views
from arauto.client.exchange import Exchange, at, get, send
from arauto.client.fields import DeliveryFilters, EventFilters, Id
from arauto.client.steps import Items, Steps, Stream, listing, operation

_EVENTS = "/v1/tenants/{}/events"
_DELIVERIES = "/v1/tenants/{}/deliveries"


class History(Exchange):
    @listing
    def list_events(
        self, tenant: Id, *, page_size: int = 100, **filters: Unpack[EventFilters]
    ) -> Stream[views.Event]:
        """Oldest first."""
        feed = None
        while feed is None or feed.has_more:
            cursor: str | None = feed.next_cursor if feed else None
            request = get(at(_EVENTS, tenant), **filters, limit=page_size, cursor=cursor)
            feed = yield from self._ask(views.Feed, request)
            yield Items(feed.data)

    @operation
    def read_feed(
        self, tenant: Id, cursor: str | None = None, *, page_size: int = 100, **filters: Unpack[EventFilters]
    ) -> Steps[views.Feed]:
        """One page of events. Keep its `next_cursor`, even the last one's, to go on from there later."""
        return self._ask(views.Feed, get(at(_EVENTS, tenant), **filters, limit=page_size, cursor=cursor))

    @operation
    def get_event(self, tenant: Id, id: str) -> Steps[views.Event]:
        return self._ask(views.Event, get(at(_EVENTS + "/{}", tenant, id)))

    @operation
    def erase_event(self, tenant: Id, id: str) -> Steps[views.Event]:
        """Erases its data and the responses to it, and cancels its pending and held deliveries."""
        return self._ask(views.Event, send("DELETE", at(_EVENTS + "/{}/data", tenant, id)), repeatable=True)

    @listing
    def list_deliveries(
        self, tenant: Id, *, page_size: int = 100, **filters: Unpack[DeliveryFilters]
    ) -> Stream[views.Delivery]:
        """Newest first."""
        return self._pages(views.Delivery, at(_DELIVERIES, tenant), {**filters, "limit": page_size})

    @operation
    def get_delivery(self, tenant: Id, id: str) -> Steps[views.DeliveryDetail]:
        return self._ask(views.DeliveryDetail, get(at(_DELIVERIES + "/{}", tenant, id)))

    @operation
    def resend_delivery(self, tenant: Id, id: str) -> Steps[views.Delivery]:
        """The delivery that will be attempted: a new one where the contract resends under a new id."""
        return self._ask(views.Delivery, send("POST", at(_DELIVERIES + "/{}/resend", tenant, id)))
