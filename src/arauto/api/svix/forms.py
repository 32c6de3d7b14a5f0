"""Svix's request bodies. As there, a field that is not known is ignored, and older names still work."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from arauto.contracts.patterns import TYPE_NAME
from arauto.service.forms import Moment

APP_ID, ENDPOINT_ID = "app_", "ep_"
UID = "[A-Za-z0-9_.-]{1,256}"


def _unlike(prefix: str) -> AfterValidator:
    def check(uid: str) -> str:
        if uid.startswith(prefix):
            raise ValueError(f"a uid cannot start with {prefix}, as ids do")
        return uid

    return AfterValidator(check)


Uid = Annotated[str, StringConstraints(pattern=f"^{UID}$")]
AppUid = Annotated[Uid, _unlike(APP_ID)]
EndpointUid = Annotated[Uid, _unlike(ENDPOINT_ID)]
Label = Annotated[str, StringConstraints(max_length=256, pattern=r"^[^\x00]*$")]
# An empty list must not come to mean "all".
Names = Annotated[list[str], Field(min_length=1)]
Rate = Annotated[
    int | None, Field(ge=1, le=65_535, validation_alias=AliasChoices("throttleRate", "rateLimit"))
]
Types = Annotated[Names | None, Field(validation_alias=AliasChoices("eventTypes", "filterTypes"))]


class Body(BaseModel):
    """A field whose type has no None may be absent from a patch, but not null."""

    model_config = ConfigDict(alias_generator=to_camel, hide_input_in_errors=True)

    def values(self, *, patch: bool) -> dict[str, Any]:
        """For a patch, those that were sent, null ones included."""
        return {name: value for name, value in self if not patch or name in self.model_fields_set}


class ApplicationPatch(Body):
    name: Annotated[Label, Field(min_length=1)] = "-"
    uid: AppUid | None = None
    throttle_rate: Rate = None
    metadata: dict[str, str] | None = None


class ApplicationIn(ApplicationPatch):
    name: Annotated[Label, Field(min_length=1)]


class EndpointPatch(Body):
    url: str = ""
    description: Label | None = None
    uid: EndpointUid | None = None
    disabled: bool | None = None
    throttle_rate: Rate = None
    event_types: Types = None
    channels: Names | None = None
    metadata: dict[str, str] | None = None


class EndpointUpdate(EndpointPatch):
    url: str


class EndpointIn(EndpointUpdate):
    secret: str | None = None
    headers: dict[str, str] | None = None


class HeadersIn(Body):
    headers: dict[str, str]


class HeadersPatch(Body):
    headers: dict[str, str | None]
    delete_headers: list[str] | None = None


class RotationIn(Body):
    key: str | None = None
    grace_period_seconds: int | None = Field(default=None, ge=0)


class RecoverIn(Body):
    since: Moment
    until: Moment | None = None


class ExampleIn(Body):
    event_type: str


class EventTypePatch(Body):
    description: str = ""
    archived: bool | None = None
    deprecated: bool | None = None
    schemas: dict[str, dict[str, Any]] | None = None
    feature_flag: Uid | None = None
    feature_flags: list[Uid] | None = None
    group_name: Label | None = None


class EventTypeUpdate(EventTypePatch):
    description: str


class EventTypeIn(EventTypeUpdate):
    name: Annotated[str, StringConstraints(pattern=f"^{TYPE_NAME.pattern}$")]


Capability = Literal[
    "ViewBase",
    "ViewEndpointSecret",
    "ManageEndpointSecret",
    "ManageTransformations",
    "CreateAttempts",
    "ManageEndpoint",
]


class PortalAccessIn(Body):
    application: ApplicationIn | None = None
    read_only: bool | None = None
    capabilities: list[Capability] | None = None
    expiry: int | None = None
    session_id: Annotated[Label, Field(min_length=1)] | None = None
