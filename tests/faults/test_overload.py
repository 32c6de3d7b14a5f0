"""Limits and overload, against a real process under a cap on its memory."""

import asyncio
import json
import re
import resource
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from arauto.api import connection
from arauto.settings import MIB
from tests.support.waiting import until

ROOM = 400 * MIB


def status_of(pid, name):
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


@pytest.fixture
async def capped(start_process):
    arauto = await start_process()
    await arauto.tenant()
    pid = arauto.process.pid
    cap = status_of(pid, "VmData") + ROOM
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))
    yield arauto
    await arauto.publish()
    assert "Error" not in arauto.log and "ERROR" not in arauto.log


@asynccontextmanager
async def connect(arauto):
    reader, writer = await asyncio.open_connection("127.0.0.1", arauto.http.base_url.port)
    try:
        async with asyncio.timeout(90):
            yield reader, writer
    finally:
        writer.transport.abort()


def head(line, key, *more):
    return "\r\n".join(
        [f"{line} HTTP/1.1", "Host: x", f"Authorization: Bearer {key}", *more, "", ""]
    ).encode()


async def ask(arauto, line, body=b"", *, key=None, length=None):
    """The status and the whole answer, which may come before the body has been sent."""
    async with connect(arauto) as (reader, writer):
        writer.write(head(line, key or arauto.key, f"Content-Length: {length or len(body)}"))
        writer.write(body)
        text = await reader.readuntil(b"\r\n\r\n")
        text += await reader.readexactly(int(re.search(rb"content-length: (\d+)", text)[1]))
        status = int(text.split()[1])
        assert b"\r\ndate: " in text and (b"\r\nretry-after: " in text) == (status in (429, 503))
        return status, text.decode()


def event(data):
    return b'{"tenant":"acme","type":"a","data":%b}' % data


async def test_past_each_limit_the_refusal_names_it(capped):
    one, batch = "POST /v1/tenants/acme/events", "POST /v1/events"
    for line, body, status, limit in [
        (one, event(b'{"a":"%b"}' % (b"x" * MIB)), 413, MIB),
        (one, event(b'{"a":[%b[]]}' % (b"[]," * 5 * MIB)), 413, MIB),
        (one, event(b'{"a":[%b"\\u00e7"]}' % (b"[]," * 5 * MIB)), 413, MIB),
        (one, event(b'{"a":' * 65 + b"1" + b"}" * 65), 422, 64),
        (one, event(b'{"a":' + b"[" * 400_000 + b"]" * 400_000 + b"}"), 422, "levels deep"),
        (batch, b'{"events":[%b]}' % b",".join([event(b"{}")] * 1001), 413, 1000),
        (batch, b'{"events":[%b1]}' % (b"1," * 8_000_000), 413, 1000),
        ("POST /v1/tenants/acme/endpoints", b'{"url":"https://127.0.0.1:1/%b"}' % (b"a" * 2048), 422, 2048),
    ]:
        got, text = await ask(capped, line, body)
        assert (got, str(limit) in text.partition("detail")[2].replace(",", "")) == (status, True), text

    for line, limit in [
        (batch, 16 * MIB),
        ("POST /v1/imports", 16 * MIB),
        ("POST /api/v1/app/acme/msg", 16 * MIB),
        ("POST /api/v1/app", MIB),
        ("PUT /v1/tenants/acme", MIB),
        ("POST /portal/new-endpoint", MIB),
    ]:
        got, text = await ask(capped, line, length=limit + 1)
        assert (got, str(limit) in text) == (413, True), text

    for n in range(100):
        await capped.endpoint(f"https://127.0.0.1:1/{n}", "full", state="paused")
    assert (
        "100"
        in (await capped.call("POST", "full/endpoints", {"url": "https://127.0.0.1:1/"}, expect=422))[
            "detail"
        ]
    )


async def test_no_body_is_awaited_from_a_caller_who_may_not_send_it(arauto):
    await arauto.tenant()
    reader = (await arauto.call("POST", "/v1/keys", {"role": "read"}))["key"]
    for line in ("POST /v1/events", "POST /v1/imports", "POST /api/v1/app/acme/msg"):
        status, text = await ask(arauto, line, key="wrong", length=9 * MIB)
        assert (status, "www-authenticate: Bearer" in text) == (401, True)
        assert (await ask(arauto, line, key=reader, length=9 * MIB))[0] == 403
    assert (await ask(arauto, "POST /api/v1/app", key="wrong", length=1000))[0] == 401


async def test_many_large_publishes_at_once(capped):
    body = b'{"events":[%b]}' % b",".join([event(b'{"a":"%b"}' % (b"x" * 1_000_000))] * 12)
    answers = await asyncio.gather(*(ask(capped, "POST /v1/events", body) for _ in range(50)))
    assert {status for status, _ in answers} == {202, 503}


async def test_strangers_bodies_do_not_crowd_out_a_key(arauto):
    await arauto.tenant()
    form = b"x" * (MIB - 1)
    stalled = [asyncio.create_task(ask(arauto, "POST /portal/", form, length=MIB)) for _ in range(20)]
    assert (await next(asyncio.as_completed(stalled)))[0] == 503
    await arauto.tenant(name="x" * 200)
    await arauto.publish(data={"a": "x" * 900_000})
    for task in stalled:
        task.cancel()
    await asyncio.gather(*stalled, return_exceptions=True)


async def test_clients_that_never_read_are_dropped(start_server, monkeypatch):
    monkeypatch.setattr(connection, "UNSENT_BYTES", 4 * MIB)
    arauto = await start_server(request_timeout="1500ms")
    await arauto.tenant()
    for _ in range(8):
        await arauto.publish(data={"a": "x" * 1_000_000})
    unsent, held = connection.Connection._unsent, []

    async def never_read():
        async with connect(arauto) as (reader, writer):
            writer.write(head("GET /v1/tenants/acme/events", arauto.key) * 3)
            await reader.readuntil(b"\r\n\r\n")
            held.append(sum(unsent.values()))
            await until(lambda: len(held) == 8 and not unsent)
            received = 0
            with suppress(ConnectionResetError):
                received = len(await reader.read())
            assert received < 3 * 8_000_000

    await asyncio.gather(*(never_read() for _ in range(8)))
    assert 0 < max(held) < 4 * MIB + 9_000_000


async def test_endless_pipelines_headers_and_trailers_are_cut_off(capped):
    async with connect(capped) as (reader, writer):
        writer.write(head("GET /healthz", "") * 1000)
        text = await reader.read()
        assert text.count(b"HTTP/1.1 200") == connection.MOST_PIPELINED + 1
        assert b"connection: close" in text.rpartition(b"HTTP/1.1")[2]
    chunked = head("POST /v1/events", capped.key, "Transfer-Encoding: chunked") + b"1\r\n{\r\n0\r\n"
    publish = head("POST /v1/tenants/acme/events", capped.key, "Content-Length: 2", *["a: b"] * 200)
    for start, more in [(publish, b""), (chunked, b"a: b\r\n" * 200), (chunked + b"a: ", b"b" * 40_000)]:
        async with connect(capped) as (reader, writer):
            writer.write(start)
            # A later connection is read later, so that `more` cannot arrive in one piece with `start`.
            await ask(capped, "GET /healthz")
            writer.write(more)
            text = await reader.read()
            assert json.loads(text.partition(b"\r\n\r\n")[2])["status"] == 431


async def test_a_bad_request_behind_a_publish_does_not_take_its_answer(arauto):
    await arauto.tenant()
    body = event(b"{}")
    publish = head("POST /v1/tenants/acme/events", arauto.key, f"Content-Length: {len(body)}") + body
    for request, status in [(publish + b"\x00\r\n", b"202"), (publish.replace(b"Host: x\r\n", b""), b"400")]:
        async with connect(arauto) as (reader, writer):
            writer.write(request)
            assert re.findall(rb"HTTP/1.1 (\d+)", await reader.read()) == [status]
