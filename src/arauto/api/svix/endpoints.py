"""Endpoints. A uid is an endpoint's alias, and a disabled endpoint is a paused one."""

import re
from datetime import datetime
from typing import Any

from fastapi import Request, Response
from msgspec import UNSET

from arauto.api.routing import Routes, TheCaller, TheNode, answer
from arauto.api.svix import forms, shapes
from arauto.api.svix.lists import Json, Order, ThePaging, instant_of
from arauto.api.svix.paths import A, E, EndpointId, TenantId
from arauto.api.svix.refusals import renaming
from arauto.clock import DAY
from arauto.delivery.channel import MASK
from arauto.errors import Forbidden, Invalid, NotFound
from arauto.service import (
    activity,
    endpoint_aliases,
    endpoint_headers,
    endpoints,
    pausing,
    recovering,
    secrets,
    trials,
    walks,
)
from arauto.service.access import MANAGE, Caller
from arauto.service.changes import reach
from arauto.service.forms import (
    EndpointChange,
    EndpointForm,
    RecoveryForm,
    ResumeForm,
    RotationForm,
    TrialForm,
    read_form,
)
from arauto.service.node import Node

_RENAMED = {"description": "name", "throttle_rate": "rate_limit"}
# Svix lists these by name only.
_SENSITIVE = {
    "authorization",
    "proxy-authenticate",
    "proxy-authorization",
    "www-authenticate",
    "x-api-key",
    "x-auth-token",
}
_STATS_SPAN = 28 * DAY
_SDK = re.compile(r"svix-libs/([0-9]{1,4})\.([0-9]{1,4})")

routes = Routes(tags=["Endpoint"])


def _fields(values: dict[str, Any]) -> dict[str, Any]:
    return {
        _RENAMED.get(name, name): value for name, value in values.items() if name not in ("uid", "disabled")
    }


async def _create(node: Node, caller: Caller, tenant: str, values: dict[str, Any]) -> Json:
    form = read_form(EndpointForm, _fields(values) | {"state": "paused" if values["disabled"] else "active"})
    return shapes.endpoint(await endpoint_aliases.create(node, caller, tenant, form, values["uid"]))


async def _update(node: Node, caller: Caller, tenant: str, id: str, values: dict[str, Any]) -> Json:
    form = read_form(EndpointChange, _fields(values))
    await endpoint_aliases.update(node, caller, tenant, id, form, values.get("uid", UNSET))
    if values.get("disabled"):
        await pausing.pause(node, caller, tenant, id)
    elif values.get("disabled") is False:
        await pausing.resume(node, caller, tenant, id, ResumeForm())
    return shapes.endpoint(await endpoint_aliases.get(node, caller, tenant, id))


@routes.on("GET", f"{A}/endpoint")
async def list_endpoints(
    node: TheNode, caller: TheCaller, tenant: TenantId, paging: ThePaging, order: Order = "descending"
) -> Json:
    return paging.page(await endpoint_aliases.walk(node, caller, tenant, paging.walk(order)), shapes.endpoint)


@routes.on("POST", f"{A}/endpoint", 201)
async def create_endpoint(node: TheNode, caller: TheCaller, tenant: TenantId, body: forms.EndpointIn) -> Json:
    return await _create(node, caller, tenant, body.values(patch=False))


@routes.on("GET", E)
async def get_endpoint(node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId) -> Json:
    return shapes.endpoint(await endpoint_aliases.get(node, caller, tenant, id))


@routes.on("PUT", E)
async def upsert_endpoint(
    node: TheNode, caller: TheCaller, tenant: TenantId, endpoint_id: str, body: forms.EndpointUpdate
) -> Response:
    """One that is created takes the path's name as its id or uid, so that the same request finds it again."""
    values = body.values(patch=False) | {"disabled": bool(body.disabled)}
    keeps_uid = "uid" not in body.model_fields_set
    try:
        id = await endpoint_aliases.id_of(node, caller, tenant, endpoint_id)
    except NotFound:
        if endpoint_id.startswith(forms.ENDPOINT_ID):
            values["id"] = endpoint_id
        elif keeps_uid:
            values["uid"] = read_form(forms.EndpointPatch, {"uid": endpoint_id}).uid
        return answer(await _create(node, caller, tenant, values), 201)
    if keeps_uid and id != endpoint_id:
        del values["uid"]
    return answer(await _update(node, caller, tenant, id, values))


@routes.on("PATCH", E)
async def patch_endpoint(
    node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId, body: forms.EndpointPatch
) -> Json:
    return await _update(node, caller, tenant, id, body.values(patch=True))


@routes.on("DELETE", E, 204)
async def delete_endpoint(node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId) -> None:
    await endpoints.delete(node, caller, tenant, id)


@routes.on("GET", f"{E}/headers")
async def get_headers(node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId) -> Json:
    headers = (await endpoints.get(node, caller, tenant, id)).headers
    hidden = [name for name, value in headers.items() if value == MASK or name.lower() in _SENSITIVE]
    return {"headers": {name: headers[name] for name in headers if name not in hidden}, "sensitive": hidden}


@routes.on("PUT", f"{E}/headers", 204)
async def set_headers(
    node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId, body: forms.HeadersIn
) -> None:
    await endpoints.update(node, caller, tenant, id, read_form(EndpointChange, {"headers": body.headers}))


@routes.on("PATCH", f"{E}/headers", 204)
async def patch_headers(
    node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId, body: forms.HeadersPatch
) -> None:
    await endpoint_headers.merge(
        node, caller, tenant, id, dict.fromkeys(body.delete_headers or ()) | body.headers
    )


@routes.on("GET", f"{E}/secret")
async def get_secret(node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId) -> Json:
    return {"key": (await secrets.get(node, caller, tenant, id)).secret}


@routes.on("POST", f"{E}/secret/rotate", 204)
async def rotate_secret(
    node: TheNode,
    caller: TheCaller,
    tenant: TenantId,
    id: EndpointId,
    body: forms.RotationIn,
    request: Request,
) -> Response:
    """SDKs from 2.7 on get a 200 with the new secret. Older ones, some of which fail on a body, get a 204."""
    version = _SDK.match(request.headers.get("user-agent", ""))
    shows = version is not None and (int(version[1]), int(version[2])) >= (2, 7)
    if body.key is None and not shows:
        # A secret that is not in the answer and cannot be read afterwards would be known to no one.
        await reach(node, caller, MANAGE, tenant)
        try:
            await secrets.get(node, caller, tenant, id)
        except Forbidden:
            raise Forbidden(
                "Under this contract a secret is shown only once, and this answer could not show it. "
                "Give the key, or use an SDK from 2.7 on."
            ) from None
    with renaming("secret", "key"):
        form = read_form(RotationForm, {"secret": body.key, "overlap": body.grace_period_seconds})
        rotated = await secrets.rotate(node, caller, tenant, id, form)
    return answer({"key": rotated.secret}) if shows else Response(status_code=204)


@routes.on("POST", f"{E}/recover", 202)
async def recover(
    node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId, body: forms.RecoverIn
) -> Json:
    recovery = await recovering.recover(
        node, caller, tenant, id, RecoveryForm(since=body.since, until=body.until)
    )
    return {
        "id": recovery.id,
        "status": "running",
        "task": "endpoint.recover",
        "updatedAt": recovery.created_at,
    }


@routes.on("POST", f"{E}/send-example")
async def send_example(
    node: TheNode, caller: TheCaller, tenant: TenantId, id: EndpointId, body: forms.ExampleIn
) -> Json:
    trial = await trials.send_test(node, caller, tenant, id, read_form(TrialForm, {"type": body.event_type}))
    return shapes.stored_message(await walks.event(node, caller, tenant, trial.event_id))


@routes.on("GET", f"{E}/stats")
async def get_stats(
    node: TheNode,
    caller: TheCaller,
    tenant: TenantId,
    id: EndpointId,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Json:
    end = instant_of(until) if until else node.clock.now()
    start = instant_of(since) if since else end - _STATS_SPAN
    if end < start:
        raise Invalid("until is before since.", field="until")
    counts = await activity.counted(node, caller, tenant, id, start, end)
    return dict(zip(("success", "fail", "pending", "sending", "canceled"), counts, strict=True))
