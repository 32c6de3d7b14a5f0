"""Bringing tenants and endpoints over from another sender, all or nothing."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from arauto import views
from arauto.errors import BadRows, Busy, Invalid, Refusal, TooLarge
from arauto.service import imported_endpoints, tenants
from arauto.service.access import ADMINISTER, Caller, require
from arauto.service.changes import Change
from arauto.service.forms import EndpointForm, TenantForm, read_form
from arauto.service.node import Node
from arauto.store import tenants as stored
from arauto.store.database import Tx
from arauto.store.records import Tenant

MOST_ROWS = 10_000
_MOST_ERRORS = 100
# Reading this many rows holds other requests up for about 10 ms.
_SLICE = 200

_TenantId = Annotated[str, Field(coerce_numbers_to_str=True)]


class TenantRow(TenantForm):
    id: _TenantId


class EndpointRow(EndpointForm):
    """Without an `id`, it is the tenant's endpoint that has this URL and these event types."""

    tenant: _TenantId


Row = TypeVar("Row", TenantRow, EndpointRow)


class ImportForm(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    # The rows are checked one by one, so that every bad one is named.
    tenants: list[SkipValidation[TenantRow]] = []
    endpoints: list[SkipValidation[EndpointRow]] = []
    dry_run: bool = False
    new_secrets: bool = Field(default=False, description="Make a secret for a new endpoint that has none.")


class _Faults:
    def __init__(self) -> None:
        self.found: dict[tuple[bool, int], Refusal] = {}

    @contextmanager
    def of(self, part: str, index: int) -> Iterator[None]:
        try:
            yield
        except Busy:
            raise
        except Refusal as refusal:
            field = f"{part}.{index}.{refusal.field or ''}".rstrip(".")
            self.found[part != "tenants", index] = Invalid("{cause}", field=field, cause=refusal)
            if len(self.found) == _MOST_ERRORS:
                self.refuse()

    def refuse(self) -> None:
        if self.found:
            raise BadRows([self.found[place] for place in sorted(self.found)]) from None


class _Rehearsed(Exception):
    """Rolls a dry run back."""

    def __init__(self, report: views.Import) -> None:
        self.report = report


async def run(node: Node, caller: Caller, form: ImportForm) -> views.Import:
    require(caller, ADMINISTER)
    faults = _Faults()
    tenant_rows = await _read(TenantRow, "tenants", form.tenants, faults)
    endpoint_rows = await _read(EndpointRow, "endpoints", form.endpoints, faults)
    faults.refuse()

    async def work(tx: Tx) -> views.Import:
        run = _Run(tx, node, caller, form.new_secrets)
        await run.lock({row.id for row in tenant_rows} | {row.tenant for row in endpoint_rows})
        report = views.Import(
            form.dry_run, await run.tenants(tenant_rows), await run.endpoints(endpoint_rows)
        )
        run.faults.refuse()
        if form.dry_run:
            raise _Rehearsed(report)
        return report

    try:
        report = await node.database.write(work)
    except _Rehearsed as rehearsed:
        report = rehearsed.report
        return replace(report, endpoints=[replace(each, secret=None) for each in report.endpoints])
    # This process follows the changes before the caller hears of them.
    await node.directory.catch_up(await node.database.read(stored.counters))
    node.worker.nudge()
    return report


async def _read(kind: type[Row], part: str, values: list[Any], faults: _Faults) -> list[Row]:
    if len(values) > MOST_ROWS:
        raise TooLarge(
            "An import takes {limit} {part}; this has {count}. Split it.",
            field=part,
            limit=MOST_ROWS,
            part=part,
            count=len(values),
        )
    rows = []
    for index, value in enumerate(values):
        with faults.of(part, index):
            rows.append(read_form(kind, value))
        if index % _SLICE == 0:
            await asyncio.sleep(0)
    return rows


class _Run:
    """A refusal is raised before its row writes anything that a later row would trip on, so the run goes on."""

    def __init__(self, tx: Tx, node: Node, caller: Caller, new_secrets: bool) -> None:
        self._tx, self._node, self._caller, self._new_secrets = tx, node, caller, new_secrets
        self.faults = _Faults()
        self._tenants: dict[str, Tenant] = {}
        self._refused: set[str] = set()

    async def lock(self, ids: set[str]) -> None:
        """All at once and first: the lock order is tenants, then the configuration counter."""
        pks = await stored.pks_of(self._tx, self._caller.environment, list(ids))
        await stored.lock(self._tx, pks)
        self._tenants = {t.id: t for t in (await stored.load(self._tx, pks)).values() if not t.erased}

    async def tenants(self, rows: list[TenantRow]) -> list[views.ImportedTenant]:
        results: dict[str, views.ImportedTenant] = {}
        for index, row in enumerate(rows):
            with self.faults.of("tenants", index):
                if row.id in results:
                    raise Invalid("An earlier row has the same tenant.", field="id")
                self._refused.add(row.id)
                results[row.id] = views.ImportedTenant(row.id, await self._put(row))
                self._refused.remove(row.id)
        return list(results.values())

    async def _put(self, row: TenantRow) -> views.Outcome:
        before = self._tenants.get(row.id)
        form = TenantForm.model_construct(**{name: v for name, v in row.given().items() if name != "id"})
        after, created = await tenants.put_in(self._tx, self._node, self._caller, row.id, form)
        self._tenants[row.id] = after
        return "created" if created else "unchanged" if after == before else "changed"

    async def endpoints(self, rows: list[EndpointRow]) -> list[views.ImportedEndpoint]:
        by_tenant: dict[str, dict[int, EndpointForm]] = defaultdict(dict)
        for index, row in enumerate(rows):
            if row.tenant not in self._refused:
                by_tenant[row.tenant][index] = row
        results: dict[int, views.ImportedEndpoint] = {}
        for id, forms in by_tenant.items():
            with self.faults.of("endpoints", next(iter(forms))):
                if id not in self._tenants:
                    raise Invalid(
                        "There is no tenant {id!r}, here or among the rows.", field="tenant", id=id[:256]
                    )
            if id in self._tenants:
                change = Change(self._tx, self._node, self._caller, self._tenants[id], self._node.clock.now())
                batch = imported_endpoints.Batch(change, forms.values(), self._new_secrets)
                for index, form in forms.items():
                    with self.faults.of("endpoints", index):
                        results[index] = await batch.take(form)
        return [results[index] for index in sorted(results)]
