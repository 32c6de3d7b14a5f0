"""A relay as a whole process."""

import asyncio
import logging
import signal

import uvloop

from arauto.client import AsyncClient
from arauto.relays.address import opener_of
from arauto.relays.publisher import Publisher
from arauto.relays.relay import Relay

# After a signal, the batch in hand has this long to finish. Cutting it short loses nothing.
_GRACE_S = 5


def run_relay(source: str, url: str | None, api_key: str | None, *, once: bool) -> Relay:
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("arauto").setLevel(logging.INFO)
    return uvloop.run(_run(source, url, api_key, once))


async def _run(source: str, url: str | None, api_key: str | None, once: bool) -> Relay:
    open_source, loop = opener_of(source), asyncio.get_running_loop()
    # A relay that stays up does its own waiting, and logs each failure.
    async with AsyncClient(url, api_key, retries=4 if once else 0) as client:
        relay = Relay(open_source, Publisher(client), once=once)
        running = asyncio.create_task(relay.run())

        def stop() -> None:
            relay.stop()
            loop.call_later(_GRACE_S, running.cancel)

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop)
        await asyncio.wait([running])
        if not running.cancelled():
            running.result()
    return relay
