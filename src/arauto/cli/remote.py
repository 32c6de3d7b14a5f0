"""What every command that talks to a server shares: its flags, its client and its output."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, NamedTuple

import typer
lazy from msgspec import Raw

from arauto.cli.parameters import option, set_parameters
lazy from arauto.cli.output import Output
lazy from arauto.client import Client

Tenant = Annotated[str, typer.Argument(metavar="TENANT", help="The tenant's id.")]
Endpoint = Annotated[str, typer.Argument(metavar="ENDPOINT", help="The endpoint's id.")]
Id = Annotated[str, typer.Argument(metavar="ID")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Limit = Annotated[int, typer.Option(min=0, metavar="N", help="The most to list; 0 for all.")]
Type = Annotated[str | None, typer.Option(help="Only this event type.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Server = Annotated[str | None, typer.Option(metavar="URL", help="By default ARAUTO_URL.")]
_ApiKey = Annotated[str | None, typer.Option(metavar="KEY", help="By default ARAUTO_API_KEY.")]
_TIME = "a time such as 2026-01-31T09:00-03:00, or how long ago, such as 2h."
Since = Annotated[str | None, typer.Option(metavar="TIME", help=f"From: {_TIME}")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help=f"Up to: {_TIME}")]

_SHARED = [option("as_json", AsJson, False), option("server", Server), option("api_key", _ApiKey)]


class Remote(NamedTuple):
    # Quoted, since NamedTuple evaluates its annotations, and that would load them for `--help`.
    client: "Client"  # noqa: UP037
    out: "Output"  # noqa: UP037


def remote(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command a `Remote` as its first argument."""

    @wraps(command)
    def run(*, as_json: bool, server: str | None, api_key: str | None, **arguments: Any) -> None:
        # Raw, so that numbers are printed with the digits that were published.
        with Client(server, api_key, parse_float=Raw) as client:
            command(Remote(client, Output(as_json)), **arguments)

    _, *own = inspect.signature(command).parameters.values()
    set_parameters(run, [*own, *_SHARED])
    return run


def group(app: typer.Typer, name: str, help: str) -> typer.Typer:
    inner = typer.Typer(no_args_is_help=True, help=help)
    app.add_typer(inner, name=name)
    return inner


def confirm(yes: bool, question: str) -> None:
    if not yes:
        typer.confirm(question, abort=True, err=True)


def page_size(limit: int) -> int:
    """One more than is listed, which shows whether there are more."""
    return min(limit + 1, 1000) if limit else 1000
