"""Options of the commands that work from a contract alone, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from arauto.cli import typed
from arauto.errors import Invalid
lazy from arauto.contracts import Contract

ContractName = Annotated[
    str,
    typer.Option(
        "--contract",
        "-c",
        envvar="ARAUTO_CONTRACT",
        metavar="NAME",
        help="A contract's name, or its .toml file.",
    ),
]
ContractsDir = Annotated[
    Path | None,
    typer.Option("--contracts-dir", envvar="ARAUTO_CONTRACTS_DIR", help="A folder of NAME.toml contracts."),
]
_SECRET = typer.Option("--secret", "-s", envvar="ARAUTO_WEBHOOK_SECRET", help="The endpoint's secret.")
Secrets = Annotated[list[str], _SECRET]
OptionalSecrets = Annotated[list[str] | None, _SECRET]
KeyIds = Annotated[
    list[str] | None, typer.Option("--key-id", help="The key id of each secret, if the contract has them.")
]
RegisteredUrl = Annotated[
    str | None, typer.Option("--url", help="The URL as registered, if the contract signs it.")
]
ClientKey = Annotated[
    str | None, typer.Option("--client-key", envvar="ARAUTO_CLIENT_KEY", help="The endpoint's client key.")
]
QueryOrder = Annotated[
    str | None, typer.Option("--query-order", metavar="locale|codepoint", help="The endpoint's query_order.")
]
Attributes = Annotated[
    list[str] | None, typer.Option("--attribute", metavar="NAME=VALUE", help="A tenant's attribute.")
]


def read_attributes(pairs: list[str] | None, contract: Contract) -> dict[str, str]:
    attributes = typed.pairs(pairs or (), "=", "attribute")
    if attributes.keys() - contract.spec.tenant.keys():
        names = ", ".join(contract.spec.tenant) or "none"
        raise Invalid("Write --attribute NAME=VALUE. This contract's attributes: {names}.", names=names)
    return attributes
