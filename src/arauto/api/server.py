"""Serves a node over HTTP."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from arauto.api.app import build_app
from arauto.api.connection import Connection
from arauto.api.front import Front
from arauto.api.gathering import Gathering
from arauto.api.worker_front import WorkerFront
from arauto.clock import Clock
from arauto.errors import SetupError
from arauto.service.node import Node
from arauto.service.running import run_node
from arauto.settings import Settings
from arauto.telemetry.board import Board

_BACKLOG = 4096
# Longer than load balancers and HTTP clients keep an idle connection, so it is they who close it.
_KEEP_ALIVE_SECONDS = 125


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.leaving: asyncio.Future[None] = asyncio.Future()

    async def main_loop(self) -> None:
        """Wakes only to renew the Date header. uvicorn's own loop would be a quarter of an idle process's CPU."""
        while not self.leaving.done():
            await self.on_tick(0)
            await asyncio.wait([self.leaving], timeout=1)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Whoever entered `serving` decides when it ends."""
        yield


def bind(settings: Settings) -> tuple[socket.socket, Settings]:
    """The listening socket, and the settings with its real port in place of a 0."""
    host, port = settings.address
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise SetupError(f"ARAUTO_LISTEN: cannot listen on {settings.listen}: {error.strerror}.") from None
    listen = f"{settings.listen.rpartition(':')[0]}:{listener.getsockname()[1]}"
    return listener, settings.model_copy(update={"listen": listen})


@asynccontextmanager
async def serving(
    settings: Settings, listener: socket.socket, clock: Clock | None = None, board: Board | None = None
) -> AsyncIterator[Node]:
    """Leaving answers the requests that have arrived, then finishes the attempts in flight."""
    front = WorkerFront if settings.role == "worker" else Front
    with listener:
        async with (
            run_node(settings, clock, board) as node,
            serve_http(front(node, build_app(node)), listener),
        ):
            yield node


@asynccontextmanager
async def serve_http(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    protocol: Any = partial(Connection, Gathering(app)) if isinstance(app, Front) else "httptools"
    config = uvicorn.Config(
        app,
        http=protocol,
        ws="none",
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=15,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.leaving.set_result(None)
        # uvicorn asks each connection once, and misses one that it has accepted but not yet set up.
        while not (await asyncio.wait([task], timeout=0.2))[0]:
            for connection in list(server.server_state.connections):
                connection.shutdown()
        await task
