"""What the route modules share."""

import re
from collections.abc import Awaitable, Callable
from functools import wraps
from inspect import signature
from typing import Annotated, Any, cast

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.exceptions import HTTPException
from starlette.routing import compile_path

from arauto.errors import Invalid
from arauto.service import paging
from arauto.service.access import Caller
from arauto.service.node import Node

T = "/v1/tenants/{tenant}"
_NOT_IN_THE_QUERY = {"node", "caller", "form", "request"}


async def _node(request: Request) -> Node:
    return cast(Node, request.app.state.node)


async def _caller(request: Request) -> Caller:
    """Set by `Front` for every path under /v1/."""
    return cast(Caller, request.scope["caller"])


TheNode = Annotated[Node, Depends(_node)]
TheCaller = Annotated[Caller, Depends(_caller)]
Limit = Annotated[int, Query(ge=1, le=paging.MOST)]


def answer(view: object, status: int = 200) -> Response:
    """Through msgspec, which writes an event's data as the bytes that were stored."""
    return Response(msgspec.json.encode(view), status, {"Cache-Control": "no-store"}, "application/json")


def allowed_methods(request: Request, refusal: HTTPException, *others: str) -> str:
    """RFC 9110, section 15.5.6, wants all of a path's methods in a 405. FastAPI names those of its first route."""
    methods = {*(refusal.headers or {})["Allow"].split(", "), *others}
    for path, operations in request.app.openapi()["paths"].items():
        if compile_path(path)[0].match(request.scope["path"]):
            methods.update(map(str.upper, operations))
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


def _refusing_all_but(known: set[str]) -> Callable[[Request], Awaitable[None]]:
    """A misspelt filter that was ignored would answer with everything, and a repeated one with only a part."""

    async def check(request: Request) -> None:
        if request.scope["path"].startswith("/v1/"):
            for name in request.query_params.keys() - known:
                raise Invalid(
                    "There is no query parameter {name!r}. This call takes: {known}.",
                    field=name[:256],
                    name=name[:256],
                    known=", ".join(sorted(known)) or "none",
                )
            for name in request.query_params:
                if len(set(request.query_params.getlist(name))) > 1:
                    raise Invalid("The query parameter {name} takes one value.", field=name, name=name)

    return check


class Routes(APIRouter):
    def on[Handler: Callable[..., Awaitable[Any]]](
        self, method: str, path: str, status: int = 200, **options: Any
    ) -> Callable[[Handler], Handler]:
        """The handler's name is the operation's id, and its return type the answer's schema."""

        def register(handler: Handler) -> Handler:
            @wraps(handler)
            async def encoded(**arguments: Any) -> Response:
                view = await handler(**arguments)
                if view is None:
                    return Response(status_code=status)
                return view if isinstance(view, Response) else answer(view, status)

            known = [name for name in signature(handler).parameters if not re.search(rf"{{{name}\b", path)]
            options["dependencies"] = [Depends(_refusing_all_but(set(known) - _NOT_IN_THE_QUERY))]
            self.add_api_route(
                path, encoded, methods=[method], status_code=status, operation_id=handler.__name__, **options
            )
            return handler

        return register
