"""`arauto contract`."""

import re
from pathlib import Path
from string import Template
from types import SimpleNamespace
from typing import Annotated
lazy from importlib.resources import files

import typer

from arauto.cli import contract_options as options
from arauto.cli import typed
from arauto.cli.remote import group
from arauto.errors import Invalid
lazy from arauto.cli.output import Output
lazy from arauto.clock import Clock
lazy from arauto.contracts import load_contracts
lazy from arauto.contracts.files import BUILT_IN
lazy from arauto.receive import load_contract
lazy from arauto.workbench.credentials import Credentials
lazy from arauto.workbench.preview import Draft, preview
lazy from arauto.workbench.summary import summary
lazy from arauto.workbench.targets import read_target

app = typer.Typer()
_group = group(app, "contract", "List, inspect, start and preview contracts.")

_Name = Annotated[str, typer.Argument(metavar="NAME", help="A contract's name, or its .toml file.")]


@_group.command("list")
def list_contracts(contracts_dir: options.ContractsDir = None) -> None:
    """List the built-in contracts and your own. A mistake in any file is an error."""
    rows = [
        SimpleNamespace(
            name=name,
            title=contract.title,
            event_types=f"{len(contract.event_types)}, {'closed' if contract.closed_catalog else 'open'}",
            source="built in" if contract.path.parent == BUILT_IN else str(contract.path),
        )
        for name, contract in sorted(load_contracts(contracts_dir).items())
    ]
    Output(as_json=False).table(rows, "name title event_types source")


@_group.command()
def show(
    name: _Name,
    source: Annotated[bool, typer.Option("--source", help="Print its file as written.")] = False,
    contracts_dir: options.ContractsDir = None,
) -> None:
    """Show a contract's rules, with what it inherits."""
    contract = load_contract(name, contracts_dir)
    if source:
        typer.echo(contract.path.read_bytes(), nl=False)
        return
    for topic, lines in summary(contract):
        for n, line in enumerate(lines):
            typer.echo(f"{'' if n else topic:<15}{line}")


@_group.command()
def new(
    name: Annotated[str, typer.Argument(help="The new contract's name.")],
    extends: Annotated[
        str, typer.Option("--extends", "--from", metavar="NAME", help="The contract to start from.")
    ] = "standard",
    contracts_dir: options.ContractsDir = None,
) -> None:
    """Start a contract file, in the contracts folder or else in ./contracts."""
    name, folder = name.strip().removesuffix(".toml"), contracts_dir or Path("contracts")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise Invalid("Name the contract with up to 64 letters, digits, - and _.")
    path = folder / f"{name}.toml"
    starter = Template(files("arauto.workbench").joinpath("starter.toml").read_text(encoding="utf-8"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        parent = load_contract(extends.removesuffix(".toml"), folder)
        with path.open("x", encoding="utf-8") as file:
            file.write(
                starter.substitute(name=name, extends=parent.name, signature=next(iter(parent.wire.schemes)))
            )
    except OSError as error:
        raise Invalid("{path} cannot be written: {cause}.", path=path, cause=error.strerror) from None
    typer.echo(f"Wrote {path}. See what it sends with: arauto contract preview {path}")
    if contracts_dir is None:
        typer.echo(f"The server reads it with ARAUTO_CONTRACTS_DIR={folder}")


@_group.command("preview")
def print_preview(
    name: _Name,
    type: Annotated[str | None, typer.Option(help="The event type; by default the catalog's first.")] = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="JSON|@FILE", help="The event's data; by default the type's example."),
    ] = None,
    id: Annotated[str | None, typer.Option(help="The event's id; by default a new one.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When it is sent; by default now.")] = None,
    occurred_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it happened and was published; by default --at.")
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Show the test event instead.")] = False,
    attributes: options.Attributes = None,
    secrets: options.OptionalSecrets = None,
    key_ids: options.KeyIds = None,
    url: options.RegisteredUrl = None,
    client_key: options.ClientKey = None,
    query_order: options.QueryOrder = None,
    contracts_dir: options.ContractsDir = None,
) -> None:
    """Print the exact request that a contract would send. Nothing is sent."""
    contract = load_contract(name, contracts_dir)
    if test and data is not None:
        raise Invalid("--test takes no --data: a test carries its type's example.")
    draft = Draft(
        sent_at=typed.instant(at) if at else Clock().now(),
        attributes=options.read_attributes(attributes, contract),
        type=type,
        data=None if data is None else bytes(typed.json_value(data, "--data")),
        id=id,
        occurred_at=typed.instant(occurred_at) if occurred_at else None,
        test=test,
    )
    known = Credentials(secrets or (), key_ids or (), url and read_target(url), client_key, query_order)
    typer.echo(preview(contract, draft, known), nl=typer.get_binary_stream("stdout").isatty())
