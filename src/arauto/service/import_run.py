"""An import's transaction.

It goes through the tenants a step at a time and writes with a few statements a step, since it holds its
locks until the end.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from arauto import views
from arauto.contracts import Contract
from arauto.errors import Invalid, Unavailable
from arauto.ledger import lifecycle
from arauto.service import tenants
from arauto.service.access import Caller
from arauto.service.changes import Change
from arauto.service.endpoints import reschedule
from arauto.service.forms import EndpointForm, TenantForm
from arauto.service.imported_endpoints import Batch
from arauto.service.node import Node
from arauto.store import audit, endpoints
from arauto.store import tenants as stored
from arauto.store.database import Tx
from arauto.store.records import Endpoint, Tenant

# On PostgreSQL a step's checks run on the event loop, which gets a turn only at a statement.
_STEP_ROWS = 250

_TenantId = Annotated[str, Field(coerce_numbers_to_str=True)]


class TenantRow(TenantForm):
    id: _TenantId


class EndpointRow(EndpointForm):
    """Without an `id`, it is the tenant's endpoint that has this URL and these event types."""

    tenant: _TenantId


@dataclass
class _Rows:
    """All that the import says about one tenant, by index."""

    own: dict[int, TenantRow] = field(default_factory=dict)
    endpoints: dict[int, EndpointForm] = field(default_factory=dict)


class Run:
    def __init__(
        self,
        tx: Tx,
        node: Node,
        caller: Caller,
        faults_of: Callable[[str, int], AbstractContextManager[None]],
        new_secrets: bool,
    ) -> None:
        """`faults_of` notes a row's refusal and swallows it, so that later rows are checked too."""
        self._tx, self._node, self._caller = tx, node, caller
        self._faults_of, self._new_secrets = faults_of, new_secrets
        self._now = node.clock.now()
        self._tenants: dict[int, views.ImportedTenant] = {}
        self._endpoints: dict[int, views.ImportedEndpoint] = {}
        self._unlogged: list[audit.Entry] = []
        # Groups of endpoints whose resume takes more than one step. With any, the run must not be committed.
        self.unfinished: list[list[Endpoint]] = []

    def outcomes(self) -> tuple[list[views.ImportedTenant], list[views.ImportedEndpoint]]:
        return [self._tenants[n] for n in sorted(self._tenants)], [
            self._endpoints[n] for n in sorted(self._endpoints)
        ]

    async def take(self, tenant_rows: list[TenantRow], endpoint_rows: list[EndpointRow]) -> None:
        by_tenant: dict[str, _Rows] = defaultdict(_Rows)
        for index, own in enumerate(tenant_rows):
            by_tenant[own.id].own[index] = own
        for index, row in enumerate(endpoint_rows):
            by_tenant[row.tenant].endpoints[index] = row
        # All at once and first: the lock order is tenants, then the configuration counter.
        pks = await stored.pks_of(self._tx, self._caller.environment, list(by_tenant))
        await stored.lock(self._tx, pks.values())
        step: dict[str, _Rows] = {}
        size = 0
        for count, (id, rows) in enumerate(by_tenant.items(), 1):
            step[id] = rows
            size += len(rows.own) + len(rows.endpoints)
            if size >= _STEP_ROWS or count == len(by_tenant):
                found = await stored.load(self._tx, [pks[each] for each in step if each in pks])
                known = {tenant.id: tenant for tenant in found.values() if not tenant.erased}
                await self._put_tenants(step, known)
                await self._put_endpoints(step, known)
                if self._unlogged:
                    await audit.add(self._tx, *self._unlogged)
                step, size, self._unlogged = {}, 0, []

    async def _put_tenants(self, step: dict[str, _Rows], known: dict[str, Tenant]) -> None:
        """Brings `known` up to date. It loses a tenant whose row is refused, as its endpoints cannot be judged."""
        node, new, changed, moved = self._node, [], [], list[Endpoint]()
        for id, rows in step.items():
            for repeat, (index, row) in enumerate(rows.own.items()):
                with self._faults_of("tenants", index):
                    if repeat:
                        raise Invalid("An earlier row has the same tenant.", field="id")
                    given = {name: value for name, value in row.given().items() if name != "id"}
                    form, before = TenantForm.model_construct(**given), known.pop(id, None)
                    after = tenants.filled(
                        node, before or tenants.blank(node, self._caller, id, self._now, field="id"), form
                    )
                    outcome: views.Outcome = "unchanged"
                    if before is None:
                        outcome = "created"
                        new.append(after)
                        self._log(id, "tenant.created", id, fields=sorted(given))
                    elif after != before:
                        outcome = "changed"
                        if after.contract != before.contract:
                            tenants.require_fit(before, node.contracts[after.contract])
                            moved += before.endpoints.values()
                        changed.append(replace(after, updated_at=self._now))
                        self._log(id, "tenant.changed", id, fields=sorted(given))
                    known[id], self._tenants[index] = after, views.ImportedTenant(id, outcome)
        if changed:
            await stored.save(self._tx, *changed)
            await stored.touch(self._tx, *(tenant.pk for tenant in changed))
            await lifecycle.save_many(self._tx, moved, self._now)
        if new:
            version = await stored.advance(self._tx, "config")
            pks = await stored.create(self._tx, *(replace(tenant, version=version) for tenant in new))
            if len(pks) < len(new):
                raise Unavailable("One of the tenants was created by someone else meanwhile. Try again.")
            known |= {tenant.id: replace(tenant, pk=pks[tenant.id]) for tenant in new}

    async def _put_endpoints(self, step: dict[str, _Rows], known: dict[str, Tenant]) -> None:
        new: list[Endpoint] = []
        edits: list[tuple[Endpoint, Endpoint]] = []
        to_pause: list[tuple[Endpoint, Contract]] = []
        to_resume: list[Endpoint] = []
        for id, rows in step.items():
            if id in known:
                change = Change(self._tx, self._node, self._caller, known[id], self._now)
                batch = Batch(change, rows.endpoints.values(), self._new_secrets)
                for index, form in rows.endpoints.items():
                    with self._faults_of("endpoints", index):
                        self._endpoints[index] = batch.take(form)
                for endpoint in batch.new:
                    new.append(endpoint)
                    self._log(id, "endpoint.created", endpoint.id, url=endpoint.url)
                for before, after, fields in batch.edited:
                    edits.append((before, after))
                    self._log(id, "endpoint.changed", after.id, url=after.url, fields=fields)
                for endpoint in batch.to_pause:
                    to_pause.append((endpoint, change.contract))
                    self._log(id, "endpoint.paused", endpoint.id, reason="manual")
                for endpoint in batch.to_resume:
                    to_resume.append(endpoint)
                    self._log(id, "endpoint.resumed", endpoint.id, skip_held=False)
            elif not rows.own:
                with self._faults_of("endpoints", min(rows.endpoints)):
                    raise Invalid(
                        "There is no tenant {id!r}, here or among the rows.", field="tenant", id=id[:256]
                    )
        await reschedule(self._tx, edits, self._now)
        await lifecycle.save_many(self._tx, [after for _, after in edits], self._now)
        if to_pause:
            await lifecycle.pause_many(self._tx, to_pause, "manual", self._now)
        if to_resume and not await lifecycle.resume_many(self._tx, to_resume, self._now):
            self.unfinished.append(to_resume)
        if new:
            version = await stored.touch(self._tx, *{endpoint.tenant for endpoint in new})
            await endpoints.create(self._tx, *(replace(endpoint, version=version) for endpoint in new))

    def _log(self, tenant_id: str, action: str, subject: str, **details: object) -> None:
        caller = self._caller
        self._unlogged.append(
            audit.entry(caller.environment, tenant_id, self._now, caller.actor, action, subject, **details)
        )
