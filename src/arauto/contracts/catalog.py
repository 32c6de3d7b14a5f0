"""A contract's event types, with the JSON Schema that their fields describe."""

from typing import Any

import msgspec

from arauto.contracts.patterns import TYPE_NAME, check_type_name
from arauto.contracts.payloads import one_line
from arauto.contracts.reader import Key, Mistake, nearest, suggest
from arauto.contracts.schemas import Validator
from arauto.contracts.spec import Event, Field, Spec, Text
from arauto.errors import Invalid, Refusal

LOCALES = ("en", "pt-BR")


def locale_of(tag: str) -> str | None:
    """The locale in the language of a tag such as pt, pt_br or en-US."""
    language = tag.strip().lower().replace("_", "-").partition("-")[0]
    return next((locale for locale in LOCALES if locale.partition("-")[0] == language), None)


class EventType(msgspec.Struct, frozen=True):
    """In `schema`, a field has its English `description` and all languages under `x-descriptions`."""

    name: str
    group: dict[str, str]
    label: dict[str, str]
    description: dict[str, str]
    schema: dict[str, Any] | None = None
    example: bytes | None = None


class Catalog:
    def __init__(self, spec: Spec) -> None:
        self.closed = spec.catalog.closed
        if self.closed and not spec.events:
            raise Mistake(("catalog", "closed"), 'no event could be published. Add an [events."NAME"] table.')
        self._spec = spec
        self._validators: dict[str, Validator] = {}
        self.types = {name: self._event_type(name, event) for name, event in spec.events.items()}

    def validator(self, type: str) -> Validator | None:
        """Refuses a type that cannot be published."""
        if found := self._validators.get(type):
            return found
        known = self.types.get(type)
        if known is None:
            check_type_name(type)
            if self.closed:
                raise self.unknown(type, "type")
        elif known.schema is not None:
            found = self._validators[type] = Validator(known.schema)
        return found

    def unknown(self, type: str, field: str) -> Invalid:
        return Invalid(
            "This contract has no event type {type}. The nearest is {nearest}.",
            field=field,
            type=type,
            nearest=nearest(type, self.types, cutoff=0),
        )

    def _event_type(self, name: str, event: Event) -> EventType:
        key = ("events", name)
        if not TYPE_NAME.fullmatch(name):
            raise Mistake(key, "name an event type with letters, digits and . _ - : / only.")
        groups = self._spec.groups
        if event.group is not None and event.group not in groups:
            raise Mistake(
                (*key, "group"), f'"{event.group}" is not in [groups]. {suggest(event.group, groups)}'
            )
        return EventType(
            name=name,
            group=groups.get(event.group or "", Text()).by_locale(),
            label={locale: label or name for locale, label in event.label.by_locale().items()},
            description=event.description.by_locale(),
            schema=self._schema(name, event),
            example=None if event.example is None else _json(event.example, (*key, "example")),
        )

    def _schema(self, name: str, event: Event) -> dict[str, Any] | None:
        key = ("events", name)
        if event.schema is None:
            return self._object(event, key, ())
        if event.shape or event.fields:
            raise Mistake(
                (*key, "schema"), "give either a schema, or a shape and fields. Set the others to false."
            )
        try:
            schema = msgspec.json.decode(event.schema, type=dict[str, Any])
            self._validators[name] = Validator(schema)
        except (msgspec.DecodeError, Refusal) as error:
            raise Mistake((*key, "schema"), f"it must be a JSON Schema, as JSON text. {error}") from None
        return schema

    def _object(self, holder: Event | Field, key: Key, inside: tuple[str, ...]) -> dict[str, Any] | None:
        """The holder's own fields add to its shape's, and replace those of the same name."""
        if holder.shape is None and not holder.fields:
            return None
        shared = {} if holder.shape is None else self._properties(holder.shape, key, inside)
        own = {n: (f, self._field(f, (*key, "fields", n), inside)) for n, f in holder.fields.items()}
        members = shared | own
        schema = {"type": "object", "properties": {name: inner for name, (_, inner) in members.items()}}
        required = [name for name, (field, _) in members.items() if field.required]
        return {**schema, "required": required} if required else schema

    def _properties(self, shape: str, key: Key, inside: tuple[str, ...]) -> dict[str, tuple[Field, Any]]:
        shapes = self._spec.shapes
        if shape not in shapes:
            raise Mistake((*key, "shape"), f'"{shape}" is not in [shapes]. {suggest(shape, shapes)}')
        if shape in inside:
            raise Mistake((*key, "shape"), f'"{shape}" contains itself. Use type = "object" here.')
        return {
            name: (field, self._field(field, ("shapes", shape, name), (*inside, shape)))
            for name, field in shapes[shape].items()
        }

    def _field(self, field: Field, key: Key, inside: tuple[str, ...]) -> dict[str, Any]:
        schema: dict[str, Any] = {}
        if field.type == "time":
            schema = {"type": "string", "format": "date-time"}
        elif field.type:
            schema = {"type": field.type}
        if shape := self._object(field, key, inside):
            if field.type not in (None, "object", "array"):
                raise Mistake((*key, "type"), 'only an object has fields. Remove the type, or write "array".')
            schema |= {"items": shape} if field.type == "array" else shape
        if field.one_of and (shape or field.type not in (None, "string", "array")):
            raise Mistake((*key, "one_of"), 'it lists texts. Write type = "string", or remove it.')
        if field.null and "type" in schema:
            schema["type"] = [schema["type"], "null"]
        if field.one_of and field.type == "array":
            schema["items"] = {"type": "string", "enum": field.one_of}
        elif field.one_of:
            schema["enum"] = [*field.one_of, None] if field.null else field.one_of
        if field.such_as:
            schema["examples"] = field.such_as
        if (texts := field.by_locale())["en"]:
            schema |= {"description": texts["en"], "x-descriptions": texts}
        return schema


def _json(text: str, key: Key) -> bytes:
    try:
        return one_line(text.encode(), max_bytes=2**20, max_depth=64)
    except Refusal as refusal:
        raise Mistake(key, str(refusal)) from None
