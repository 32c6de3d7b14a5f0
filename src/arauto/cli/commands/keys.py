"""`arauto key` and `arauto environment`."""

from enum import StrEnum
from typing import Annotated, Any
lazy import asyncio

import typer

from arauto.cli.flags import with_settings
from arauto.cli.remote import AsJson, Id, Remote, group, remote
lazy from arauto.cli.output import Output
lazy from arauto.clock import Clock
lazy from arauto.service.keys import create_for_environment
lazy from arauto.settings import read_settings
lazy from arauto.store.opening import open_database, require_file
lazy from arauto.views import NewKey

app = typer.Typer()
_keys = group(app, "key", "Create, list and revoke API keys.")
_environments = group(app, "environment", "Create an environment, or replace a lost admin key.")


class Role(StrEnum):
    admin = "admin"
    publish = "publish"
    read = "read"
    tenant = "tenant"


@_keys.command()
@remote
def create(
    at: Remote,
    role: Annotated[Role, typer.Argument(help="What the key may do.")],
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    tenant: Annotated[str | None, typer.Option(help="The one tenant that it reaches.")] = None,
) -> None:
    """Make a key in your own key's environment. It is shown only now."""
    at.out.show(at.client.create_key(role.value, name=name, tenant_id=tenant))


@_keys.command("list")
@remote
def list_keys(at: Remote) -> None:
    """List the environment's keys."""
    at.out.table(at.client.list_keys(), "id name role tenant_id hint created_at revoked_at")


@_keys.command()
@remote
def revoke(at: Remote, id: Id) -> None:
    """Revoke a key, at once and for good."""
    at.out.show(at.client.revoke_key(id))


@_environments.command("create")
@with_settings("database", "secret_key")
def create_environment(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as staging.")],
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Make an admin key for an environment, new or not.

    No key reaches another environment, so this opens the database itself. The server may be running.
    """
    settings = read_settings(**flags)
    require_file(settings.database)

    async def make() -> NewKey:
        database = await open_database(settings.database, settings.given_secret_key)
        try:
            return await create_for_environment(database, name, "command line", Clock().now())
        finally:
            await database.close()

    Output(as_json).show(asyncio.run(make()))
