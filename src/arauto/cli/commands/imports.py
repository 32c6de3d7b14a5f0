"""`arauto import`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, NoReturn, cast

import typer

from arauto.cli.remote import Remote, remote
from arauto.errors import BadRows, Invalid
lazy from arauto.cli.import_files import Plan
lazy from arauto.cli.output import Output, note, progress
lazy from arauto.views import Import

app = typer.Typer()

_MOST_FAULTS = 100


@app.command("import")
@remote
def import_files(
    at: Remote,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV or JSON; - is standard input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check every row, and change nothing.")] = False,
    new_secrets: Annotated[
        bool,
        typer.Option("--new-secrets", help="Make and print a secret for each new endpoint that has none."),
    ] = False,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out.")] = None,
    encoding: Annotated[str, typer.Option(help="The files' encoding.")] = "utf-8",
) -> None:
    """Import tenants and endpoints, with their ids and secrets.

    It is all or nothing, and importing the same files again changes nothing. The usual columns are tenant,
    url, event_types (* for all), secret, id, state, tenant_name, contract and attributes.NAME.
    """
    plan = Plan(ignore or ())
    for path in files:
        plan.add_file(path, encoding)
    if plan.faults:
        _refuse(plan.faults)
    if not plan.tenants:
        raise Invalid("There are no rows to import.")
    try:
        with progress("Checking" if dry_run else "Importing"):
            report = at.client.import_rows(
                tenants=cast(Any, plan.tenants.values()),
                endpoints=cast(Any, plan.endpoints),
                dry_run=dry_run,
                new_secrets=new_secrets,
            )
    except BadRows as refusal:
        _refuse([plan.name(row) for row in refusal.rows])
    if at.out.as_json:
        at.out.show(report)
    else:
        _print(report, at.out)


def _refuse(faults: list[str]) -> NoReturn:
    for fault in faults[:_MOST_FAULTS]:
        note(fault)
    more = " These are the first bad rows; there may be more." if len(faults) >= _MOST_FAULTS else ""
    raise Invalid("Nothing was imported.{more}", more=more)


def _print(report: Import, out: Output) -> None:
    if tenants := [each for each in report.tenants if each.outcome == "changed"]:
        out.table(tenants, "outcome id")
    if endpoints := [each for each in report.endpoints if each.outcome == "changed"]:
        out.table(endpoints, "outcome tenant id url")
    if made := [each for each in report.endpoints if each.secret]:
        out.table(made, "tenant id url secret key_id")
    typer.echo(f"Tenants: {_totals(each.outcome for each in report.tenants)}.")
    typer.echo(f"Endpoints: {_totals(each.outcome for each in report.endpoints)}.")
    if report.dry_run:
        typer.echo("This was a dry run: nothing was changed.")


def _totals(outcomes: Iterable[str]) -> str:
    counts = Counter(outcomes)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("created", "changed", "unchanged"))
