import asyncio
import socket

import pytest
from starlette.responses import Response

from arauto.api.server import serve_http
from arauto.ledger import tally


@pytest.mark.parametrize("turns", range(5))
async def test_a_connection_that_is_accepted_as_the_server_stops_does_not_hold_it_up(turns, caplog):
    def connect(left):
        if left:
            asyncio.get_running_loop().call_soon(connect, left - 1)
        else:
            client.connect_ex(address)

    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as client:
        address = listener.getsockname()
        async with serve_http(Response(), listener):
            reader, writer = await asyncio.open_connection(*address)
            writer.write(b"GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
            assert (await reader.read()).startswith(b"HTTP/1.1 200")
            writer.close()
            connect(turns)
    assert caplog.text == ""


async def test_the_hourly_counts_that_were_waiting_are_written_at_the_stop(
    start_server, receiver, monkeypatch
):
    monkeypatch.setattr(tally, "_FEW", 0)
    monkeypatch.setattr(tally, "_EVERY_SECONDS", 600)
    arauto = await start_server()

    async def counted(server):
        return await server.node.database.read(lambda tx: tx.value("SELECT sum(successes) FROM tallies"))

    await arauto.endpoint(receiver.url())
    for _ in range(2):
        await arauto.publish()
        await arauto.drain()
    assert await counted(arauto) == 1
    await arauto.stop()
    assert await counted(await start_server()) == 2
