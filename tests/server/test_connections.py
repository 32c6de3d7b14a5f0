import asyncio
import json
import re
from contextlib import asynccontextmanager

import pytest

from arauto.api import connection

BODY = b'{"type":"a","data":{}}'
SIZE = len(BODY)


@asynccontextmanager
async def connect(arauto):
    reader, writer = await asyncio.open_connection(*arauto.settings.address)
    try:
        async with asyncio.timeout(30):
            yield reader, writer
    finally:
        writer.transport.abort()


def head(arauto, *more, line="POST /v1/tenants/acme/events HTTP/1.1", length=SIZE):
    lines = [line, "Host: x", f"Authorization: Bearer {arauto.key}", *more]
    return "\r\n".join([*lines, *([f"Content-Length: {length}"] if length else []), "", ""]).encode()


async def answer(reader):
    text = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)", text)
    return int(text.split()[1]), json.loads(await reader.readexactly(int(length[1]))) if length else None


async def test_a_publish_is_understood_however_it_is_framed(arauto):
    await arauto.tenant()
    upgrade = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA")
    async with connect(arauto) as (reader, writer):
        for request in (
            head(arauto) + BODY,
            head(arauto, *upgrade) + BODY,
            head(arauto, "Transfer-Encoding: chunked", length=0)
            + b"%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY),
            head(arauto, line="POST /v1/tenants/%61cme/events?x=1 HTTP/1.1") + BODY,
            head(arauto, line="POST /v1/tenants/%61cme/events HTTP/1.1") + BODY,
        ):
            for size in (len(request), 7):
                for start in range(0, len(request), size):
                    writer.write(request[start : start + size])
                    await asyncio.sleep(0)
                assert (await answer(reader))[0] == 202, request
        writer.write(head(arauto, "Expect: 100-continue"))
        assert (await answer(reader))[0] == 100
        writer.write(BODY)
        assert (await answer(reader))[0] == 202
        writer.write(head(arauto, "Connection: close") + BODY)
        assert (await answer(reader))[0] == 202
        assert await reader.read() == b""


async def test_pipelined_requests_are_answered_in_order(arauto):
    await arauto.tenant()
    publish, feed = head(arauto) + BODY, head(arauto, line="GET /v1/tenants/acme/events HTTP/1.1", length=0)
    async with connect(arauto) as (reader, writer):
        for count in (2, 5):
            writer.write(publish + publish + feed + publish)
            answers = [await answer(reader) for _ in range(4)]
            assert [status for status, _ in answers] == [202, 202, 200, 202]
            assert len(answers[2][1]["data"]) == count


@pytest.mark.parametrize("part", ["head", "small body", "large body"])
async def test_a_request_that_trickles_in_is_refused(start_server, part):
    arauto = await start_server(request_timeout="300ms")
    start = {
        "head": b"POST /v1/events HTTP/1.1\r\nX: ",
        "small body": head(arauto, length=9000),
        "large body": head(arauto, length=900_000),
    }
    async with connect(arauto) as (reader, writer):
        writer.write(start[part])
        refusal = asyncio.ensure_future(answer(reader))
        while not (await asyncio.wait([refusal], timeout=0.07))[0]:
            writer.write(b"x")
        status, problem = refusal.result()
        assert (status, problem["detail"]) == (408, "The request took over 0.3 s to arrive.")


async def test_a_head_that_never_ends_or_is_not_http_is_refused(arauto):
    async with connect(arauto) as (reader, writer):
        writer.write(b"GET / HTTP/1.1\r\nX: ")
        refusal = asyncio.ensure_future(answer(reader))
        for _ in range(100):
            if not (await asyncio.wait([refusal], timeout=0.02))[0]:
                writer.write(b"x" * 9000)
        status, problem = await refusal
        assert (status, "32768" in problem["detail"]) == (431, True)
    for request, status in [
        (head(arauto, "X: " + "x" * 40_000, line="GET /healthz HTTP/1.1", length=0), 431),
        (b"\x16\x03\x01\r\n\r\n", 400),
    ]:
        async with connect(arauto) as (reader, writer):
            writer.write(request)
            assert (await answer(reader))[0] == status


async def test_connections_past_the_limit_are_told_to_come_back(arauto, monkeypatch):
    monkeypatch.setattr(connection, "MOST_CONNECTIONS", 1)
    await arauto.tenant()
    async with connect(arauto) as (reader, _):
        text = await reader.read()
        assert text.startswith(b"HTTP/1.1 503") and b"retry-after: 1" in text
    await arauto.publish()
