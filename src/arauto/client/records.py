"""Notices, the audit log and look-up by id."""

from typing import Unpack

from arauto import views
from arauto.client.exchange import Exchange, at, send
from arauto.client.fields import AuditFilters, Id, NoticeFilters
from arauto.client.steps import Steps, Stream, listing, operation

_NOTICES = "/v1/tenants/{}/notices"


def _within(tenant: Id | None, what: str) -> str:
    return f"/v1/{what}" if tenant is None else at("/v1/tenants/{}/" + what, tenant)


class Records(Exchange):
    @listing
    def list_notices(
        self, tenant: Id, *, page_size: int = 100, **filters: Unpack[NoticeFilters]
    ) -> Stream[views.Notice]:
        """Newest first."""
        return self._pages(views.Notice, at(_NOTICES, tenant), {**filters, "limit": page_size})

    @operation
    def mark_notice_read(self, tenant: Id, id: str) -> Steps[views.Notice]:
        return self._ask(views.Notice, send("POST", at(_NOTICES + "/{}/read", tenant, id)), repeatable=True)

    @operation
    def mark_notices_read(self, tenant: Id) -> Steps[None]:
        yield from self._respond(send("POST", at(_NOTICES + "/read", tenant)), repeatable=True)

    @listing
    def list_audit(
        self, tenant: Id | None = None, *, page_size: int = 100, **filters: Unpack[AuditFilters]
    ) -> Stream[views.AuditEntry]:
        """Newest first, for one tenant or the whole environment."""
        return self._pages(views.AuditEntry, _within(tenant, "audit"), {**filters, "limit": page_size})

    @listing
    def look_up(self, id: str, tenant: Id | None = None) -> Stream[views.Match]:
        """Whatever has this id, in one tenant or the whole environment."""
        return self._pages(views.Match, _within(tenant, "lookup"), {"id": id})
