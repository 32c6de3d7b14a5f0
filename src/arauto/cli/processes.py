"""Runs the server until it is told to stop."""

import asyncio
import gc
import logging
import resource
import signal
import socket
import sys

import uvloop

from arauto.api.server import bind, serving
from arauto.settings import Settings

log = logging.getLogger("arauto")

_DESCRIPTORS = 65_536


def run_processes(settings: Settings) -> None:
    logging.basicConfig(level=settings.log_level.upper(), format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE,
        (max(soft, min(_DESCRIPTORS, _DESCRIPTORS if hard == resource.RLIM_INFINITY else hard)), hard),
    )
    listener, settings = bind(settings)
    uvloop.run(_serve(settings, listener))


async def _serve(settings: Settings, listener: socket.socket) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(settings, listener) as node:
        if node.first_key:
            print(f"Your admin API key, shown only this once:\n\n    {node.first_key}\n", flush=True)
        # SQLite's writer thread waits this long for its turn after each statement.
        sys.setswitchinterval(0.0005)
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        log.info("Arauto is listening on http://%s", settings.listen)
        await stop.wait()
        log.info("Finishing what is in flight.")
