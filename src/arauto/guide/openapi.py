"""The catalog as the webhooks of an OpenAPI 3.1 document."""

import re
from typing import Any

import msgspec

from arauto.contracts import EventType
from arauto.guide import placeholders
from arauto.guide.events import description
from arauto.guide.example import pretty
from arauto.guide.markdown import prose, text
from arauto.guide.page import Page
from arauto.guide.request import explain_field, header_rows, json_type

_SCHEMAS = "#/components/schemas/"
# These keywords hold values, and those hold schemas under names of the user's choice.
_VALUES = ("const", "default", "enum", "examples")
_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def document(page: Page) -> str:
    headers = dict(header_rows(page))
    signatures = {scheme.spec.header: scheme for scheme in page.wire.schemes.values()}
    parameters = {
        _component(name): {
            "name": name,
            "in": "header",
            "required": name in page.wire.headers,
            "description": about,
            "schema": {"type": "string"},
        }
        for name, about in headers.items()
        if name not in signatures and name.lower() != "content-type"
    }
    security = {
        _component(name): {"type": "apiKey", "in": "header", "name": name, "description": headers[name]}
        for name in signatures
    }
    needed: dict[str, list[str]] = {
        _component(name): [] for name, scheme in signatures.items() if not scheme.by_client_key
    }
    types = page.types or [EventType("*", {}, {page.locale: page.say("order.all")}, {})]
    spec = {
        "openapi": "3.1.0",
        "info": {
            "title": page.say("guide.title", product=page.product),
            "version": "1",
            "description": page.say("guide.intro", timeout=page.span(page.contract.timeout)),
        },
        "security": [needed],
        "webhooks": {kind.name: {"post": _operation(page, kind, list(parameters))} for kind in types},
        "components": {
            "schemas": {
                _component(kind.name): _embedded(page, kind.schema, _SCHEMAS + _component(kind.name))
                for kind in types
                if kind.schema is not None
            },
            "parameters": parameters,
            "securitySchemes": security,
        },
    }
    return pretty(msgspec.json.encode(spec)) + "\n"


def _component(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", lambda found: f"-{ord(found[0]):x}-", name)


def _operation(page: Page, kind: EventType, parameters: list[str]) -> dict[str, Any]:
    body = page.example.body(kind.name, kind.example)
    schema = _envelope(page, kind, page.wire.body.outline, msgspec.json.decode(body))
    content = {"schema": schema} | ({"example": msgspec.Raw(body)} if kind.example else {})
    group = page.local(kind.group)
    return {
        "summary": page.local(kind.label) or kind.name,
        "description": prose(page.local(kind.description)),
        "tags": [group] if group else [],
        "parameters": [{"$ref": f"#/components/parameters/{name}"} for name in parameters],
        "requestBody": {"required": True, "content": {"application/json": content}},
        "responses": {
            "2XX": {"description": page.say("answers.success", timeout=page.span(page.contract.timeout))},
            "default": {"description": page.say("answers.failure", timeout=page.span(page.contract.timeout))},
        },
    }


def _envelope(page: Page, kind: EventType, node: Any, example: Any) -> dict[str, Any]:
    if node == "{data}":
        if kind.schema is not None:
            return {"$ref": _SCHEMAS + _component(kind.name)}
        return {"type": "object"} if page.spec.body.data == "object" else {}
    if isinstance(node, dict):
        properties = {name: _envelope(page, kind, child, example[name]) for name, child in node.items()}
        return {"type": "object", "required": list(node), "properties": properties}
    if isinstance(node, list):
        items = [_envelope(page, kind, *pair) for pair in zip(node, example, strict=True)]
        return {"type": "array"} | ({"prefixItems": items} if items else {})
    schema = {"type": json_type(example), "description": explain_field(page, node)}
    if not placeholders.names_in(node) or (node == "{type}" and page.types):
        return schema | {"const": example}
    return schema | ({"format": "date-time"} if re.fullmatch(r"\{[a-z]+_at\}", node) else {})


def _embedded(page: Page, schema: Any, base: str) -> Any:
    """In the page's language, with references made to point inside the larger document."""
    if isinstance(schema, list):
        return [_embedded(page, item, base) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "$ref" and isinstance(value, str) and re.match(r"#(/|$)", value):
            result[key] = base + value[1:]
        elif key in _NAMED and isinstance(value, dict):
            result[key] = {name: _embedded(page, child, base) for name, child in value.items()}
        elif key not in ("$id", "x-descriptions"):
            result[key] = value if key in _VALUES else _embedded(page, value, base)
    about = text(description(page, schema))
    return result | ({"description": about} if about else {})
