"""What callers send, checked for its shape. The operations check its meaning."""

import re
from collections.abc import Mapping
from datetime import datetime
from math import isfinite
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    StringConstraints,
    ValidationError,
    field_validator,
)
from pydantic_core import ErrorDetails

from arauto.clock import SECOND, to_instant
from arauto.contracts import parse_duration
from arauto.errors import Invalid
from arauto.views import Role

METADATA_BYTES = 16_384
_MOST_VALUES = 2_000
_MOST_DEPTH = 16
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (?=\d\d:?\d\d$)")
# A day short of either end of the calendar, so that any zone can show it.
INSTANTS = range(-62_135_510_400_000, 253_402_214_400_000)


def _in_calendar(moment: datetime) -> datetime:
    if to_instant(moment) not in INSTANTS:
        raise ValueError("this time is out of range")
    return moment


def _as_typed(moment: Any) -> Any:
    """Pydantic would take 20270105 for seconds since 1970, and a query turns a bare + into a space."""
    if isinstance(moment, datetime):
        return moment
    if not isinstance(moment, str) or not _DATE.match(moment := moment.strip()):
        raise ValueError("write a time as in 2026-09-28T12:30:00-03:00")
    return _LOST_PLUS.sub(r"\1+", moment)


Moment = Annotated[AwareDatetime, BeforeValidator(_as_typed), AfterValidator(_in_calendar)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=256)]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
Text = Annotated[str, StringConstraints(max_length=16_384)]
Credential = Annotated[str, StringConstraints(strip_whitespace=True, max_length=16_384)]
Id = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:@+=~-]{0,255}$")
]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @field_validator("*", mode="before")
    @classmethod
    def _storable(cls, value: Any) -> Any:
        """Refuses, anywhere in a field, what one of the databases could not keep."""
        nodes = [(value, 0)]
        for node, depth in nodes:
            if len(nodes) > _MOST_VALUES or depth > _MOST_DEPTH:
                raise ValueError(f"it may hold {_MOST_VALUES} values, {_MOST_DEPTH} levels deep")
            if isinstance(node, dict):
                nodes += [(inner, depth + 1) for pair in node.items() for inner in pair]
            elif isinstance(node, list):
                nodes += [(inner, depth + 1) for inner in node]
            elif isinstance(node, str) and b"\0" in node.encode():
                raise ValueError("it contains a NUL character")
            elif isinstance(node, float) and not isfinite(node):
                raise ValueError("it is not a finite number")
        return value

    def given(self) -> dict[str, Any]:
        """The fields that were sent, null ones included."""
        return {name: getattr(self, name) for name in self.model_fields_set}


def read_form[F: BaseModel](kind: type[F], values: Mapping[str, Any]) -> F:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise refusal_of(error.errors()[0]) from None


def refusal_of(problem: ErrorDetails) -> Invalid:
    # Pydantic ends the path to a union with the name of the branch that it tried.
    field = ".".join(map(str, problem["loc"])).removesuffix(".constrained-str")[:256] or None
    if problem["type"] == "missing":
        return Invalid("{name} is required.", field=field, name=field or "A JSON body")
    if problem["type"] == "extra_forbidden":
        return Invalid("There is no field {name}.", field=field, name=field)
    cause = problem["msg"].removeprefix("Value error, ")
    return Invalid("{name}: {cause}.", field=field, name=field or "The body", cause=cause)


class TenantForm(Form):
    """A field that is absent keeps its value."""

    name: Name | None = None
    contract: Word | None = None
    attributes: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    enabled: bool | None = None


class PersonForm(Form):
    id: Word | None = Field(default=None, coerce_numbers_to_str=True)
    email: Annotated[Word, StringConstraints(pattern=r"^[^\s@<>,;]+@[^\s@<>,;]+$")] | None = None


class OAuthForm(Form):
    token_url: Text
    client_id: Credential = Field(min_length=1, coerce_numbers_to_str=True)
    client_secret: Credential
    scope: Text | None = None
    audience: Text | None = None


class EndpointChange(Form):
    """A field that is absent keeps its value, and null clears it."""

    url: Text | None = None
    name: Name | None = None
    event_types: list[Name] | None = Field(
        default=None, description="Names, or patterns with *. Absent or null: all."
    )
    channels: list[Word] | None = Field(
        default=None, max_length=100, description="Only events in one of these."
    )
    filter: Text | None = Field(default=None, description="JMESPath over the event's data.")
    headers: dict[str, str] | None = None
    client_key: Credential | None = None
    max_concurrency: int | None = Field(default=None, ge=1, le=512)
    rate_limit: float | None = Field(default=None, ge=0.001, le=1_000_000, description="Attempts a second.")
    ordered: bool | None = None
    query_order: Literal["locale", "codepoint"] | None = None
    oauth: OAuthForm | None = None
    client_cert: Text | None = None
    client_cert_key: Text | None = None
    ca_cert: Text | None = None
    metadata: dict[str, Any] | None = None


class EndpointForm(EndpointChange):
    """`id` and the secrets bring an endpoint over from another sender, and take an admin key."""

    url: Text
    created_by: PersonForm | None = None
    algorithm: Literal["hmac", "ed25519"] | None = None
    state: Literal["active", "paused"] | None = None
    id: Id | None = Field(default=None, coerce_numbers_to_str=True)
    secret: Text | None = None
    key_id: Text | None = None
    previous_secret: Text | None = None
    previous_key_id: Text | None = None
    previous_secret_ends_at: Moment | None = None


class RotationForm(Form):
    secret: Text | None = None
    key_id: Text | None = None
    algorithm: Literal["hmac", "ed25519"] | None = None
    overlap: Word | StrictInt | None = Field(
        default=None, description='A duration such as "24h", or seconds.'
    )
    activate_at: Moment | None = None


class ResumeForm(Form):
    skip_held: bool = False


class TrialForm(Form):
    type: Word | None = None


class RecoveryForm(Form):
    since: Moment
    until: Moment | None = None


class KeyForm(Form):
    role: Role
    name: Name = ""
    tenant_id: Word | None = Field(
        default=None,
        coerce_numbers_to_str=True,
        description="Required for the role tenant; limits read and publish.",
    )


def read_span(given: str | int) -> int | None:
    """The milliseconds in a duration such as "15m" or in a number of seconds. None if it is neither."""
    try:
        text = str(given)
        return int(text) * SECOND if text.isdecimal() else parse_duration(text)
    except ValueError:
        return None
