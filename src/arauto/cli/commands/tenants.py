"""`arauto tenant` and `arauto portal-link`."""

from enum import StrEnum
from typing import Annotated

import typer

from arauto.cli import typed
from arauto.cli.remote import Remote, Tenant, Yes, confirm, group, remote
from arauto.errors import NotFound

app = typer.Typer()
_group = group(app, "tenant", "Create, change, list and delete tenants.")


class PortalRole(StrEnum):
    manage = "manage"
    view = "view"


@_group.command()
@remote
def put(
    at: Remote,
    tenant: Tenant,
    name: Annotated[str | None, typer.Option(help="A name for people.")] = None,
    contract: Annotated[str | None, typer.Option(help="By default the server's.")] = None,
    attributes: Annotated[
        list[str] | None,
        typer.Option("--attribute", "-a", metavar="NAME=VALUE", help="Sets one, and keeps the others."),
    ] = None,
    metadata: Annotated[str | None, typer.Option(metavar="JSON", help="An object of your own.")] = None,
    enabled: Annotated[
        bool | None, typer.Option("--enabled/--disabled", help="Whether its plan includes webhooks.")
    ] = None,
) -> None:
    """Create a tenant, or change the fields that you give."""
    fields = typed.given(name=name, contract=contract, enabled=enabled)
    if metadata is not None:
        fields["metadata"] = typed.json_value(metadata, "--metadata")
    if attributes:
        try:
            kept = at.client.get_tenant(tenant).attributes
        except NotFound:
            kept = {}
        fields["attributes"] = kept | typed.pairs(attributes, "=", "attribute")
    at.out.show(at.client.put_tenant(tenant, **fields))


@_group.command("list")
@remote
def list_tenants(
    at: Remote, search: Annotated[str | None, typer.Option(help="A part of the id or the name.")] = None
) -> None:
    """List the tenants."""
    at.out.table(at.client.list_tenants(search=search, page_size=1000), "id name contract enabled attributes")


@_group.command()
@remote
def show(at: Remote, tenant: Tenant) -> None:
    """Show a tenant."""
    at.out.show(at.client.get_tenant(tenant))


@_group.command()
@remote
def delete(at: Remote, tenant: Tenant, yes: Yes = False) -> None:
    """Erase a tenant with its endpoints and history."""
    confirm(yes, f"Erase the tenant {tenant} with its endpoints and history, for good?")
    at.client.delete_tenant(tenant)


@app.command()
@remote
def portal_link(
    at: Remote,
    tenant: Tenant,
    role: Annotated[PortalRole, typer.Option(help="What the link allows.")] = PortalRole.view,
    locale: Annotated[str | None, typer.Option(help="en or pt-BR.")] = None,
    user_id: Annotated[str | None, typer.Option(help="Who it is for, in the audit log.")] = None,
    email: Annotated[str | None, typer.Option(help="Where that person gets notices.")] = None,
    lifetime: Annotated[str | None, typer.Option(help="Such as 15m; by default an hour.")] = None,
    end_all: Annotated[bool, typer.Option("--end-all", help="End all the tenant's links instead.")] = False,
) -> None:
    """Print a link to a tenant's portal."""
    if end_all:
        at.client.end_portal_links(tenant)
        return
    fields = typed.given(locale=locale, lifetime=lifetime, user=typed.given(id=user_id, email=email) or None)
    link = at.client.create_portal_link(tenant, role.value, **fields)
    if at.out.as_json:
        at.out.show(link)
    else:
        typer.echo(link.url)
