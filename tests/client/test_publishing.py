import asyncio
import socket
from collections import deque
from contextlib import asynccontextmanager

import httpx
import pytest

from arauto.client import AsyncClient, NoAnswer, SomeRefused
from arauto.errors import Busy, Unavailable
from arauto.views import Published
from tests.support.resets import resetting

PROBLEM = b'{"detail":"Not now."}'


@asynccontextmanager
async def unreliable(arauto, *script):
    """A proxy that takes one step a request: "lose" the server's answer, give a canned one, or else pass it on."""
    steps = deque(script)

    async def serve(reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
        headers = httpx.Headers([tuple(line.split(": ", 1)) for line in lines])
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        step = steps.popleft() if steps else "pass"
        if step in ("pass", "lose"):
            answer = await arauto.http.request(*first.split()[:2], content=body)
            step = step == "pass" and (answer.status_code, "", answer.content)
        if step:
            head = f"HTTP/1.1 {step[0]} -\r\n{step[1]}Connection: close\r\nContent-Length: {len(step[2])}\r\n\r\n"
            writer.write(head.encode() + step[2])
        writer.close()
        await writer.wait_closed()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def event(n, **fields):
    return {"tenant": "acme", "type": "a", "data": {"n": n}, **fields}


async def numbers(arauto):
    return [each["data"]["n"] for each in (await arauto.call("GET", "acme/events", limit=1000))["data"]]


async def test_retries_make_nothing_twice(arauto, receiver, connect):
    await arauto.tenant()
    async with unreliable(arauto, "lose", (502, "", b"<html>"), (503, "", PROBLEM), "pass", "lose") as url:
        client = connect(url, arauto.key)
        assert (await client.publish("acme", "a", {"n": 1})).duplicate
        assert len(await client.publish_many([event(2), event(2)])) == 2
        await client.publish("acme", "a", {"n": 1})
    assert await numbers(arauto) == [1, 2, 2, 1]

    async with unreliable(arauto, (429, "", PROBLEM), "lose") as url:
        with pytest.raises(NoAnswer):
            await connect(url, arauto.key).create_endpoint("acme", receiver.url())
    assert len((await arauto.call("GET", "acme/endpoints"))["data"]) == 1


async def test_retries_end(arauto, connect):
    async with unreliable(arauto, *[(503, "", PROBLEM)] * 3, (429, "Retry-After: 600\r\n", PROBLEM)) as url:
        client = connect(url, arauto.key, retries=2)
        with pytest.raises(Unavailable, match="Not now"):
            await client.get_tenant("acme")
        with pytest.raises(Busy) as busy:
            await client.get_tenant("acme")
        assert (busy.value.retry_after, len(client.sent)) == (600, 4)
    async with unreliable(arauto, (200, "", b"<html>"), (301, "Location: /new\r\n", b"")) as url:
        client = connect(url, arauto.key)
        for cause in ("is not Arauto's", "answered 301 to /new"):
            with pytest.raises(NoAnswer, match=cause):
                await client.publish("acme", "a", {})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = connect(f"http://127.0.0.1:{closed.getsockname()[1]}", arauto.key, retries=1)
        with pytest.raises(NoAnswer, match=r"No answer from http://127\.0\.0\.1"):
            await client.create_key("read")
        assert len(client.sent) == 2


@pytest.mark.parametrize("connect", [AsyncClient], indirect=True)
async def test_a_connection_that_is_reset_as_it_opens_counts_as_never_made(connect):
    with resetting() as url:
        client = connect(url, "a key", retries=1)
        with pytest.raises(NoAnswer, match="was reset"):
            await client.create_key("read")
    assert len(client.sent) == 2


async def test_batches_are_split_to_the_servers_limits(start_server, connect):
    arauto = await start_server(max_batch_events=7, max_batch_bytes=4096)
    await arauto.tenant()
    client = connect(arauto.url, arauto.key)
    events = [event(n, metadata={"pad": "x" * (900 if n > 30 else 1)}) for n in range(45)]
    bad = {3: event(float("nan")), 9: event(9, tenant="nobody"), 20: event("x" * 5000), 21: event(0, dat=1)}
    with pytest.raises(SomeRefused, match=r"4 of 45 events were refused.*at index 3") as refused:
        await client.publish_many(bad.get(n, each) for n, each in enumerate(events))
    statuses = {
        n: r.error.status for n, r in enumerate(refused.value.results) if not isinstance(r, Published)
    }
    assert statuses == {3: 422, 9: 404, 20: 413, 21: 422}
    assert await numbers(arauto) == [n for n in range(45) if n not in bad]
    assert await client.publish_many([]) == []

    # One large event does not leave the rest going one by one.
    before = len(client.sent)
    results = await client.publish_each([event(0), event("x" * 5000), *(event(n) for n in range(100))])
    assert sum(isinstance(result, Published) for result in results) == 101
    assert len(client.sent) - before < 50


async def test_a_stream_is_read_one_batch_at_a_time(arauto):
    await arauto.tenant()
    source = iter([event(n) for n in range(2500)])
    async with AsyncClient(arauto.url, arauto.key) as client:
        results = client.publish_each(source)
        await anext(results)
        await results.aclose()
    assert len(list(source)) == 1500
