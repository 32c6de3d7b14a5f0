"""`arauto db`."""

from pathlib import Path
from typing import Annotated, Any
lazy import asyncio

import typer
lazy from rich.console import Console
lazy from rich.progress import MofNCompleteColumn, Progress

from arauto.cli.flags import with_settings
from arauto.cli.remote import group
from arauto.errors import SetupError
lazy from arauto.clock import SECOND
lazy from arauto.settings import SHORTEST_SECRET_KEY, Settings, read_settings
lazy from arauto.store import copying, key_check, key_files, rotation
lazy from arauto.store.backups import back_up
lazy from arauto.store.opening import connected, is_postgres, require_file, require_key, require_schema

app = typer.Typer()
_db = group(app, "db", "Back the database up, move it to PostgreSQL, or replace its secret key.")


@_db.command()
@with_settings("database", "secret_key")
def backup(file: Annotated[Path, typer.Argument(help="A new file for the copy.")], **flags: Any) -> None:
    """Copy a SQLite database to a file. The server may be running."""
    settings = _of_sqlite(flags, "Back PostgreSQL up with its own tools, such as pg_dump.")
    endpoints = asyncio.run(back_up(settings.database, settings.given_secret_key, file.expanduser()))
    typer.echo(f"Wrote {file}. The secret key opens it, and the secrets of its {endpoints:,} endpoints.")
    typer.echo(
        f"The key is not in the backup, which is of no use without it. It is in {_key_place(settings)}."
    )
    typer.echo("Keep a copy of the key in a secret store, apart from the backups.")


@_db.command()
@with_settings("database", "secret_key")
def copy(
    url: Annotated[
        str, typer.Argument(envvar="ARAUTO_COPY_TO", help="The postgresql:// URL of an empty database.")
    ],
    **flags: Any,
) -> None:
    """Copy a SQLite installation to PostgreSQL, whole or not at all. Stop the server first."""
    settings = _of_sqlite(flags, "Name the SQLite file with --database.")
    if not is_postgres(url := url.strip()):
        raise SetupError("The target must be a postgresql:// URL.")
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task("", visible=False)

        def show(table: str, done: int, total: int) -> None:
            name = table if done < total else "rows"
            bar.update(task, description=name, completed=done, total=total, visible=True)

        copied = asyncio.run(copying.copy(settings.database, settings.given_secret_key, url, show))
    typer.echo(f"Copied {sum(copied.rows.values()):,} rows of {len(copied.rows)} tables; every count agrees.")
    typer.echo(f"The secret key opens the copy, and the secrets of its {copied.endpoints:,} endpoints.")
    typer.echo(
        f"The key is in {_key_place(settings)}. Keep a copy in a secret store, apart from the backups."
    )
    typer.echo("On every node, set ARAUTO_DATABASE to the target and ARAUTO_SECRET_KEY to that key.")
    typer.echo("Do not serve the SQLite file again: its pending deliveries would be sent twice.")


@_db.command("rotate-key")
@with_settings("database", "secret_key", "lease")
def rotate_key(
    new_secret_key: Annotated[
        str | None,
        typer.Option(
            envvar="ARAUTO_NEW_SECRET_KEY", metavar="VALUE", help="Made for you if the key is in a key file."
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Encrypt everything again with a new secret key. Stop every node first."""
    settings = _of_existing(flags)
    location, old_key = settings.database, settings.given_secret_key
    require_key(location, old_key)
    new_key = new_secret_key if old_key else (new_secret_key or key_files.new_key()).strip()

    async def run() -> rotation.Rotated | None:
        async with connected(location) as database:
            await require_schema(database, latest=True)
            if not new_key or len(new_key) < SHORTEST_SECRET_KEY:
                raise SetupError(
                    f"Set ARAUTO_NEW_SECRET_KEY to {SHORTEST_SECRET_KEY} characters or more. Make it with "
                    "`openssl rand -hex 32`, and save it in your secret store before you go on."
                )
            opens = await database.read(lambda tx: key_check.try_key(tx, new_key))
            if opens and old_key not in (None, new_key):
                return None
            return await rotation.rotate(database, location, old_key, new_key, settings.lease / SECOND)

    rotated = asyncio.run(run())
    if rotated:
        typer.echo(f"Encrypted {rotated.values:,} values with the new key.")
    else:
        typer.echo("The new key is in use already.")
    if rotated and rotated.retired:
        typer.echo(f"It is in {_key_place(settings)}. Keep a copy in a secret store, apart from the backups.")
        typer.echo(f"Earlier backups need the old key, which is now in {rotated.retired}.")
    else:
        typer.echo(
            "Set ARAUTO_SECRET_KEY to it on every node, and start them. Earlier backups need the old key."
        )


def _of_existing(flags: dict[str, Any]) -> Settings:
    settings = read_settings(**flags)
    require_file(settings.database)
    return settings


def _of_sqlite(flags: dict[str, Any], advice: str) -> Settings:
    settings = _of_existing(flags)
    if "://" in settings.database:
        raise SetupError(f"ARAUTO_DATABASE is not a SQLite file. {advice}")
    return settings


def _key_place(settings: Settings) -> str:
    return "ARAUTO_SECRET_KEY" if settings.secret_key else str(key_files.current(settings.database))
