"""`arauto resend` and `arauto recover`."""

import time
from typing import Annotated

import typer

from arauto.cli import typed
from arauto.cli.remote import Endpoint, Remote, Tenant, Until, remote
from arauto.errors import Conflict, NotFound
lazy from arauto.cli.output import note, progress

app = typer.Typer()

_POLL_SECONDS = 0.3


@app.command()
@remote
def resend(
    at: Remote,
    tenant: Tenant,
    deliveries: Annotated[list[str], typer.Argument(metavar="DELIVERY...", help="Ids from `delivery list`.")],
) -> None:
    """Send deliveries again."""
    failed = False
    for id in dict.fromkeys(deliveries):
        try:
            at.out.line(at.client.resend_delivery(tenant, id), "id state event_id endpoint_id")
        except (NotFound, Conflict) as refusal:
            note(f"Delivery {id}: {refusal}")
            failed = True
    if failed:
        raise typer.Exit(1)


@app.command()
@remote
def recover(
    at: Remote,
    tenant: Tenant,
    endpoint: Endpoint,
    since: Annotated[str, typer.Option(metavar="TIME", help="Such as 2026-01-31T09:00-03:00, or 2h.")],
    until: Until = None,
    wait: Annotated[bool, typer.Option(help="Wait until all of it is queued.")] = True,
) -> None:
    """Send an endpoint all that it missed since a time."""
    recovery = at.client.recover_endpoint(tenant, endpoint, **typed.span(since, until))
    with progress("Recovering", recovery.total) as advance:
        while wait and recovery.state == "running":
            time.sleep(_POLL_SECONDS)
            recovery = at.client.get_recovery(tenant, endpoint, recovery.id)
            advance(recovery.scanned)
    at.out.show(recovery)
    if recovery.state == "incomplete":
        raise typer.Exit(1)
