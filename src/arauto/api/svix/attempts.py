"""Attempts, and the standing of a message at an endpoint, which is a delivery."""

import re
from enum import IntEnum
from typing import Annotated

from fastapi import Depends, Query
from msgspec.structs import replace

from arauto.api.routing import Routes, TheCaller, TheNode
from arauto.api.svix import shapes
from arauto.api.svix.lists import HistoryPaging, Json, ThePaging, TheSieve
from arauto.api.svix.paths import A, E, EndpointId, M, TenantId
from arauto.errors import NotFound
from arauto.service import endpoint_aliases, walks
from arauto.store.walks import Sieve

_ATTEMPT_ID = re.compile(r"atmpt_([0-9]{1,18})_([0-9]{1,18})_([0-9]{1,18})")

routes = Routes(tags=["Message Attempt"])


class Status(IntEnum):
    SUCCESS, PENDING, FAIL, SENDING = range(4)


async def _attempt_sieve(
    sieve: TheSieve,
    status: Status | None = None,
    status_code_class: Annotated[int | None, Query(ge=0, le=500, multiple_of=100)] = None,
) -> Sieve:
    if status in (Status.PENDING, Status.SENDING):
        # An attempt is recorded once it has ended, so none can match.
        return Sieve(types=[])
    return replace(
        sieve,
        ok=None if status is None else status == Status.SUCCESS,
        status_codes=None if status_code_class is None else range(status_code_class, status_code_class + 100),
    )


AttemptSieve = Annotated[Sieve, Depends(_attempt_sieve)]


def _key(attempt_id: str) -> walks.AttemptKey:
    if not (numbers := _ATTEMPT_ID.fullmatch(attempt_id)):
        raise NotFound("The message has no such attempt.")
    return int(numbers[1]), int(numbers[2]), int(numbers[3])


@routes.on("GET", f"{A}/attempt/endpoint/{{endpoint_id}}")
async def list_attempts_by_endpoint(
    node: TheNode,
    caller: TheCaller,
    tenant: TenantId,
    id: EndpointId,
    paging: HistoryPaging,
    sieve: AttemptSieve,
    with_content: bool = True,
) -> Json:
    found = await walks.attempts(node, caller, tenant, id, None, sieve, paging.walk("descending"))
    return paging.page(found, lambda attempt: shapes.attempt(attempt, with_content))


@routes.on("GET", f"{A}/attempt/msg/{{msg_id}}")
async def list_attempts_by_message(
    node: TheNode,
    caller: TheCaller,
    tenant: TenantId,
    msg_id: str,
    paging: HistoryPaging,
    sieve: AttemptSieve,
    endpoint_id: str | None = None,
    with_content: bool = True,
) -> Json:
    id = await endpoint_aliases.id_of(node, caller, tenant, endpoint_id) if endpoint_id else None
    found = await walks.attempts(node, caller, tenant, id, msg_id, sieve, paging.walk("descending"))
    return paging.page(found, lambda attempt: shapes.attempt(attempt, with_content))


@routes.on("GET", f"{E}/msg")
async def list_attempted_messages(
    node: TheNode,
    caller: TheCaller,
    tenant: TenantId,
    id: EndpointId,
    paging: HistoryPaging,
    sieve: TheSieve,
    status: Status | None = None,
    with_content: bool = True,
) -> Json:
    sieve, walk = (
        replace(sieve, progress=None if status is None else shapes.PROGRESS[status]),
        paging.walk("descending"),
    )
    found = await walks.events_of_endpoint(node, caller, tenant, id, sieve, walk, with_data=with_content)
    return paging.page(found, lambda pair: shapes.stored_message(pair[0]) | shapes.standing(pair[1]))


@routes.on("GET", f"{M}/endpoint")
async def list_attempted_destinations(
    node: TheNode, caller: TheCaller, tenant: TenantId, msg_id: str, paging: ThePaging
) -> Json:
    deliveries = await walks.latest_deliveries(node, caller, tenant, msg_id)
    live = await endpoint_aliases.every(node, caller, tenant)
    found = paging.walk("ascending").through(
        (d for d in deliveries if d.endpoint in live), lambda d: d.endpoint
    )
    return paging.page(
        found, lambda delivery: shapes.endpoint(live[delivery.endpoint]) | shapes.standing(delivery)
    )


@routes.on("GET", f"{M}/attempt/{{attempt_id}}")
async def get_attempt(
    node: TheNode, caller: TheCaller, tenant: TenantId, msg_id: str, attempt_id: str
) -> Json:
    return shapes.attempt(await walks.attempt(node, caller, tenant, msg_id, _key(attempt_id)))


@routes.on("DELETE", f"{M}/attempt/{{attempt_id}}/content", 204)
async def expunge_attempt(
    node: TheNode, caller: TheCaller, tenant: TenantId, msg_id: str, attempt_id: str
) -> None:
    await walks.erase_response(node, caller, tenant, msg_id, _key(attempt_id), leaving="EXPUNGED")


@routes.on("POST", f"{M}/endpoint/{{endpoint_id}}/resend", 202)
async def resend(node: TheNode, caller: TheCaller, tenant: TenantId, msg_id: str, id: EndpointId) -> Json:
    await walks.resend(node, caller, tenant, msg_id, id)
    return {}
