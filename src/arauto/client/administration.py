"""Tenants, portal links, imports, API keys and the server's health."""

from collections.abc import Iterable
from typing import Literal, Unpack

from arauto import views
from arauto.client.exchange import Exchange, at, get, send
from arauto.client.fields import EndpointRow, Id, PortalLinkFields, TenantFields, TenantRow
from arauto.client.steps import Steps, Stream, listing, operation

_TENANT = "/v1/tenants/{}"


class Administration(Exchange):
    @operation
    def put_tenant(self, tenant: Id, **fields: Unpack[TenantFields]) -> Steps[views.Tenant]:
        """Creates the tenant or changes it. A field that is absent keeps its value."""
        return self._ask(views.Tenant, send("PUT", at(_TENANT, tenant), fields))

    @operation
    def get_tenant(self, tenant: Id) -> Steps[views.Tenant]:
        return self._ask(views.Tenant, get(at(_TENANT, tenant)))

    @listing
    def list_tenants(self, *, search: str | None = None, page_size: int = 100) -> Stream[views.Tenant]:
        return self._pages(views.Tenant, "/v1/tenants", {"search": search, "limit": page_size})

    @operation
    def delete_tenant(self, tenant: Id) -> Steps[None]:
        """Erases the tenant with its endpoints and history, and revokes its keys."""
        yield from self._respond(send("DELETE", at(_TENANT, tenant)))

    @operation
    def create_portal_link(
        self, tenant: Id, role: Literal["manage", "view"], **fields: Unpack[PortalLinkFields]
    ) -> Steps[views.PortalLink]:
        request = send("POST", at(_TENANT + "/portal-links", tenant), {"role": role, **fields})
        # A link that nobody received gives nobody anything.
        return self._ask(views.PortalLink, request, repeatable=True)

    @operation
    def end_portal_links(self, tenant: Id) -> Steps[None]:
        yield from self._respond(send("DELETE", at(_TENANT + "/portal-links", tenant)), repeatable=True)

    @operation
    def import_rows(
        self,
        *,
        tenants: Iterable[TenantRow] = (),
        endpoints: Iterable[EndpointRow] = (),
        dry_run: bool = False,
        new_secrets: bool = False,
    ) -> Steps[views.Import]:
        """All or nothing. Raises `BadRows`, which names each row at fault."""
        body = {
            "tenants": [*tenants],
            "endpoints": [*endpoints],
            "dry_run": dry_run,
            "new_secrets": new_secrets,
        }
        # A repeat would not show the secrets that the first try made.
        return self._ask(
            views.Import, send("POST", "/v1/imports", body, slow=True), repeatable=not new_secrets
        )

    @operation
    def create_key(
        self, role: views.Role, *, name: str = "", tenant_id: Id | None = None
    ) -> Steps[views.NewKey]:
        fields = {"role": role, "name": name, "tenant_id": None if tenant_id is None else str(tenant_id)}
        return self._ask(views.NewKey, send("POST", "/v1/keys", fields))

    @listing
    def list_keys(self, *, page_size: int = 100) -> Stream[views.Key]:
        return self._pages(views.Key, "/v1/keys", {"limit": page_size})

    @operation
    def revoke_key(self, id: str) -> Steps[views.Key]:
        return self._ask(views.Key, send("DELETE", at("/v1/keys/{}", id)), repeatable=True)

    @operation
    def check_health(self) -> Steps[None]:
        """Raises unless the process is running."""
        yield from self._respond(get("/healthz"))

    @operation
    def check_readiness(self) -> Steps[None]:
        """Raises unless the server can use its database."""
        yield from self._respond(get("/readyz"))

    @operation
    def read_metrics(self) -> Steps[str]:
        """In Prometheus's text format."""
        return (yield from self._respond(get("/metrics"))).text
