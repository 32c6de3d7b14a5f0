"""Refusals as RFC 9457 problem documents."""

from http import HTTPStatus

import msgspec
from starlette.responses import Response

from arauto.errors import Busy, Refusal, Unauthorized
from arauto.views import Problem

MEDIA_TYPE = "application/problem+json"


def problem_of(refusal: Refusal) -> Problem:
    return problem(refusal.status, str(refusal), refusal.code, refusal.field)


def problem(status: int, detail: str, code: str, field: str | None = None) -> Problem:
    return Problem("about:blank", HTTPStatus(status).phrase, status, detail, code, field)


def response_of(refusal: Refusal) -> Response:
    headers = {}
    if isinstance(refusal, Busy):
        headers["Retry-After"] = str(refusal.retry_after)
    if isinstance(refusal, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    return respond(problem_of(refusal), headers)


def respond(problem: Problem, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(problem), problem.status, headers, MEDIA_TYPE)
