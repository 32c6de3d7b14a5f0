"""`arauto lookup`, `arauto notices` and `arauto audit`."""

from typing import Annotated

import typer

from arauto.cli.remote import Id, Limit, Remote, Tenant, page_size, remote
from arauto.errors import NotFound

app = typer.Typer()

_Within = Annotated[str | None, typer.Option(help="Only in this tenant.")]


@app.command()
@remote
def lookup(at: Remote, id: Id, tenant: _Within = None) -> None:
    """Find what an id names, and its deliveries."""
    matches = list(at.client.look_up(id.strip(), tenant))
    if not matches:
        raise NotFound("Nothing has the id {id!r}.", id=id)
    for match in matches:
        at.out.show(match, without=["deliveries"])
        if match.deliveries and not at.out.as_json:
            at.out.table(match.deliveries, "id created_at state attempt_count last_status_code endpoint_id")
            typer.echo()


@app.command()
@remote
def notices(
    at: Remote,
    tenant: Tenant,
    unread: Annotated[bool, typer.Option("--unread", help="Only those not yet read.")] = False,
    mark_read: Annotated[bool, typer.Option("--mark-read", help="Mark those listed as read.")] = False,
    limit: Limit = 50,
) -> None:
    """List a tenant's notices, newest first."""
    found = at.client.list_notices(tenant, unread=unread, page_size=page_size(limit))
    if mark_read:
        found = (
            at.client.mark_notice_read(tenant, notice.id) if not limit or index < limit else notice
            for index, notice in enumerate(found)
        )
    at.out.table(found, "id created_at kind endpoint_id read_at details", limit)


@app.command()
@remote
def audit(
    at: Remote,
    tenant: _Within = None,
    action: Annotated[str | None, typer.Option(help="Such as endpoint.deleted.")] = None,
    subject: Annotated[str | None, typer.Option(help="The id of what was changed.")] = None,
    limit: Limit = 50,
) -> None:
    """List who changed what, newest first."""
    found = at.client.list_audit(tenant, action=action, subject=subject, page_size=page_size(limit))
    at.out.table(found, "at tenant_id actor action subject details", limit)
