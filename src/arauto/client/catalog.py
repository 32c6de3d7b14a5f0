"""Event types and contracts."""

from typing import Unpack
from urllib.parse import quote

from arauto import views
from arauto.client.exchange import Exchange, at, get, send
from arauto.client.fields import EventTypeFields, Id
from arauto.client.steps import Steps, Stream, listing, operation


def _one(name: str) -> str:
    """Unlike an id, a type's name may have a slash."""
    return "/v1/event-types/" + quote(name, safe="") if "/" in name else at("/v1/event-types/{}", name)


class Catalog(Exchange):
    @operation
    def put_event_type(self, name: str, **fields: Unpack[EventTypeFields]) -> Steps[views.EventType]:
        """Creates the type or changes it. Its schema checks every later event of an open catalog."""
        return self._ask(views.EventType, send("PUT", _one(name), fields))

    @operation
    def get_event_type(self, name: str) -> Steps[views.EventType]:
        return self._ask(views.EventType, get(_one(name)))

    @operation
    def delete_event_type(self, name: str) -> Steps[None]:
        yield from self._respond(send("DELETE", _one(name)))

    @listing
    def list_event_types(
        self, *, archived: bool | None = None, page_size: int = 100
    ) -> Stream[views.EventType]:
        """The environment's own."""
        return self._pages(views.EventType, "/v1/event-types", {"archived": archived, "limit": page_size})

    @listing
    def list_tenant_event_types(self, tenant: Id, *, page_size: int = 100) -> Stream[views.EventType]:
        """Those that the tenant may subscribe to, its contract's included."""
        return self._pages(views.EventType, at("/v1/tenants/{}/event-types", tenant), {"limit": page_size})

    @listing
    def list_contracts(self, *, page_size: int = 100) -> Stream[views.Contract]:
        return self._pages(views.Contract, "/v1/contracts", {"limit": page_size})
