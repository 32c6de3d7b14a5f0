"""Tenants and endpoints as they are stored. A record is never changed in place: threads share them."""

from typing import Any, Literal

from msgspec import Struct, field

from arauto.contracts import Secret

Missed = Literal["failed", "cancelled", "skipped"]


class Person(Struct, frozen=True):
    id: str | None = None
    email: str | None = None


class Options(Struct, frozen=True, omit_defaults=True):
    name: str = ""
    event_types: list[str] | None = None
    channels: list[str] | None = None
    filter: str | None = None
    created_by: Person | None = None
    max_concurrency: int | None = None
    rate_limit: float | None = None
    ordered: bool = False
    query_order: str | None = None
    # By URL, oldest first: the order that it had, for pending deliveries that keep it.
    earlier_query_orders: dict[str, str] = field(default_factory=dict)
    ca_cert: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    paused_at: int | None = None
    pause_reason: str | None = None


class Credentials(Struct, frozen=True, omit_defaults=True):
    """The part of an endpoint that is encrypted at rest."""

    secrets: list[Secret] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    client_key: str | None = None
    basic_auth: tuple[str, str] | None = None
    oauth: dict[str, Any] | None = None
    client_cert: str | None = None
    client_cert_key: str | None = None

    def __repr__(self) -> str:
        return "Credentials(…)"


class Endpoint(Struct, frozen=True):
    pk: int
    tenant: int
    id: str
    url: str
    state: Literal["active", "paused", "deleted"]
    sweep: Missed | None
    version: int
    options: Options
    credentials: Credentials
    created_at: int
    updated_at: int


class Tenant(Struct, frozen=True):
    pk: int
    environment: str
    id: str
    name: str
    contract: str
    attributes: str
    metadata: str
    enabled: bool
    erased: bool
    version: int
    created_at: int
    updated_at: int
    # A second name, which unlike the id can be changed.
    alias: str | None = None
    endpoints: dict[int, Endpoint] = field(default_factory=dict)
    # Filled by fan-out: each event type's endpoints, and whether any of them has a filter or channels.
    subscribers: dict[str, tuple[list[Endpoint], bool]] = field(default_factory=dict)
