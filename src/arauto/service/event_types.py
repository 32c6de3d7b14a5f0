"""An environment's open catalog, and the catalog that a tenant ends up with."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace
from pydantic import BaseModel, Field, StringConstraints

from arauto import views
from arauto.contracts import LOCALES, EventType, Validator, check_type_name, locale_of
from arauto.contracts.payloads import one_line
from arauto.errors import Conflict, Invalid, NotFound, Refusal
from arauto.service import paging
from arauto.service.access import ADMINISTER, READ, Caller, require
from arauto.service.changes import catch_up, reach
from arauto.service.forms import METADATA_BYTES, Form
from arauto.service.node import Node
from arauto.store import audit, event_types
from arauto.store.database import Tx
from arauto.store.event_types import Definition, StoredType
from arauto.store.records import Tenant

# Every process keeps every catalog in memory.
_MOST_TYPES = 2_000
_MOST_BYTES = {"schema": 128 * 1024, "example": 128 * 1024, "metadata": METADATA_BYTES}
_MOST_DEPTH = 64

_Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4_096)]
_Texts = _Text | dict[str, _Text] | None


class Exists(Conflict):
    code = "event_type_exists"


class EventTypeForm(BaseModel):
    """A field that is absent keeps its value, and null clears it. A text is plain, or by locale."""

    # Not a `Form`: schemas nest more deeply than those may, and all of this is stored as JSON.
    model_config = Form.model_config | {"populate_by_name": True}

    group: _Texts = None
    label: _Texts = None
    description: _Texts = None
    schema_: dict[str, Any] | None = Field(
        default=None, alias="schema", description="A JSON Schema for data."
    )
    example: Any = Field(default=None, description="The data of a test event. It must fit the schema.")
    archived: bool | None = Field(default=None, description="Hides the type from tenants' catalogs.")
    metadata: dict[str, Any] | None = None


async def put(
    node: Node, caller: Caller, name: str, form: EventTypeForm, *, unless_in_use: bool = False
) -> tuple[views.EventType, bool]:
    """The event type, and whether it is new. `unless_in_use` refuses to change one that is not archived."""
    require(caller, ADMINISTER)
    check_type_name(name, "name")
    environment, now, values = caller.environment, node.clock.now(), _values(form)

    async def work(tx: Tx) -> tuple[StoredType, bool]:
        await event_types.lock(tx)
        before = await event_types.get(tx, environment, name)
        if unless_in_use and before and not before.definition.archived:
            raise Exists("There is already an event type {name}.", name=name)
        if before is None and await event_types.count(tx, environment) >= _MOST_TYPES:
            raise Invalid("An environment may have {limit} event types.", limit=_MOST_TYPES)
        definition = replace(before.definition if before else Definition(), **values)
        _check_example(definition)
        if before and msgspec.json.encode(definition) == msgspec.json.encode(before.definition):
            return before, False
        await event_types.save(tx, environment, name, definition, now)
        action = "event_type.changed" if before else "event_type.created"
        await _log(tx, caller, action, name, now, fields=sorted(values))
        return StoredType(
            environment, name, definition, before.created_at if before else now, now
        ), not before

    stored, created = await node.database.write(work)
    await catch_up(node)
    return _stored_view(stored), created


def _values(form: EventTypeForm) -> dict[str, Any]:
    values, blank = {}, Definition()
    for field in form.model_fields_set:
        name, value = field.removesuffix("_"), getattr(form, field)
        if value is None:
            value = getattr(blank, name)
        elif name in _MOST_BYTES:
            line = _line(name, value)
            value = line.decode() if name == "example" else value
        elif name != "archived":
            value = _by_locale(name, value)
        values[name] = value
    return values


def _line(field: str, value: object) -> bytes:
    try:
        return one_line(msgspec.json.encode(value), max_bytes=_MOST_BYTES[field], max_depth=_MOST_DEPTH)
    except Refusal as refusal:
        raise type(refusal)("{name}: {cause}", field=field, name=field, cause=refusal) from None


def _by_locale(field: str, text: str | dict[str, str]) -> dict[str, str]:
    """One language stands in for another that is not given."""
    given = {}
    for tag, words in ({LOCALES[0]: text} if isinstance(text, str) else text).items():
        if (locale := locale_of(tag)) is None:
            raise Invalid(
                "There is no locale {tag!r}. There are: {known}.",
                field=field,
                tag=tag[:64],
                known=", ".join(LOCALES),
            )
        if words:
            given[locale] = words
    return {locale: given.get(locale, next(iter(given.values()))) for locale in LOCALES} if given else {}


def _check_example(definition: Definition) -> None:
    if definition.schema is None:
        return
    validator = Validator(definition.schema)
    try:
        if definition.example is not None:
            validator.check(definition.example.encode())
    except Invalid as refusal:
        field = "example" + (refusal.field or "").removeprefix("data")
        raise Invalid("The example does not fit the schema. {cause}", field=field, cause=refusal) from None


async def delete(node: Node, caller: Caller, name: str) -> None:
    """Events of the type can still be published, now unchecked."""
    require(caller, ADMINISTER)
    now = node.clock.now()

    async def work(tx: Tx) -> None:
        if not await event_types.delete(tx, caller.environment, name):
            raise _missing(name)
        await _log(tx, caller, "event_type.deleted", name, now)

    await node.database.write(work)
    await catch_up(node)


async def get(node: Node, caller: Caller, name: str) -> views.EventType:
    require(caller, READ)
    if stored := await node.database.read(lambda tx: event_types.get(tx, caller.environment, name)):
        return _stored_view(stored)
    raise _missing(name)


async def page(
    node: Node, caller: Caller, cursor: str | None, limit: int, *, archived: bool | None = None
) -> views.Page[views.EventType]:
    """In order of name. Without `archived`, of both kinds."""
    require(caller, READ)
    await catch_up(node)
    stored = node.directory.event_types.get(caller.environment, {}).values()
    return _page(
        (_stored_view(s) for s in stored if archived in (None, s.definition.archived)), cursor, limit
    )


async def catalog(node: Node, caller: Caller, tenant_id: str) -> list[EventType]:
    """The event types that a tenant can subscribe to."""
    tenant = await reach(node, caller, READ, tenant_id)
    await catch_up(node)
    return catalog_of(node, tenant)


def catalog_of(node: Node, tenant: Tenant) -> list[EventType]:
    """The contract's types in its order, then, unless its catalog is closed, the environment's by name."""
    types = dict(node.directory.contract(tenant.contract).event_types)
    for name, stored in stored_for(node, tenant).items():
        own, blank = stored.definition, dict.fromkeys(LOCALES, "")
        base = types.get(name) or EventType(name, blank, dict.fromkeys(LOCALES, name), blank)
        types[name] = EventType(
            name,
            own.group or base.group,
            own.label or base.label,
            own.description or base.description,
            base.schema if own.schema is None else own.schema,
            base.example if own.example is None else own.example.encode(),
        )
        if own.archived:
            del types[name]
    return list(types.values())


def stored_for(node: Node, tenant: Tenant) -> dict[str, StoredType]:
    """The environment's types that apply to the tenant, archived ones too."""
    closed = node.directory.contract(tenant.contract).closed_catalog
    return {} if closed else node.directory.event_types.get(tenant.environment, {})


async def tenant_page(
    node: Node, caller: Caller, tenant_id: str, cursor: str | None, limit: int
) -> views.Page[views.EventType]:
    """In order of name. The operator's `metadata` is left out."""
    shown = (
        views.EventType(
            t.name, t.group, t.label, t.description, t.schema, _raw(t.example), False, {}, None, None
        )
        for t in await catalog(node, caller, tenant_id)
    )
    return _page(shown, cursor, limit)


def _page(types: Iterable[views.EventType], cursor: str | None, limit: int) -> views.Page[views.EventType]:
    after = paging.read_cursor(cursor, "")
    later = sorted((each for each in types if each.name > after), key=lambda each: each.name)
    shown, next_cursor = paging.cut(later, limit, lambda each: each.name)
    return views.Page(list(shown), next_cursor)


def _stored_view(stored: StoredType) -> views.EventType:
    own = stored.definition
    return views.EventType(
        name=stored.name,
        group=own.group,
        label=own.label,
        description=own.description,
        schema=own.schema,
        example=_raw(own.example),
        archived=own.archived,
        metadata=own.metadata,
        created_at=paging.moment(stored.created_at),
        updated_at=paging.moment(stored.updated_at),
    )


def _raw(example: bytes | str | None) -> msgspec.Raw | None:
    return None if example is None else msgspec.Raw(example)


async def _log(tx: Tx, caller: Caller, action: str, name: str, now: int, **details: object) -> None:
    await audit.add(tx, audit.entry(caller.environment, None, now, caller.actor, action, name, **details))


def _missing(name: str) -> NotFound:
    return NotFound("There is no event type {name!r}.", field="name", name=name[:256])
