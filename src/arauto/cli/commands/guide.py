"""`arauto guide`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from arauto.cli.contract_options import ContractName, ContractsDir
from arauto.errors import Invalid
lazy from arauto.contracts import locale_of
lazy from arauto.guide import render
lazy from arauto.receive import load_contract

app = typer.Typer()

_Format = Literal["markdown", "html", "openapi"]
_BY_SUFFIX: dict[str, _Format] = {".html": "html", ".htm": "html", ".json": "openapi"}


@app.command()
def guide(
    contract: ContractName = "standard",
    locale: Annotated[str, typer.Option(metavar="en|pt-BR", help="The guide's language.")] = "en",
    format: Annotated[
        _Format | None,
        typer.Option(
            case_sensitive=False, help="By default markdown, or what the name of --output suggests."
        ),
    ] = None,
    product: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name in the title; by default the contract's.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file to write.")] = None,
    contracts_dir: ContractsDir = None,
) -> None:
    """Write the integration guide for a contract's receivers."""
    text = render(
        load_contract(contract, contracts_dir),
        locale=locale_of(locale) or locale,
        format=format or _BY_SUFFIX.get(output.suffix.lower() if output else "", "markdown"),
        product_name=product,
    )
    if output is None:
        typer.echo(text.encode(), nl=False)
        return
    try:
        output.write_bytes(text.encode())
    except OSError as error:
        raise Invalid("{path} cannot be written: {cause}.", path=output, cause=error.strerror) from None
