"""The OpenAPI document, reshaped for the template of `/docs`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

_Json = dict[str, Any]
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
    "default": "default {}",
}


class Word(NamedTuple):
    """A piece of a type's name. One that names a schema links to it."""

    text: str
    schema: bool = False


@dataclass(frozen=True)
class Field:
    name: str
    type: list[Word]
    required: bool
    description: str
    notes: list[str]


@dataclass(frozen=True)
class Shape:
    description: str
    fields: list[Field]


@dataclass(frozen=True)
class Operation:
    id: str
    title: str
    method: str
    path: str
    description: str
    parameters: list[Field]
    body: Shape | None
    answers: list[tuple[str, list[Word]]]


@dataclass(frozen=True)
class Api:
    info: _Json
    groups: dict[str, list[Operation]]
    schemas: dict[str, Shape]


def describe(document: _Json) -> Api:
    schemas = document["components"]["schemas"]
    groups: dict[str, list[Operation]] = {}
    for path, operations in document["paths"].items():
        for method, each in operations.items():
            body = _schema_of(each.get("requestBody", {}))
            operation = Operation(
                id=each["operationId"],
                title=each["operationId"].replace("_", " ").capitalize(),
                method=method.upper(),
                path=path,
                description=each.get("description", ""),
                parameters=[
                    _field(p["name"], p.get("schema", {}), p.get("required", False), f"in the {p['in']}")
                    for p in each.get("parameters", ())
                ],
                body=_shape(schemas.get(_name(body), body)) if body else None,
                answers=[(status, _type(_schema_of(answer))) for status, answer in each["responses"].items()],
            )
            groups.setdefault(each.get("tags", ["Other"])[0], []).append(operation)
    shapes = {name: _shape(schema) for name, schema in sorted(schemas.items())}
    return Api(document["info"], dict(sorted(groups.items())), shapes)


def _schema_of(holder: _Json) -> _Json:
    return next((content.get("schema", {}) for content in holder.get("content", {}).values()), {})


def _name(schema: _Json) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def _shape(schema: _Json) -> Shape:
    required = schema.get("required", ())
    fields = [_field(name, each, name in required) for name, each in schema.get("properties", {}).items()]
    return Shape(schema.get("description", ""), fields)


def _field(name: str, schema: _Json, required: bool, *notes: str) -> Field:
    bounds = [
        phrase.format(f"{value:.10g}" if isinstance(value, float) else str(value).lower())
        for part in (schema, *schema.get("anyOf", ()))
        for key, phrase in _BOUNDS.items()
        if (value := part.get(key)) not in (None, "")
    ]
    return Field(
        name, _type(schema) or [Word("any")], required, schema.get("description", ""), [*notes, *bounds]
    )


def _type(schema: _Json) -> list[Word]:
    if name := _name(schema):
        return [Word(name, schema=True)]
    if "allOf" in schema:
        return _type(schema["allOf"][0])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [word for each in choices for word in (Word(" | "), *(_type(each) or [Word("any")]))][1:]
    if "enum" in schema:
        return [Word(" | ".join(f'"{value}"' for value in schema["enum"]))]
    if schema.get("type") == "array":
        return [Word("list of "), *(_type(schema.get("items", {})) or [Word("any")])]
    return [Word(str(schema.get("format", schema["type"])))] if "type" in schema else []
