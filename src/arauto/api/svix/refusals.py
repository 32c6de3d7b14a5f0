"""Refusals in Svix's two shapes: a list of faulty fields with a 422, and a code with any other status."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from arauto.api.routing import allowed_methods, answer
from arauto.api.svix import MESSAGES
from arauto.errors import Busy, NotFound, Refusal

_CODES = {
    401: "authentication_failed",
    403: "insufficient access",
    404: "not_found",
    413: "payload_too_large",
    500: "server_error",
}
_FIELDS = {
    "alias": "uid",
    "data": "payload",
    "event_types": "eventTypes",
    "lifetime": "expiry",
    "overlap": "gracePeriodSeconds",
    "rate_limit": "throttleRate",
    "type": "eventType",
}


@contextmanager
def renaming(field: str, name: str) -> Iterator[None]:
    """For a field that has another name in one operation only."""
    try:
        yield
    except Refusal as refusal:
        if refusal.field == field:
            refusal.field = name
        raise


def no_application() -> NotFound:
    return NotFound("There is no application with this id or uid.")


def response_of(refusal: Refusal) -> Response:
    if refusal.field == "cursor":
        return _invalid(
            [(("query", "iterator"), "This is not an iterator that this list gave.", "value_error")]
        )
    if refusal.status in (400, 422):
        steps = [_FIELDS.get(step, step) for step in refusal.field.split(".")] if refusal.field else []
        return _invalid([(("body", *steps), str(refusal), "value_error")])
    if isinstance(refusal, NotFound) and refusal.field == "tenant":
        refusal = no_application()
    response = _coded(refusal.status, refusal.code, str(refusal))
    if isinstance(refusal, Busy):
        response.headers["Retry-After"] = str(refusal.retry_after)
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return response_of(error)
    if isinstance(error, RequestValidationError):
        return _invalid((each["loc"], each["msg"], each["type"]) for each in error.errors()[:20])
    if isinstance(error, HTTPException):
        detail = f"{error.detail}: {request.method} {request.scope['path'][:256]}"
        response = _coded(error.status_code, "generic_error", detail)
        if error.status_code == 405:
            at_the_gate = ["POST"] if MESSAGES.fullmatch(request.scope["path"]) else []
            response.headers["Allow"] = allowed_methods(request, error, *at_the_gate)
        return response
    return _coded(500, "", "The server failed; its log has the cause.")


def _coded(status: int, code: str, detail: str) -> Response:
    return answer({"code": _CODES.get(status, code), "detail": detail}, status)


def _invalid(faults: Iterable[tuple[Iterable[object], str, str]]) -> Response:
    detail = [
        {"loc": [str(step)[:256] for step in loc], "msg": msg, "type": type} for loc, msg, type in faults
    ]
    return answer({"detail": detail}, 422)
