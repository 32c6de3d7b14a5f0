"""`arauto listen`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from arauto.cli import contract_options as options
from arauto.errors import Invalid
lazy from arauto.contracts import load_contracts, parse_duration
lazy from arauto.receive import load_contract
lazy from arauto.workbench.credentials import Credentials
lazy from arauto.workbench.listener import Behaviour, Listener, serve
lazy from arauto.workbench.targets import read_target

app = typer.Typer()


@app.command()
def listen(
    contract: options.ContractName = "standard",
    secrets: options.OptionalSecrets = None,
    port: Annotated[int, typer.Option("--port", "-p", min=0, max=65535, help="0 picks a free one.")] = 8751,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    fail: Annotated[
        str | None, typer.Option(metavar="N|all", help="Fail the first N requests on purpose, or all.")
    ] = None,
    status: Annotated[
        int | None,
        typer.Option(min=300, max=599, help="The status of those failures (500). Alone, it fails all."),
    ] = None,
    retry_after: Annotated[str | None, typer.Option(metavar="SECONDS", help="Their Retry-After.")] = None,
    delay: Annotated[
        str, typer.Option(metavar="DURATION", help="Wait before each answer, as in 12s.")
    ] = "0s",
    forward: Annotated[
        str | None, typer.Option(metavar="PORT|URL", help="Pass each request on, and relay the answer.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="A folder in which to keep each request.")] = None,
    key_ids: options.KeyIds = None,
    url: options.RegisteredUrl = None,
    client_key: options.ClientKey = None,
    query_order: options.QueryOrder = None,
    contracts_dir: options.ContractsDir = None,
) -> None:
    """Run a local receiver that prints and verifies each request."""
    chosen = load_contract(contract, contracts_dir)
    fail = fail or ("all" if status or retry_after else "0")
    if fail != "all" and not fail.isdecimal():
        raise Invalid("--fail takes a number of requests, or all.")
    if retry_after and not (retry_after.isascii() and retry_after.isprintable()):
        raise Invalid("--retry-after takes seconds or an HTTP date.")
    try:
        wait = parse_duration(delay)
        if save:
            save.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        raise Invalid("{cause}.", cause=error) from None
    failures = math.inf if fail == "all" else int(fail)
    behaviour = Behaviour(failures, status or 500, retry_after, wait, forward and read_target(forward), save)
    known = Credentials(secrets or (), key_ids or (), url, client_key, query_order)
    listener = Listener(chosen, known, behaviour, typer.echo, list(load_contracts(contracts_dir).values()))
    serve(listener, host, port, lambda at: typer.echo(f"Listening on {at} for the contract {chosen.name}.\n"))
