"""What the operations take. A test holds these to the OpenAPI document."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypedDict
from uuid import UUID

from arauto.views import DeliveryState, NoticeKind

type Id = str | int | UUID
type Algorithm = Literal["hmac", "ed25519"]


class EventFields(TypedDict, total=False):
    occurred_at: datetime | None
    idempotency_key: Id | None
    id: str | None
    channels: Sequence[str] | None
    metadata: Mapping[str, str] | None
    traceparent: str | None


class NewEvent(EventFields):
    tenant: Id
    type: str
    data: Any


class TenantFields(TypedDict, total=False):
    name: str
    contract: str
    attributes: Mapping[str, Any]
    metadata: Mapping[str, Any]
    enabled: bool


class Person(TypedDict, total=False):
    id: Id
    email: str


class OAuth(TypedDict, total=False):
    token_url: Required[str]
    client_id: Required[str]
    client_secret: Required[str]
    scope: str | None
    audience: str | None


class _EndpointOptions(TypedDict, total=False):
    name: str | None
    event_types: Sequence[str] | None
    channels: Sequence[str] | None
    filter: str | None
    headers: Mapping[str, str] | None
    client_key: str | None
    max_concurrency: int | None
    rate_limit: float | None
    ordered: bool | None
    query_order: Literal["locale", "codepoint"] | None
    oauth: OAuth | None
    client_cert: str | None
    client_cert_key: str | None
    ca_cert: str | None
    metadata: Mapping[str, Any] | None


class EndpointChange(_EndpointOptions, total=False):
    url: str


class EndpointFields(_EndpointOptions, total=False):
    created_by: Person
    algorithm: Algorithm
    state: Literal["active", "paused"]
    id: Id
    secret: str
    key_id: str
    previous_secret: str
    previous_key_id: str
    previous_secret_ends_at: datetime


class RotationFields(TypedDict, total=False):
    secret: str | None
    key_id: str | None
    algorithm: Algorithm | None
    overlap: str | int | None
    activate_at: datetime | None


class EventTypeFields(TypedDict, total=False):
    """A text is plain, or by locale."""

    group: str | Mapping[str, str] | None
    label: str | Mapping[str, str] | None
    description: str | Mapping[str, str] | None
    schema: Mapping[str, Any] | None
    example: Any
    archived: bool | None
    metadata: Mapping[str, Any] | None


class PortalLinkFields(TypedDict, total=False):
    locale: Literal["en", "pt-BR"] | None
    user: Person | None
    lifetime: str | int | None


class TenantRow(TenantFields):
    id: Id


class EndpointRow(EndpointFields):
    tenant: Id
    url: str


class EventFilters(TypedDict, total=False):
    type: str | None
    since: datetime | None
    until: datetime | None


class DeliveryFilters(EventFilters, total=False):
    endpoint_id: str | None
    event_id: str | None
    state: DeliveryState | None


class NoticeFilters(TypedDict, total=False):
    unread: bool
    kind: NoticeKind | None
    endpoint_id: str | None
    recipient_id: Id | None


class AuditFilters(TypedDict, total=False):
    action: str | None
    subject: str | None
