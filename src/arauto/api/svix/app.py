"""Puts the routes together."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from arauto.api.svix import PREFIX, access, applications, attempts, endpoints, event_types, health, messages
from arauto.api.svix.refusals import answer_error
from arauto.errors import Refusal
from arauto.service.node import Node
from arauto.service.tenant_aliases import Finder
from arauto.version import VERSION


def build_app(node: Node, finder: Finder) -> FastAPI:
    app = FastAPI(
        title="Arauto's Svix-compatible API",
        version=VERSION,
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(
            (Refusal, RequestValidationError, HTTPException, Exception), answer_error
        ),
    )
    app.state.node, app.state.finder = node, finder
    for module in (applications, endpoints, messages, attempts, event_types, access, health):
        app.include_router(module.routes, prefix=PREFIX)
    return app
