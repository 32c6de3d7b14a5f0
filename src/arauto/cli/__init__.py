"""The `arauto` command.

Each module in `commands` has an `app`, and imports what it needs lazily, so that `--help`
and completion load no server library.
"""

import gc
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from arauto.cli import commands
from arauto.errors import ArautoError
from arauto.version import VERSION

# Any other command is in the module of its own name.
_MODULE_OF = {
    "audit": "records",
    "delivery": "history",
    "endpoint": "endpoints",
    "environment": "keys",
    "event": "history",
    "event-type": "event_types",
    "import": "imports",
    "key": "keys",
    "lookup": "records",
    "notices": "records",
    "portal-link": "tenants",
    "recover": "recovery",
    "resend": "recovery",
    "tenant": "tenants",
}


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


def build(command: str = "") -> typer.Typer:
    """With every command; or, since each takes time to set up, only with the module that has `command`."""
    app = typer.Typer(
        name="arauto",
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    own = _MODULE_OF.get(command, command)
    for name in [own] if own in modules else modules:
        app.add_typer(import_module(f"{commands.__name__}.{name}").app)
    return app


def main() -> None:
    try:
        build(*sys.argv[1:2])()
    except ArautoError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    finally:
        # Or the interpreter, as it ends, searches every loaded module for garbage.
        gc.freeze()
