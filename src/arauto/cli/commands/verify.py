"""`arauto verify`."""

from pathlib import Path
from typing import Annotated

import typer

from arauto.cli import contract_options as options
from arauto.cli import files, typed
lazy from arauto.clock import Clock
lazy from arauto.contracts import load_contracts
lazy from arauto.receive import load_contract
lazy from arauto.workbench import capture
lazy from arauto.workbench.causes import examine
lazy from arauto.workbench.credentials import Credentials
lazy from arauto.workbench.terminal import verdict_lines

app = typer.Typer()


@app.command()
def verify(
    secrets: options.Secrets,
    file: Annotated[
        Path, typer.Argument(help="Headers, an empty line and the body; - for standard input.")
    ] = Path("-"),
    contract: options.ContractName = "standard",
    headers: Annotated[
        list[str] | None,
        typer.Option(
            "--header", "-H", metavar="'NAME: VALUE'", help="A header. FILE is then the body alone."
        ),
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the request arrived; by default now.")
    ] = None,
    key_ids: options.KeyIds = None,
    url: options.RegisteredUrl = None,
    client_key: options.ClientKey = None,
    query_order: options.QueryOrder = None,
    contracts_dir: options.ContractsDir = None,
) -> None:
    """Verify a captured request, and name the likely cause if it fails."""
    chosen = load_contract(contract, contracts_dir)
    known = Credentials(secrets, key_ids or (), url, client_key, query_order)
    content = files.read_bytes(file)
    request = capture.Capture(capture.read_headers(headers), content) if headers else capture.read(content)
    now = typed.instant(at) if at else Clock().now()
    verdict = examine(chosen, request, known, now, load_contracts(contracts_dir).values())
    typer.echo("\n".join(verdict_lines(verdict)))
    if verdict.error:
        raise typer.Exit(1)
