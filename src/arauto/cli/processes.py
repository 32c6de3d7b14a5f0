"""Runs the server until it is told to stop."""

import asyncio
import gc
import logging
import pkgutil
import resource
import signal
import socket
import sys
from collections.abc import Callable
from importlib import import_module

import uvloop

from arauto import api, portal
from arauto.api.server import bind, serving
from arauto.cli.supervisor import Child, Supervisor
from arauto.clock import SECOND
from arauto.portal.branding import read_brand
from arauto.settings import Settings
from arauto.store.opening import is_postgres
from arauto.telemetry.board import Board
from arauto.telemetry.logs import configure_logs

log = logging.getLogger("arauto")

_DESCRIPTORS = 65_536


def run_processes(settings: Settings) -> None:
    configure_logs(settings)
    # The portal would refuse these only after a first start has made its admin key, which nobody would see.
    read_brand(settings)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE,
        (max(soft, min(_DESCRIPTORS, _DESCRIPTORS if hard == resource.RLIM_INFINITY else hard)), hard),
    )
    listener, settings = bind(settings)
    board = Board(settings.processes)

    def announce() -> None:
        log.info("Arauto is listening on http://%s", settings.listen)

    def run_child(child: Child) -> None:
        uvloop.run(_serve(settings, child.listener, board.seat(child.place), child.started, child.lifeline))

    if settings.processes == 1:
        uvloop.run(_serve(settings, listener, board, announce))
    else:
        _preload(settings)
        Supervisor(listener, run_child).run(settings.processes, announce)


def _preload(settings: Settings) -> None:
    """What is imported before the fork costs its time and its memory once."""
    for module in pkgutil.walk_packages(api.__path__, f"{api.__name__}."):
        import_module(module.name)
    import_module("arauto.store.postgres" if is_postgres(settings.database) else "arauto.store.sqlite")
    gc.freeze()


async def _serve(
    settings: Settings,
    listener: socket.socket,
    board: Board,
    started: Callable[[], None],
    lifeline: int | None = None,
) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    if lifeline is not None:
        loop.add_reader(lifeline, stop.set)
    async with serving(settings, listener, board=board) as node:
        if node.first_key:
            print(f"Your admin API key, shown only this once:\n\n    {node.first_key}\n", flush=True)
        # SQLite's writer thread waits this long for its turn after each statement.
        sys.setswitchinterval(0.0005)
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        started()
        if settings.role != "worker":
            portal.preload(node)
        await stop.wait()
        if lifeline is not None:
            loop.remove_reader(lifeline)
        log.info("Finishing what is in flight.")
        node.draining = True
        await asyncio.sleep((settings.drain_delay or 0) / SECOND)
