"""`arauto check`."""

from pathlib import Path
from typing import Annotated
lazy import asyncio

import typer
lazy import msgspec

from arauto.cli import contract_options as options
from arauto.errors import Invalid
lazy from arauto.receive import load_contract
lazy from arauto.workbench.capture import FRAMING, read_headers
lazy from arauto.workbench.checkup import Checkup, Result
lazy from arauto.workbench.credentials import Credentials
lazy from arauto.workbench.probes import Probes
lazy from arauto.workbench.targets import open_client, read_target
lazy from arauto.workbench.terminal import plain

app = typer.Typer()

_MARKS = {"pass": ("PASS", "green"), "fail": ("FAIL", "red"), "skipped": ("SKIP", "yellow")}


@app.command()
def check(
    target: Annotated[str, typer.Argument(metavar="URL", help="Your receiver. It may be local, or http.")],
    secrets: options.Secrets,
    contract: options.ContractName = "standard",
    type: Annotated[str | None, typer.Option(help="The event type to send; by default the first.")] = None,
    attributes: options.Attributes = None,
    headers: Annotated[
        list[str] | None,
        typer.Option("--header", "-H", metavar="'NAME: VALUE'", help="One of the endpoint's own headers."),
    ] = None,
    key_ids: options.KeyIds = None,
    url: options.RegisteredUrl = None,
    client_key: options.ClientKey = None,
    query_order: options.QueryOrder = None,
    ca_file: Annotated[Path | None, typer.Option(help="Extra certificates to trust.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    contracts_dir: options.ContractsDir = None,
) -> None:
    """Test your own receiver with valid, repeated and forged events."""
    chosen = load_contract(contract, contracts_dir)
    target = read_target(target)
    known = Credentials(secrets, key_ids or (), read_target(url or target), client_key, query_order)
    probes = Probes(chosen, known, type, options.read_attributes(attributes, chosen))
    own_headers = read_headers(headers or ())
    if framing := FRAMING & own_headers.keys():
        raise Invalid("Leave out the header {name}, which comes from the body.", name=min(framing))
    results: list[Result] = []

    async def run() -> None:
        async with open_client(ca_file) as client:
            async for result in Checkup(client, target, chosen.timeout, own_headers).run(probes):
                results.append(result)
                if not as_json:
                    _print(result)

    asyncio.run(run())
    passed = all(result.outcome == "pass" for result in results)
    if as_json:
        report = {"passed": passed, "checks": results, "repeated_ids": probes.repeated_ids}
        typer.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        _print_totals(results, chosen.timeout, probes.repeated_ids)
    if not passed:
        raise typer.Exit(1)


def _print(result: Result) -> None:
    word, colour = _MARKS[result.outcome]
    statuses = " ".join(str(status or "-") for status in result.statuses)
    timing = f"{result.duration_ms:>6} ms  {statuses}" if result.statuses else ""
    typer.echo(f"{typer.style(word, fg=colour, bold=True)}  {result.name:<28}{timing}".rstrip())
    if result.problem:
        typer.echo(f"      {plain(result.problem)}")


def _print_totals(results: list[Result], timeout: int, repeated_ids: list[str]) -> None:
    passed = sum(result.outcome == "pass" for result in results)
    slowest = max(result.duration_ms for result in results)
    typer.echo(
        f"\n{passed} of {len(results)} passed. The slowest answer took {slowest} ms of the {timeout} allowed."
    )
    if results[0].outcome == "pass":
        typer.echo(
            "An answer cannot show that a repeat was dropped. See that you processed each of these once:"
        )
        typer.echo("\n".join(f"  {id}" for id in repeated_ids))
