"""Puts the routes together."""

import pkgutil
from functools import cache
from importlib import import_module

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from arauto import portal
from arauto.api import problems, routes, svix
from arauto.api.document import document
from arauto.api.routing import allowed_methods
from arauto.errors import Refusal
from arauto.service.forms import refusal_of
from arauto.service.node import Node
from arauto.version import VERSION


def build_app(node: Node) -> FastAPI:
    app = FastAPI(
        title="Arauto",
        summary="Sends a product's webhooks.",
        version=VERSION,
        docs_url=None,
        redoc_url=None,
        exception_handlers={
            Refusal: _answer,
            RequestValidationError: _answer,
            HTTPException: _answer,
            Exception: _answer,
        },
    )
    app.state.node = node
    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        app.include_router(import_module(module.name).routes)
    app.add_middleware(svix.Adapter, node=node)
    portal.mount(app)
    app.openapi = cache(lambda: document(app))  # type: ignore[method-assign]
    return app


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = refusal_of(first | {"loc": first["loc"][1:]})
    if isinstance(error, Refusal):
        return problems.response_of(error)
    if isinstance(error, HTTPException):
        detail = f"{error.detail}: {request.method} {request.scope['path'][:256]}"
        code = "not_found" if error.status_code == 404 else "bad_request"
        headers = dict(error.headers or {})
        if error.status_code == 405:
            headers["Allow"] = allowed_methods(request, error)
        return problems.respond(problems.problem(error.status_code, detail, code), headers)
    return problems.respond(problems.problem(500, "The server failed; its log has the cause.", "internal"))
