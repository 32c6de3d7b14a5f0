"""Svix's open-source API, as an adapter over Arauto's operations."""

import re
from functools import cached_property

from starlette.types import ASGIApp, Receive, Scope, Send

from arauto.service.node import Node
lazy from arauto.api.svix.gate import Gate

PREFIX = "/api/v1"
# The gate serves a POST to this path itself, so FastAPI does not know of it.
MESSAGES = re.compile(rf"{PREFIX}/app/([^/]+)/msg/?")


class Adapter:
    def __init__(self, app: ASGIApp, node: Node) -> None:
        self._others = app
        self._node = node

    @cached_property
    def _gate(self) -> ASGIApp:
        return Gate(self._node)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._gate if scope["path"].startswith(f"{PREFIX}/") else self._others)(scope, receive, send)
