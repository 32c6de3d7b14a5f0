"""`arauto event` and `arauto delivery`."""

from enum import StrEnum
from typing import Annotated

import typer

from arauto.cli import typed
from arauto.cli.remote import (
    Id,
    Limit,
    Remote,
    Since,
    Tenant,
    Type,
    Until,
    Yes,
    confirm,
    group,
    page_size,
    remote,
)

app = typer.Typer()
_events = group(app, "event", "List, show and erase a tenant's events.")
_deliveries = group(app, "delivery", "List a tenant's deliveries, and show their attempts.")


class State(StrEnum):
    pending = "pending"
    held = "held"
    delivered = "delivered"
    failed = "failed"
    cancelled = "cancelled"
    skipped = "skipped"


@_events.command("list")
@remote
def list_events(
    at: Remote, tenant: Tenant, type: Type = None, since: Since = None, until: Until = None, limit: Limit = 50
) -> None:
    """List events, oldest first."""
    found = at.client.list_events(tenant, type=type, page_size=page_size(limit), **typed.span(since, until))
    at.out.table(found, "id accepted_at type data", limit)


@_events.command("show")
@remote
def show_event(at: Remote, tenant: Tenant, id: Id) -> None:
    """Show an event with all of its data."""
    at.out.show(at.client.get_event(tenant, id))


@_events.command()
@remote
def erase(at: Remote, tenant: Tenant, id: Id, yes: Yes = False) -> None:
    """Erase an event's data, and cancel its pending deliveries."""
    confirm(yes, f"Erase the data of the event {id}, for good?")
    at.out.show(at.client.erase_event(tenant, id))


@_deliveries.command("list")
@remote
def list_deliveries(
    at: Remote,
    tenant: Tenant,
    state: Annotated[State | None, typer.Option(case_sensitive=False, help="Only in this state.")] = None,
    endpoint: Annotated[str | None, typer.Option(help="Only to this endpoint.")] = None,
    event: Annotated[str | None, typer.Option(help="Only of this event.")] = None,
    type: Type = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 50,
) -> None:
    """List deliveries, newest first."""
    filters = typed.given(state=state, endpoint_id=endpoint, event_id=event, type=type) | typed.span(
        since, until
    )
    found = at.client.list_deliveries(tenant, page_size=page_size(limit), **filters)
    at.out.table(found, "id created_at state attempt_count last_status_code type event_id endpoint_id", limit)


@_deliveries.command("show")
@remote
def show_delivery(at: Remote, tenant: Tenant, id: Id) -> None:
    """Show a delivery and its attempts. With --json, each has the request that was sent."""
    delivery = at.client.get_delivery(tenant, id)
    at.out.show(delivery, without=["attempts"])
    if delivery.attempts and not at.out.as_json:
        typer.echo()
        at.out.table(delivery.attempts, "at ok status_code duration_ms error response")
