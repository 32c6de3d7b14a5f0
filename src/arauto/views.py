"""What the API answers with. The client reads the same classes, so this module imports no library."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

Role = Literal["admin", "publish", "read", "tenant"]
DeliveryState = Literal["pending", "held", "delivered", "failed", "cancelled", "skipped"]
Outcome = Literal["created", "changed", "unchanged"]


@dataclass(frozen=True)
class Problem:
    """An RFC 9457 problem document. `field` names the input at fault, if one is."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    field: str | None


@dataclass(frozen=True)
class Page[T]:
    data: list[T]
    next_cursor: str | None


@dataclass(frozen=True)
class Tenant:
    id: str
    name: str
    contract: str
    attributes: dict[str, Any]
    metadata: dict[str, Any]
    enabled: bool
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class Person:
    id: str | None
    email: str | None


@dataclass(frozen=True)
class OAuthClient:
    token_url: str
    client_id: str
    scope: str | None
    audience: str | None


@dataclass(frozen=True)
class Endpoint:
    """Credentials in `url` are masked, and so are the values of `headers` for a caller that may only read."""

    id: str
    url: str
    name: str
    state: Literal["active", "paused"]
    event_types: list[str] | None
    channels: list[str] | None
    filter: str | None
    headers: dict[str, str]
    created_by: Person | None
    max_concurrency: int
    rate_limit: float | None
    ordered: bool
    query_order: str | None
    has_client_key: bool
    has_client_cert: bool
    ca_cert: str | None
    oauth: OAuthClient | None
    metadata: dict[str, Any]
    algorithm: str
    key_id: str | None
    previous_secret_ends_at: datetime | None
    paused_at: datetime | None
    pause_reason: Literal["manual", "failures", "gone", "failing"] | None
    failures: int
    failing_since: datetime | None
    last_attempt_at: datetime | None
    last_attempt_ok: bool | None
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class NewEndpoint(Endpoint):
    secret: str


@dataclass(frozen=True)
class Secret:
    """With ed25519, `secret` is the public key."""

    secret: str
    key_id: str | None
    starts_at: datetime | None
    previous_secret_ends_at: datetime | None


@dataclass(frozen=True)
class ImportedTenant:
    id: str
    outcome: Outcome


@dataclass(frozen=True)
class ImportedEndpoint:
    """`secret` is there only if this import made it."""

    tenant: str
    id: str
    url: str
    outcome: Outcome
    secret: str | None
    key_id: str | None


@dataclass(frozen=True)
class Import:
    """Each row's outcome, in the order of the rows."""

    dry_run: bool
    tenants: list[ImportedTenant]
    endpoints: list[ImportedEndpoint]


@dataclass(frozen=True)
class Published:
    id: str
    duplicate: bool


@dataclass(frozen=True)
class Refused:
    error: Problem


@dataclass(frozen=True)
class Event:
    """`data` is null once erased. A `suppressed` event repeats another's derived id with other data."""

    id: str
    type: str
    data: Any
    occurred_at: datetime
    accepted_at: datetime
    idempotency_key: str | None
    channels: list[str] | None
    metadata: dict[str, str] | None
    suppressed: bool
    erased: bool


@dataclass(frozen=True)
class Feed:
    """The last page too has a cursor: ask again with it to get what was published since."""

    data: list[Event]
    next_cursor: str
    has_more: bool


@dataclass(frozen=True)
class Delivery:
    """`id` is the delivery's number. `message_id` is the id that the receiver sees."""

    id: str
    event_id: str
    message_id: str
    endpoint_id: str
    type: str
    state: DeliveryState
    test: bool
    attempt_count: int
    next_attempt_at: datetime | None
    last_attempt_at: datetime | None
    last_status_code: int | None
    last_duration_ms: int | None
    last_error_code: str | None
    created_at: datetime


@dataclass(frozen=True)
class SentRequest:
    """Credentials are masked. `body` is null once the event's data is erased."""

    url: str
    headers: dict[str, str]
    body: str | None


@dataclass(frozen=True)
class Attempt:
    id: str | None
    at: datetime
    ok: bool
    status_code: int | None
    duration_ms: int
    response: str
    error: str | None
    error_code: str | None
    error_detail: str | None
    request: SentRequest


@dataclass(frozen=True)
class DeliveryDetail(Delivery):
    attempts: list[Attempt]


@dataclass(frozen=True)
class Trial:
    """The result of the test button."""

    ok: bool
    status_code: int | None
    duration_ms: int
    response: str
    error: str | None
    error_code: str | None
    error_detail: str | None
    event_id: str
    delivery_id: str


@dataclass(frozen=True)
class Recovery:
    """It has looked at `scanned` of `total` events. It is `incomplete` if a pause or deletion cut it short."""

    id: str
    endpoint_id: str
    state: Literal["running", "done", "incomplete"]
    since: datetime
    until: datetime
    total: int
    scanned: int
    queued: int
    created_at: datetime


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    environment: str
    role: Role
    tenant_id: str | None
    hint: str
    created_at: datetime
    revoked_at: datetime | None


@dataclass(frozen=True)
class NewKey(Key):
    key: str


@dataclass(frozen=True)
class PortalLink:
    """`url` carries `token`, so keep both as you would a password."""

    url: str
    token: str
    expires_at: datetime


@dataclass(frozen=True)
class EventType:
    """Texts are by locale. The times are null for a type that a contract's file defines."""

    name: str
    group: dict[str, str]
    label: dict[str, str]
    description: dict[str, str]
    schema: dict[str, Any] | None
    example: Any
    archived: bool
    metadata: dict[str, Any]
    created_at: datetime | None
    updated_at: datetime | None


@dataclass(frozen=True)
class Contract:
    """`attributes` are those that a tenant needs, each with its type. `default` is for tenants that name none."""

    name: str
    title: str
    default: bool
    attributes: dict[str, str]
    closed_catalog: bool
    event_types: list[str]
    managed_by: Literal["tenant", "operator"]
    secret_readable: bool
    holds_while_paused: bool
    max_attempts: int
    timeout_ms: int
    history_ms: int


NoticeKind = Literal["endpoint.paused", "delivery.exhausted", "deliveries.expiring"]


@dataclass(frozen=True)
class Notice:
    """`recipient` is whoever created the endpoint. `details` has its `name` and `url`, and what the kind adds."""

    id: str
    kind: NoticeKind
    tenant_id: str
    endpoint_id: str
    recipient: Person | None
    details: dict[str, Any]
    created_at: datetime
    read_at: datetime | None


@dataclass(frozen=True)
class AuditEntry:
    """`actor` is an API key's id, a portal user, or `arauto`. `subject` is the id of what was changed."""

    id: str
    at: datetime
    tenant_id: str | None
    actor: str
    action: str
    subject: str
    details: dict[str, Any]


@dataclass(frozen=True)
class Match:
    """Something that an id names, with its newest deliveries. `message` is an event resent under a new id."""

    kind: Literal["tenant", "endpoint", "event", "message", "delivery", "attempt"]
    id: str
    tenant_id: str
    deliveries: list[Delivery]
