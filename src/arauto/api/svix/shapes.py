"""Arauto's records as Svix's answers. A field that Svix renamed is given under both names."""

import re
from datetime import datetime
from math import ceil
from typing import Any

import msgspec

from arauto import views
from arauto.api.svix.forms import UID
from arauto.api.svix.lists import Json
from arauto.clock import to_datetime
from arauto.service import paging
from arauto.service.tenant_aliases import Aliased
from arauto.store.walks import ListedAttempt, ListedDelivery, Progress

# An application's throttleRate has no field of its own, and is kept in its tenant's metadata.
RATE_KEY = "svix:throttleRate"
# In the order of Svix's status numbers.
PROGRESS: tuple[Progress, ...] = ("delivered", "waiting", "missed", "retrying")
_STATUS_TEXTS = ("success", "pending", "fail", "sending")
_MOST_RATE = 65_535
_is_uid = re.compile(UID).fullmatch


def _texts(metadata: dict[str, Any]) -> dict[str, str]:
    """The SDKs read only text here, and Arauto's own API takes any JSON."""
    return {k: v if isinstance(v, str) else msgspec.json.encode(v).decode() for k, v in metadata.items()}


def _rate(rate: object) -> Json:
    whole = min(_MOST_RATE, ceil(rate)) if isinstance(rate, int | float) else None
    return {"throttleRate": whole, "rateLimit": whole}


def application(found: Aliased[views.Tenant]) -> Json:
    tenant, metadata = found.view, dict(found.view.metadata)
    return {
        "id": tenant.id,
        "uid": found.alias,
        "name": tenant.name,
        **_rate(metadata.pop(RATE_KEY, None)),
        "metadata": _texts(metadata),
        "createdAt": tenant.created_at,
        "updatedAt": tenant.updated_at,
    }


def endpoint(found: Aliased[views.Endpoint]) -> Json:
    view = found.view
    return {
        "id": view.id,
        "uid": found.alias,
        "url": view.url,
        "description": view.name,
        "disabled": view.state != "active",
        "eventTypes": view.event_types,
        "filterTypes": view.event_types,
        "channels": view.channels or None,
        **_rate(view.rate_limit),
        "version": 1,
        "metadata": _texts(view.metadata),
        "createdAt": view.created_at,
        "updatedAt": view.updated_at,
    }


def message(
    id: str, event_id: str | None, type: str, channels: list[str] | None, at: datetime, payload: object
) -> Json:
    return {
        "id": id,
        "eventId": event_id,
        "eventType": type,
        "channels": channels,
        "timestamp": at,
        "payload": payload,
    }


def stored_message(event: views.Event, with_content: bool = True) -> Json:
    key, payload = event.idempotency_key, event.data if with_content else {}
    if payload is None:
        payload = {"expired": True}
    elif with_content and not bytes(payload).startswith(b"{"):
        # Some contracts take any JSON, and the SDKs read only an object.
        payload = {"data": payload}
    event_id = key if key and _is_uid(key) else None
    return message(event.id, event_id, event.type, event.channels, event.accepted_at, payload)


def _status(progress: Progress) -> Json:
    number = PROGRESS.index(progress)
    return {"status": number, "statusText": _STATUS_TEXTS[number]}


def standing(delivery: ListedDelivery) -> Json:
    return _status(delivery.progress) | {"nextAttempt": paging.moment(delivery.due_at)}


def attempt(found: ListedAttempt, with_content: bool = True) -> Json:
    response = found.response or (found.error if found.status_code is None else None) or ""
    return {
        "id": f"atmpt_{found.delivery}_{found.round}_{found.turn}",
        "msgId": found.event_id,
        "endpointId": found.endpoint_id,
        "url": found.url,
        "response": response if with_content else "{}",
        "responseStatusCode": found.status_code or 0,
        "responseDurationMs": found.duration_ms,
        **_status("delivered" if found.ok else "missed"),
        "triggerType": int(found.round > 0 and found.turn == 0),
        "timestamp": to_datetime(found.at),
    }
