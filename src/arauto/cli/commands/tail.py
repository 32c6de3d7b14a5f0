"""`arauto tail`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated, Any
lazy from dataclasses import fields

import typer

from arauto.cli import typed
from arauto.cli.remote import Remote, Tenant, Type, remote
from arauto.errors import NotFound
lazy from arauto.client import Client
lazy from arauto.views import Delivery, Event

app = typer.Typer()

_POLL_SECONDS = 0.5
# A delivery gets its time before its commit, so it can show up behind a newer one.
_LOOK_BACK = timedelta(seconds=15)
_MOST_WATCHED = 1_000


@app.command()
@remote
def tail(
    at: Remote,
    tenant: Tenant,
    events: Annotated[bool, typer.Option("--events", help="Follow events instead.")] = False,
    endpoint: Annotated[str | None, typer.Option(help="Only deliveries to this endpoint.")] = None,
    type: Type = None,
    since: Annotated[str, typer.Option(metavar="TIME", help="Where to start.")] = "5m",
    count: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after N lines.")] = None,
) -> None:
    """Follow a tenant's deliveries as they are attempted."""
    if events and endpoint:
        raise typer.BadParameter("--endpoint does not go with --events.")
    start = typed.moment(since)
    at.client.retries = 10
    stream: Iterator[Any]
    if events:
        stream, columns = _events(at.client, tenant, start, type), "accepted_at id type data"
    else:
        stream = _deliveries(at.client, tenant, start, {"endpoint_id": endpoint, "type": type})
        columns = "last_attempt_at id state last_status_code last_error_code type event_id endpoint_id"
    with suppress(KeyboardInterrupt):
        for view in islice(stream, count):
            at.out.line(view, columns)


def _events(client: Client, tenant: str, since: datetime, type: str | None) -> Iterator[Event]:
    cursor = None
    while True:
        feed = client.read_feed(tenant, cursor, since=since, type=type)
        yield from feed.data
        cursor = feed.next_cursor
        if not feed.has_more:
            time.sleep(_POLL_SECONDS)


def _deliveries(client: Client, tenant: str, since: datetime, filters: Any) -> Iterator[Delivery]:
    """Each recent delivery, and each change to a recent or a pending one."""
    seen: dict[str, Delivery] | None = None
    while True:
        recent = list(client.list_deliveries(tenant, since=since, page_size=1000, **filters))
        pending = client.list_deliveries(tenant, state="pending", page_size=_MOST_WATCHED, **filters)
        waiting = list(islice(pending, _MOST_WATCHED))
        now = {each.id: each for each in (*reversed(recent), *reversed(waiting))}
        if seen is None:
            seen = {each.id: each for each in waiting if each.created_at < since}
        left = [id for id, each in seen.items() if each.state == "pending" and id not in now]
        for delivery in sorted([*now.values(), *_read(client, tenant, left)], key=lambda d: d.created_at):
            before = seen.get(delivery.id)
            if not before or (before.state, before.attempt_count) != (delivery.state, delivery.attempt_count):
                yield delivery
        seen = now
        if recent:
            since = max(since, recent[0].created_at - _LOOK_BACK)
        time.sleep(_POLL_SECONDS)


def _read(client: Client, tenant: str, ids: list[str]) -> Iterator[Delivery]:
    for id in ids[:_MOST_WATCHED]:
        with suppress(NotFound):
            detail = client.get_delivery(tenant, id)
            yield Delivery(*(getattr(detail, field.name) for field in fields(Delivery)))
