"""Event types, which are the environment's open catalog.

Svix checks no payload against a type's `schemas`, and Arauto checks every one against its `schema`. So
`schemas` are kept in the type's metadata, and a `schema` set through Arauto's own API stays in force.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from fastapi import Response

from arauto import views
from arauto.api.routing import Routes, TheCaller, TheNode, answer
from arauto.api.svix.forms import EventTypeIn, EventTypePatch, EventTypeUpdate
from arauto.api.svix.lists import Json, Order, ThePaging
from arauto.clock import to_datetime
from arauto.errors import NotFound
from arauto.service import event_types
from arauto.service.access import ADMINISTER, Caller, require
from arauto.service.event_types import EventTypeForm
from arauto.service.forms import read_form
from arauto.service.node import Node
from arauto.store.events import FOREVER

_KEY = "svix"
_T = "/event-type/{event_type_name:path}"

routes = Routes(tags=["Event Type"])


def _kept(metadata: dict[str, Any]) -> dict[str, Any]:
    kept = metadata.get(_KEY)
    return kept if isinstance(kept, dict) else {}


def _shape(type: views.EventType, with_content: bool = True) -> Json:
    kept = _kept(type.metadata)
    schemas, flags = kept.get("schemas") or (type.schema and {"1": type.schema}), kept.get("feature_flags")
    return {
        "name": type.name,
        "description": next(iter(type.description.values()), ""),
        "groupName": next(iter(type.group.values()), None) or None,
        "archived": type.archived,
        "deprecated": bool(kept.get("deprecated")),
        "schemas": schemas if schemas and with_content else None,
        "featureFlag": flags[0] if flags else None,
        "featureFlags": flags,
        # A type from a contract's file has no times.
        "createdAt": type.created_at or to_datetime(0),
        "updatedAt": type.updated_at or to_datetime(0),
    }


def _example(schemas: dict[str, Any] | None) -> object:
    examples = (schemas or {}).get("1", {}).get("examples")
    return examples[0] if isinstance(examples, list) and examples and isinstance(examples[0], dict) else None


async def _find(node: Node, caller: Caller, name: str) -> views.EventType | None:
    require(caller, ADMINISTER)
    with suppress(NotFound):
        return await event_types.get(node, caller, name)
    return None


async def _put(
    node: Node,
    caller: Caller,
    name: str,
    before: views.EventType | None,
    values: dict[str, Any],
    *,
    unless_in_use: bool = False,
) -> Json:
    metadata = before.metadata if before else {}
    if values.keys() & {"feature_flag", "feature_flags"}:
        flag = values.get("feature_flag")
        values["feature_flags"] = values.get("feature_flags") or ([flag] if flag else None)
    old = _kept(metadata)
    new = old | {key: values[key] for key in ("schemas", "deprecated", "feature_flags") if key in values}
    fields: Json = {key: values[key] for key in ("description", "archived") if key in values}
    if "group_name" in values:
        fields["group"] = values["group_name"]
    if (example := _example(new.get("schemas"))) != _example(old.get("schemas")):
        fields["example"] = example
    form = read_form(EventTypeForm, fields | {"metadata": metadata | {_KEY: new}})
    return _shape((await event_types.put(node, caller, name, form, unless_in_use=unless_in_use))[0])


async def _visible(node: Node, caller: Caller) -> list[views.EventType]:
    """A credential of one application sees that tenant's catalog, with what was set here."""
    if caller.tenant_id is None:
        return (await event_types.page(node, caller, None, FOREVER)).data
    found = (await event_types.tenant_page(node, caller, caller.tenant_id, None, FOREVER)).data
    stored = node.directory.event_types.get(caller.environment, {})
    return [
        replace(
            type,
            metadata={_KEY: _kept(own.definition.metadata)},
            created_at=to_datetime(own.created_at),
            updated_at=to_datetime(own.updated_at),
        )
        if (own := stored.get(type.name))
        else type
        for type in found
    ]


@routes.on("GET", "/event-type")
async def list_event_types(
    node: TheNode,
    caller: TheCaller,
    paging: ThePaging,
    order: Order = "ascending",
    include_archived: bool = False,
    with_content: bool = False,
) -> Json:
    types = [type for type in await _visible(node, caller) if include_archived or not type.archived]
    found = paging.walk(order).through(types, lambda type: type.name)
    return paging.page(found, lambda type: _shape(type, with_content))


@routes.on("POST", "/event-type", 201)
async def create_event_type(node: TheNode, caller: TheCaller, body: EventTypeIn) -> Json:
    before = await _find(node, caller, body.name)
    return await _put(node, caller, body.name, before, body.values(patch=False), unless_in_use=True)


@routes.on("GET", _T)
async def get_event_type(node: TheNode, caller: TheCaller, event_type_name: str) -> Json:
    if caller.tenant_id is None:
        return _shape(await event_types.get(node, caller, event_type_name))
    for type in await _visible(node, caller):
        if type.name == event_type_name:
            return _shape(type)
    raise NotFound("There is no event type {name!r}.", name=event_type_name[:256])


@routes.on("PUT", _T)
async def upsert_event_type(
    node: TheNode, caller: TheCaller, event_type_name: str, body: EventTypeUpdate
) -> Response:
    before = await _find(node, caller, event_type_name)
    return answer(
        await _put(node, caller, event_type_name, before, body.values(patch=False)), 200 if before else 201
    )


@routes.on("PATCH", _T)
async def patch_event_type(
    node: TheNode, caller: TheCaller, event_type_name: str, body: EventTypePatch
) -> Json:
    before = await event_types.get(node, caller, event_type_name)
    return await _put(node, caller, event_type_name, before, body.values(patch=True))


@routes.on("DELETE", _T, 204)
async def delete_event_type(
    node: TheNode, caller: TheCaller, event_type_name: str, expunge: bool = False
) -> None:
    await event_types.get(node, caller, event_type_name)
    if expunge:
        await event_types.delete(node, caller, event_type_name)
    else:
        await event_types.put(node, caller, event_type_name, EventTypeForm(archived=True))
