"""Bringing tenants and endpoints over from another sender, all or nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from arauto import views
from arauto.errors import BadRows, Busy, Invalid, Refusal, TooLarge
from arauto.service import pausing
from arauto.service.access import ADMINISTER, Caller, require
from arauto.service.changes import catch_up
from arauto.service.forms import read_form
from arauto.service.import_run import EndpointRow, Run, TenantRow
from arauto.service.node import Node
from arauto.store.database import Tx
from arauto.store.records import Endpoint

MOST_ROWS = 10_000
_MOST_ERRORS = 100
# Reading this many rows holds other requests up for about 10 ms.
_SLICE = 200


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


class _RolledBack(Exception):
    def __init__(self, report: views.Import, unfinished: list[list[Endpoint]]) -> None:
        self.report, self.unfinished = report, unfinished


async def run(node: Node, caller: Caller, form: ImportForm) -> views.Import:
    require(caller, ADMINISTER)
    faults = _Faults()
    tenant_rows = await _read(TenantRow, "tenants", form.tenants, faults)
    endpoint_rows = await _read(EndpointRow, "endpoints", form.endpoints, faults)
    faults.refuse()

    async def work(tx: Tx) -> views.Import:
        run = Run(tx, node, caller, faults.of, form.new_secrets)
        await run.take(tenant_rows, endpoint_rows)
        faults.refuse()
        report = views.Import(form.dry_run, *run.outcomes())
        if form.dry_run or run.unfinished:
            raise _RolledBack(report, run.unfinished)
        return report

    while True:
        try:
            report = await node.database.write(work)
            break
        except _RolledBack as undone:
            if form.dry_run:
                report = undone.report
                return replace(report, endpoints=[replace(each, secret=None) for each in report.endpoints])
            # A backlog may be millions of rows, too many to work off under the import's locks.
            for paused in undone.unfinished:
                await pausing.prepare_resume(node, paused)
    await catch_up(node)
    node.worker.nudge()
    return report


async def _read[Row: (TenantRow, EndpointRow)](
    kind: type[Row], part: str, values: list[Any], faults: _Faults
) -> list[Row]:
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
