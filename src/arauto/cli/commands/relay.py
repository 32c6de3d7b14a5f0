"""`arauto relay`."""

from typing import Annotated

import typer

from arauto.cli.remote import Server
lazy from arauto.relays.running import run_relay

app = typer.Typer()


@app.command()
def relay(
    source: Annotated[
        str,
        typer.Argument(
            envvar="ARAUTO_SOURCE",
            help="The application's database (a SQLite file or a postgresql:// URL), kafka://HOST?topic=NAME, "
            "amqp://HOST?queue=NAME or nats://HOST?stream=NAME.",
        ),
    ],
    server: Server = None,
    api_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="A publish key; by default ARAUTO_API_KEY.")
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="End when the source is empty, and fail instead of waiting.")
    ] = False,
) -> None:
    """Publish the events in an outbox or a broker."""
    done = run_relay(source, server, api_key, once=once)
    typer.echo(f"Published {done.published}, set aside {done.refused}.")
