"""A server that resets each connection as it opens, as one does that is being killed."""

import asyncio
import socket
import struct
from contextlib import contextmanager
from unittest.mock import patch

from tests.support.waiting import until


@contextmanager
def resetting():
    """Its URL. The loop hands a connection over only once it has seen the reset, which is otherwise a race."""
    loop = asyncio.get_running_loop()
    connect = loop.create_connection

    async def connect_and_lose(*args, **named):
        transport, protocol = await connect(*args, **named)
        with (await loop.sock_accept(listener))[0] as accepted:
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        await until(lambda: protocol.exception)
        return transport, protocol

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with patch.object(loop, "create_connection", connect_and_lose):
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
