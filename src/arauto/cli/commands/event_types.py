"""`arauto event-type`."""

from typing import Annotated

import typer

from arauto.cli import typed
from arauto.cli.remote import Remote, Yes, confirm, group, remote

app = typer.Typer()
_group = group(app, "event-type", "Manage the catalog of event types.")

_Name = Annotated[str, typer.Argument(metavar="NAME", help="Such as order.paid.")]


@_group.command()
@remote
def put(
    at: Remote,
    name: _Name,
    label: Annotated[str | None, typer.Option(help="Its name for people.")] = None,
    description: Annotated[str | None, typer.Option(help="When it is sent.")] = None,
    group: Annotated[str | None, typer.Option(help="Its heading in the portal.")] = None,
    schema: Annotated[
        str | None, typer.Option(metavar="JSON", help="A JSON Schema for data, or @FILE.")
    ] = None,
    example: Annotated[
        str | None, typer.Option(metavar="JSON", help="A test event's data, or @FILE.")
    ] = None,
    archived: Annotated[
        bool | None, typer.Option("--archived/--active", help="Hide it from tenants.")
    ] = None,
) -> None:
    """Create an event type, or change the fields that you give."""
    fields = typed.given(label=label, description=description, group=group, archived=archived)
    for field, text in typed.given(schema=schema, example=example).items():
        fields[field] = typed.json_value(text, f"--{field}")
    at.out.show(at.client.put_event_type(name, **fields))


@_group.command("list")
@remote
def list_event_types(
    at: Remote,
    tenant: Annotated[str | None, typer.Option(help="Those that this tenant may subscribe to.")] = None,
) -> None:
    """List the event types."""
    found = at.client.list_event_types() if tenant is None else at.client.list_tenant_event_types(tenant)
    at.out.table(found, "name archived label")


@_group.command()
@remote
def show(at: Remote, name: _Name) -> None:
    """Show an event type."""
    at.out.show(at.client.get_event_type(name))


@_group.command()
@remote
def delete(at: Remote, name: _Name, yes: Yes = False) -> None:
    """Delete an event type. Its events can still be published, unchecked."""
    confirm(yes, f"Delete the event type {name}, with its schema?")
    at.client.delete_event_type(name)
