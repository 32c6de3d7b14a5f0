"""Endpoints, through their whole life."""

from datetime import datetime
from typing import Unpack

from arauto import views
from arauto.client.exchange import Exchange, at, get, send
from arauto.client.fields import EndpointChange, EndpointFields, Id, RotationFields
from arauto.client.steps import Steps, Stream, listing, operation

_ALL = "/v1/tenants/{}/endpoints"
_ONE = _ALL + "/{}"


class Endpoints(Exchange):
    @operation
    def create_endpoint(
        self, tenant: Id, url: str, **fields: Unpack[EndpointFields]
    ) -> Steps[views.NewEndpoint]:
        """Under some contracts this is the only time that the secret is shown."""
        return self._ask(views.NewEndpoint, send("POST", at(_ALL, tenant), {"url": url, **fields}))

    @listing
    def list_endpoints(self, tenant: Id, *, page_size: int = 100) -> Stream[views.Endpoint]:
        return self._pages(views.Endpoint, at(_ALL, tenant), {"limit": page_size})

    @operation
    def get_endpoint(self, tenant: Id, id: Id) -> Steps[views.Endpoint]:
        return self._ask(views.Endpoint, get(at(_ONE, tenant, id)))

    @operation
    def update_endpoint(self, tenant: Id, id: Id, **fields: Unpack[EndpointChange]) -> Steps[views.Endpoint]:
        """A field that is absent keeps its value, and `None` clears it."""
        return self._ask(views.Endpoint, send("PATCH", at(_ONE, tenant, id), fields))

    @operation
    def delete_endpoint(self, tenant: Id, id: Id) -> Steps[None]:
        """Cancels its pending deliveries. Its history stays."""
        yield from self._respond(send("DELETE", at(_ONE, tenant, id)))

    @operation
    def get_secret(self, tenant: Id, id: Id) -> Steps[views.Secret]:
        return self._ask(views.Secret, get(at(_ONE + "/secret", tenant, id)))

    @operation
    def rotate_secret(self, tenant: Id, id: Id, **fields: Unpack[RotationFields]) -> Steps[views.Secret]:
        return self._ask(views.Secret, send("POST", at(_ONE + "/rotate-secret", tenant, id), fields))

    @operation
    def pause_endpoint(self, tenant: Id, id: Id) -> Steps[views.Endpoint]:
        return self._ask(views.Endpoint, send("POST", at(_ONE + "/pause", tenant, id)), repeatable=True)

    @operation
    def resume_endpoint(self, tenant: Id, id: Id, *, skip_held: bool = False) -> Steps[views.Endpoint]:
        request = send("POST", at(_ONE + "/resume", tenant, id), {"skip_held": skip_held}, slow=True)
        return self._ask(views.Endpoint, request, repeatable=True)

    @operation
    def test_endpoint(self, tenant: Id, id: Id, *, type: str | None = None) -> Steps[views.Trial]:
        """Sends one test event, even while paused."""
        return self._ask(views.Trial, send("POST", at(_ONE + "/test", tenant, id), {"type": type}, slow=True))

    @operation
    def recover_endpoint(
        self, tenant: Id, id: Id, *, since: datetime, until: datetime | None = None
    ) -> Steps[views.Recovery]:
        """Starts sending each event of the range that the endpoint wants and has not had."""
        request = send("POST", at(_ONE + "/recover", tenant, id), {"since": since, "until": until})
        return self._ask(views.Recovery, request)

    @listing
    def list_recoveries(self, tenant: Id, id: Id) -> Stream[views.Recovery]:
        return self._pages(views.Recovery, at(_ONE + "/recoveries", tenant, id), {})

    @operation
    def get_recovery(self, tenant: Id, id: Id, recovery: str) -> Steps[views.Recovery]:
        return self._ask(views.Recovery, get(at(_ONE + "/recoveries/{}", tenant, id, recovery)))
