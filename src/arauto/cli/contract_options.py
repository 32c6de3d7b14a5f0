"""Options of the commands that work from a contract alone, with no server."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from arauto.clock import SECOND, to_instant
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


def read_attributes(pairs: list[str] | None, contract: Contract) -> dict[str, object]:
    attributes: dict[str, object] = {}
    for pair in pairs or ():
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or name not in contract.spec.tenant:
            names = ", ".join(contract.spec.tenant) or "none"
            raise Invalid("Write --attribute NAME=VALUE. This contract's attributes: {names}.", names=names)
        attributes[name] = value
    return attributes


def read_time(text: str) -> int:
    """Unix seconds or milliseconds, or ISO 8601, which is local time unless it has an offset."""
    text = text.strip()
    try:
        if text.isdecimal() and len(text) in (9, 10, 13):
            return int(text) if len(text) == 13 else int(text) * SECOND
        return to_instant(datetime.fromisoformat(text.upper()).astimezone())
    except ValueError, OverflowError:
        raise Invalid(
            "{text!r} is not a time. Write 2026-09-28T15:31:23Z or 1790609483.", text=text
        ) from None
