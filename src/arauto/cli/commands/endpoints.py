"""`arauto endpoint`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from arauto.cli import files, typed
from arauto.cli.remote import Endpoint, Remote, Tenant, Yes, confirm, group, remote
lazy from arauto.cli import columns

app = typer.Typer()
_group = group(app, "endpoint", "Manage a tenant's endpoints and their secrets.")

_PEM_BYTES = 65_536
_Name = Annotated[str | None, typer.Option(help="A name for people.")]
_Types = Annotated[
    list[str] | None, typer.Option("--event-types", "-t", metavar="A,B", help="Types or patterns; * for all.")
]
_Headers = Annotated[
    list[str] | None, typer.Option("--header", "-H", metavar="'NAME: VALUE'", help="All of its own headers.")
]
_Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="FIELD=VALUE",
        help="Any other field, written as in an import: rate_limit=5, ordered=true, ca_cert=@FILE. "
        "No value clears it. headers.NAME and metadata.NAME change one key and keep the others.",
    ),
]
_Secret = Annotated[str | None, typer.Option(help="A secret of your own, or @FILE; by default a new one.")]
_KeyId = Annotated[str | None, typer.Option(help="That secret's key id, where the contract has them.")]


def _from_file(text: str | None) -> str | None:
    return files.read_text(Path(text[1:]), _PEM_BYTES) if text and text.startswith("@") else text


def _fields(
    types: list[str] | None,
    headers: list[str] | None,
    others: list[str] | None,
    present: Callable[[], object] | None = None,
    **plain: Any,
) -> Any:
    """`present` reads the endpoint, whose other headers or metadata stay when one key is set."""
    fields = typed.given(**plain)
    if types is not None:
        fields["event_types"] = None if (wanted := typed.words(types)) == ["*"] else wanted
    if headers is not None:
        fields["headers"] = typed.pairs(headers, ":", "header")
    for name, text in typed.pairs(others or (), "=", "field").items():
        column = columns.find(name, True)
        if column is None or column.of_tenant or column.field == "event_types":
            raise typer.BadParameter(f"--set takes no field {name!r}.")
        try:
            # A JMESPath expression may begin with @.
            value = column.read(text if column.field == "filter" else _from_file(text)) if text else None
        except ValueError as error:
            raise typer.BadParameter(f"{name}: {error}.") from None
        if column.key:
            if present and column.field in ("headers", "metadata") and column.field not in fields:
                fields[column.field] = getattr(present(), column.field)
            value = _with_key(fields.get(column.field) or {}, column.key, value, column.field == "headers")
        fields[column.field] = value
    return fields


def _with_key(whole: dict[str, Any], key: str, value: Any, any_case: bool) -> dict[str, Any]:
    fold = str.lower if any_case else str
    others = {name: each for name, each in whole.items() if fold(name) != fold(key)}
    return others if value is None else others | {key: value}


@_group.command()
@remote
def create(
    at: Remote,
    tenant: Tenant,
    url: Annotated[str, typer.Argument(metavar="URL")],
    event_types: _Types = None,
    name: _Name = None,
    headers: _Headers = None,
    secret: _Secret = None,
    key_id: _KeyId = None,
    others: _Set = None,
) -> None:
    """Add an endpoint, and show its secret."""
    fields = _fields(
        event_types, headers, others, url=url, name=name, secret=_from_file(secret), key_id=key_id
    )
    at.out.show(at.client.create_endpoint(tenant, **fields))


@_group.command("list")
@remote
def list_endpoints(at: Remote, tenant: Tenant) -> None:
    """List a tenant's endpoints."""
    at.out.table(at.client.list_endpoints(tenant), "id state url event_types failures name")


@_group.command()
@remote
def show(at: Remote, tenant: Tenant, endpoint: Endpoint) -> None:
    """Show an endpoint."""
    at.out.show(at.client.get_endpoint(tenant, endpoint))


@_group.command()
@remote
def update(
    at: Remote,
    tenant: Tenant,
    endpoint: Endpoint,
    url: Annotated[str | None, typer.Option(help="A new address.")] = None,
    event_types: _Types = None,
    name: _Name = None,
    headers: _Headers = None,
    others: _Set = None,
) -> None:
    """Change the fields that you give."""
    fields = _fields(
        event_types, headers, others, lambda: at.client.get_endpoint(tenant, endpoint), url=url, name=name
    )
    if "id" in fields:
        raise typer.BadParameter("An endpoint's id cannot be changed.")
    at.out.show(at.client.update_endpoint(tenant, endpoint, **fields))


@_group.command()
@remote
def delete(at: Remote, tenant: Tenant, endpoint: Endpoint, yes: Yes = False) -> None:
    """Delete an endpoint, and cancel its pending deliveries."""
    confirm(yes, f"Delete the endpoint {endpoint}, and cancel its pending deliveries?")
    at.client.delete_endpoint(tenant, endpoint)


@_group.command()
@remote
def pause(at: Remote, tenant: Tenant, endpoint: Endpoint) -> None:
    """Stop sending to an endpoint."""
    at.out.show(at.client.pause_endpoint(tenant, endpoint))


@_group.command()
@remote
def resume(
    at: Remote,
    tenant: Tenant,
    endpoint: Endpoint,
    skip_held: Annotated[bool, typer.Option("--skip-held", help="Do not send what was held.")] = False,
) -> None:
    """Send to a paused endpoint again."""
    at.out.show(at.client.resume_endpoint(tenant, endpoint, skip_held=skip_held))


@_group.command()
@remote
def test(
    at: Remote,
    tenant: Tenant,
    endpoint: Endpoint,
    type: Annotated[str | None, typer.Option(help="The event type to send.")] = None,
) -> None:
    """Send a test event. Exits with 1 if it fails."""
    trial = at.client.test_endpoint(tenant, endpoint, type=type)
    at.out.show(trial)
    if not trial.ok:
        raise typer.Exit(1)


@_group.command("secret")
@remote
def show_secret(at: Remote, tenant: Tenant, endpoint: Endpoint) -> None:
    """Show the secret, unless the contract shows it only once."""
    at.out.show(at.client.get_secret(tenant, endpoint))


@_group.command()
@remote
def rotate_secret(
    at: Remote,
    tenant: Tenant,
    endpoint: Endpoint,
    secret: _Secret = None,
    key_id: _KeyId = None,
    overlap: Annotated[
        str | None, typer.Option(help="How long the old one still signs, such as 24h.")
    ] = None,
    activate_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the new one starts: 2026-01-31T09:00-03:00.")
    ] = None,
) -> None:
    """Replace the secret, and show the new one."""
    if activate_at is not None and typed.is_relative(activate_at):
        raise typer.BadParameter("--activate-at takes a date and a time.")
    starts = None if activate_at is None else typed.moment(activate_at)
    at.out.show(
        at.client.rotate_secret(
            tenant, endpoint, secret=_from_file(secret), key_id=key_id, overlap=overlap, activate_at=starts
        )
    )
