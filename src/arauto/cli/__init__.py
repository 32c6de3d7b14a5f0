"""The `arauto` command.

Each module in `commands` has an `app`, and imports what it needs lazily, so that `--help`
and completion load no server library.
"""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from arauto.cli import commands
from arauto.errors import ArautoError
from arauto.version import VERSION


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"arauto {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Arauto sends a product's webhooks. Start with `arauto demo`."""


def build() -> typer.Typer:
    app = typer.Typer(
        name="arauto",
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        app.add_typer(import_module(module.name).app)
    return app


def main() -> None:
    try:
        build()()
    except ArautoError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
