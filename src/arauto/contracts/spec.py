"""The keys of a contract file, with their defaults. docs/contracts.md explains each one."""

from typing import Annotated, Literal

from msgspec import Struct, field

from arauto.clock import DAY, MINUTE, SECOND
from arauto.contracts import units

Span = Annotated[int, units.parse_duration]
PositiveSpan = Annotated[int, units.parse_positive_duration]
Wait = Annotated[tuple[int, int], units.parse_wait]
Count = Annotated[int, range(1, 1_000_001)]


class Text(Struct, frozen=True):
    """Either language stands in for the other when only one is given."""

    en: str = ""
    pt_br: str = field(default="", name="pt-BR")

    def by_locale(self) -> dict[str, str]:
        return {"en": self.en or self.pt_br, "pt-BR": self.pt_br or self.en}


class Body(Struct, frozen=True):
    template: str
    data: Literal["object", "any"] = "object"
    max_data: Annotated[int, units.parse_size] | None = None


class Time(Struct, frozen=True):
    zone: str = "UTC"
    digits: Literal[0, 3, 6] = 3
    whole_seconds: bool = False


class Id(Struct, frozen=True):
    format: Literal["ulid", "uuid", "ksuid", "sha256"] = "ulid"
    prefix: str = ""
    derived_from: list[str] = []


class Signature(Struct, frozen=True):
    header: str
    signs: str
    value: str = "{signature}"
    each: str | None = None
    each_ed25519: str | None = None
    separator: str = ","
    hash: Literal["sha256", "sha512", "sha1"] = "sha256"
    encoding: Literal["hex", "base64"] = "hex"
    key: Literal["secret", "secret_base64", "client_key"] = "secret"


class SecretRules(Struct, frozen=True):
    prefix: str = "whsec_"
    alphabet: Literal["alphanumeric", "hex", "base64"] = "alphanumeric"
    length: Annotated[int, range(24, 257)] = 48
    key_id_prefix: str | None = None
    readable: bool = True
    overlap: Span | None = None
    activate_later: bool = False


class Delivery(Struct, frozen=True):
    timeout: PositiveSpan = 15 * SECOND
    first_attempt_after: Span = 0
    waits: list[Wait] = field(
        default_factory=lambda: [(m * MINUTE, m * MINUTE) for m in (1, 5, 30, 120, 360)]
    )
    jitter: Annotated[float, units.parse_percentage] = 0.0
    retry_after_up_to: PositiveSpan | None = None
    slow_down_on_429: bool = False
    max_concurrency: Count = 32
    after_url_change: Literal["new_url", "old_url"] = "new_url"
    resend: Literal["same_id", "new_id"] = "same_id"


class Pause(Struct, frozen=True):
    after_failures: Count | None = None
    after_failing_for: PositiveSpan | None = None
    on_410: bool = False
    meanwhile: Literal["hold", "skip"] = "hold"


class Endpoints(Struct, frozen=True):
    managed_by: Literal["tenant", "operator"] = "tenant"
    max_headers: Annotated[int, range(101)] = 20
    reserved_header_prefixes: list[str] = []
    one_event_type: bool = False
    unique_url_per_type: bool = False


class History(Struct, frozen=True):
    keep: PositiveSpan = 30 * DAY
    response_chars: Annotated[int, range(65_537)] = 1024


class Test(Struct, frozen=True):
    type: str | None = None
    data: str | None = None
    set_to_zero: list[str] = []
    set_to_null: list[str] = []
    mark: str | None = None
    headers: dict[str, str] = {}


class Order(Struct, frozen=True):
    """Events of these `types` about the same `per` are ordered by `by`. Both are dotted paths in the body."""

    by: str
    per: str | None = None
    types: list[str] = field(default_factory=lambda: ["*"])


class Receiver(Struct, frozen=True):
    tolerance: PositiveSpan = 5 * MINUTE
    order: list[Order] = []


class Catalog(Struct, frozen=True):
    closed: bool = False


class Field(Text, frozen=True):
    type: Literal["string", "integer", "number", "boolean", "object", "array", "time"] | None = None
    shape: str | None = None
    fields: dict[str, Field] = {}
    null: bool = False
    required: bool = False
    one_of: list[str] = []
    such_as: list[str] = []


class Event(Struct, frozen=True):
    group: str | None = None
    label: Text = Text()
    description: Text = Text()
    shape: str | None = None
    fields: dict[str, Field] = {}
    schema: str | None = None
    example: str | None = None


class Note(Text, frozen=True):
    section: Literal[
        "endpoints",
        "request",
        "signature",
        "code",
        "answers",
        "retries",
        "pausing",
        "duplicates",
        "order",
        "secret",
        "tests",
        "history",
        "events",
    ] = "events"


class GuideExample(Struct, frozen=True):
    url: str | None = None
    secret: str | None = None
    key_id: str | None = None
    client_key: str | None = None
    id: str | None = None
    unix_time: Annotated[int, range(1, 2**33)] | None = None
    attributes: dict[str, str] = {}


class Guide(Struct, frozen=True):
    notes: dict[str, Note] = {}
    example: GuideExample = GuideExample()


class Spec(Struct, frozen=True):
    body: Body
    signatures: dict[str, Signature]
    extends: str | None = None
    include: list[str] = []
    title: str = ""
    headers: dict[str, str] = {}
    tenant: dict[str, Literal["text", "integer"]] = {}
    time: Time = Time()
    id: Id = Id()
    secret: SecretRules = SecretRules()
    delivery: Delivery = Delivery()
    pause: Pause = Pause()
    endpoints: Endpoints = Endpoints()
    history: History = History()
    test: Test = Test()
    receiver: Receiver = Receiver()
    guide: Guide = Guide()
    catalog: Catalog = Catalog()
    groups: dict[str, Text] = {}
    shapes: dict[str, dict[str, Field]] = {}
    events: dict[str, Event] = {}
