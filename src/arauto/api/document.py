"""The OpenAPI document: FastAPI's, with the publish routes, the key and the problem documents added."""

from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from arauto import views
from arauto.api.problems import MEDIA_TYPE
from arauto.api.routing import T
from arauto.service.drafts import Draft

_REF = "#/components/schemas/{name}"


def _content(schema: object, media_type: str = "application/json") -> dict[str, Any]:
    return {"content": {media_type: {"schema": schema}}}


def _publishing(name: str, text: str, body: object, answer: object, *parameters: object) -> dict[str, Any]:
    key = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "maxLength": 250}}
    return {
        "operationId": name,
        "summary": name.replace("_", " ").title(),
        "description": text,
        "tags": ["Events"],
        "parameters": [*parameters, key],
        "requestBody": {"required": True, **_content(body)},
        "responses": {"202": {"description": "Committed and synced to disk.", **_content(answer)}},
    }


def document(app: FastAPI) -> dict[str, Any]:
    whole = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    (draft, published, refused, problem), schemas = msgspec.json.schema_components(
        [Draft, views.Published, views.Refused, views.Problem], ref_template=_REF
    )
    # By hand, as msgspec describes no union of two dataclasses.
    outcomes = {"type": "array", "items": {"oneOf": [published, refused]}}
    results = {"type": "object", "required": ["results"], "properties": {"results": outcomes}}
    tenant = {"name": "tenant", "in": "path", "required": True, "schema": {"type": "string"}}
    events = {"type": "array", "items": {"allOf": [draft, {"required": ["tenant"]}]}}
    batch = {
        "type": "object",
        "required": ["events"],
        "properties": {"events": events},
        "additionalProperties": False,
    }
    paths = whole["paths"]
    paths[T + "/events"]["post"] = _publishing(
        "publish_event",
        "An idempotency key used again with other content is a 409.",
        draft,
        published,
        tenant,
    )
    paths["/v1/events"] = {
        "post": _publishing("publish_events", "Each event is accepted or refused by itself.", batch, results)
    }
    for path, operations in paths.items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            for statuses in ("4XX", "5XX"):
                operation["responses"][statuses] = {
                    "description": "Not done, and why.",
                    **_content(problem, MEDIA_TYPE),
                }
            if path.startswith("/v1/") or path == "/metrics":
                operation["security"] = [{"key": []}]
    components = whole["components"]
    components["schemas"] = {
        n: s for n, s in components["schemas"].items() if "ValidationError" not in n
    } | schemas
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return whole
