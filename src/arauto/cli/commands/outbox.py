"""`arauto outbox`. These commands reach the application's database, and no server."""

from collections.abc import Awaitable, Callable
from typing import Annotated
lazy import asyncio
lazy import sqlite3

import typer
lazy import asyncpg

from arauto.cli.remote import AsJson, Limit, group
from arauto.errors import ArautoError
lazy from arauto.cli.output import Output
lazy from arauto.outbox import schema
lazy from arauto.relays.outbox import Outbox, open_outbox

app = typer.Typer()
outbox = group(app, "outbox", "Create an application's outbox, and see to refused rows.")

Database = Annotated[
    str, typer.Argument(envvar="ARAUTO_SOURCE", help="The application's SQLite file or postgresql:// URL.")
]
Ids = Annotated[
    list[int] | None, typer.Option("--id", min=1, max=2**63 - 1, help="A refused row; may be repeated.")
]
All = Annotated[bool, typer.Option("--all", help="Every refused row.")]


@outbox.command("schema")
def print_schema(
    dialect: Annotated[str, typer.Argument(help="postgresql or sqlite.")] = "postgresql",
) -> None:
    """Print the SQL that creates the table, for your own migrations."""
    for statement in schema(dialect):
        typer.echo(f"{statement};")


@outbox.command()
def create(database: Database) -> None:
    """Create the table unless it exists."""
    _with_outbox(database, lambda outbox: outbox.status(), create=True)
    typer.echo("The outbox is ready.")


@outbox.command()
def status(database: Database, as_json: AsJson = False) -> None:
    """Count the rows that wait and those that were refused."""
    Output(as_json).show(_with_outbox(database, lambda outbox: outbox.status()))


@outbox.command()
def refused(database: Database, limit: Limit = 100, as_json: AsJson = False) -> None:
    """List the refused rows, oldest first, each with its reason."""
    rows = _with_outbox(database, lambda outbox: outbox.refused(limit + 1 if limit else None))
    Output(as_json).table(rows, "id occurred_at tenant type refusal", limit)


@outbox.command()
def retry(database: Database, ids: Ids = None, all: All = False) -> None:
    """Put refused rows back in line, once their cause is mended."""
    chosen = _chosen(ids, all)
    typer.echo(f"Rows put back: {_with_outbox(database, lambda outbox: outbox.retry(chosen))}.")


@outbox.command()
def discard(database: Database, ids: Ids = None, all: All = False) -> None:
    """Delete refused rows for good."""
    chosen = _chosen(ids, all)
    typer.echo(f"Rows deleted: {_with_outbox(database, lambda outbox: outbox.discard(chosen))}.")


def _chosen(ids: list[int] | None, all: bool) -> list[int] | None:
    if bool(ids) == all:
        raise typer.BadParameter("Give either --id or --all.")
    return ids or None


def _with_outbox[T](database: str, work: Callable[[Outbox], Awaitable[T]], *, create: bool = False) -> T:
    async def run() -> T:
        async with open_outbox(database, create=create) as outbox:
            return await work(outbox)

    try:
        return asyncio.run(run())
    except (OSError, sqlite3.Error, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise ArautoError(f"The database failed: {str(error) or type(error).__name__}") from None
