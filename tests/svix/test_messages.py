import asyncio
import json
from codecs import BOM_UTF8

import pytest

from arauto.api.front import Front
from arauto.store import aliases, tenants
from tests.support.marks import both_databases
from tests.svix.operations import call, message, request, shop

MSG = "/app/shop/msg"


@both_databases
async def test_a_payload_keeps_its_order_and_digits(arauto, receiver):
    await shop(arauto, receiver)
    payload = '{"z":1.10,"a":7615917337495251231,"t":"ação a/b \\u0000"}'.encode()
    typed = b'{\r\n "eventType": "a.b",\r\n "payload": %b\r\n}' % payload.replace(b",", b",\r\n  ")
    created = await request(arauto, "POST", f"{MSG}/", typed)
    id = created.json()["id"]
    await arauto.drain()
    assert await call(arauto, "POST", f"{MSG}/{id}/endpoint/erp/resend", expect=202) == {}
    await arauto.drain()
    assert [each.body for each in receiver.at()] == [payload, payload]
    assert payload in created.content
    for path in (f"{MSG}/{id}", MSG, "/app/shop/endpoint/erp/msg"):
        assert payload in (await request(arauto, "GET", path)).content
        assert b'"payload":{}' in (await request(arauto, "GET", path, with_content="false")).content
    assert (await call(arauto, "POST", MSG, message(), with_content="false"))["payload"] == {}


async def test_a_request_is_read_as_people_write_it(arauto):
    await call(arauto, "POST", "/app", BOM_UTF8 + b'{"name":"Shop","uid":"shop"}\r\n', expect=201)
    body = BOM_UTF8 + b'{"eventType":"a.b","payload":{"n":1}}'
    for query, payload in [
        ("", {"n": 1}),
        ("?with_content=true", {"n": 1}),
        ("?not_with_content=false", {"n": 1}),
        ("?note=with_content=false", {"n": 1}),
        ("?a=1&with_content=False", {}),
        ("?with%5Fcontent=0", {}),
    ]:
        assert (await call(arauto, "POST", MSG + query, body))["payload"] == payload, query


async def test_what_cannot_be_sent_as_asked_is_refused(arauto, receiver):
    await shop(arauto, receiver)
    for body, field in [
        ({"eventType": "a.b"}, "payload"),
        ({"payload": {}}, "eventType"),
        (message(payload=[1]), "payload"),
        (message(eventType="a b"), "eventType"),
        (message(eventId="a:b"), "eventId"),
        (message(eventId="a\n"), "eventId"),
        (message(channels="br"), "channels"),
        (message(deliverAt="2030-01-01T00:00:00Z"), "deliverAt"),
        (message(payloadRetentionPeriod=0), "payloadRetentionPeriod"),
        (message(transformationsParams={"rawPayload": "<xml/>"}), "payload"),
        (b'{"eventType":"a.b","payload":{"a":"\xff"}}', "payload"),
        (b'{"eventType":"a.b","payload":{"a":NaN}}', None),
        (b"", None),
    ]:
        (fault,) = (await call(arauto, "POST", MSG, body, expect=422))["detail"]
        assert fault["loc"] == (["body", field] if field else ["body"]), fault
    large = message(payload={"text": "x" * 2**20})
    assert (await call(arauto, "POST", MSG, large, expect=413))["code"] == "payload_too_large"
    assert (await call(arauto, "POST", "/app/other/msg", message(), expect=404))["code"] == "not_found"

    await call(arauto, "POST", MSG, message(payload={}, transformationsParams={"rawPayload": '{"raw":1}'}))
    await arauto.drain()
    await call(arauto, "POST", MSG, {"eventType": "a.b", "data": {"old": 1}, "tags": ["ignored"]})
    await arauto.drain()
    assert [each.json for each in receiver.at()] == [{"raw": 1}, {"old": 1}]


@both_databases
async def test_an_event_id_is_used_once_in_an_application(arauto, receiver):
    await shop(arauto, receiver)
    body = message(eventId="inv-1")
    first = await call(arauto, "POST", MSG, body, key="k")
    await arauto.advance("1s")
    assert await call(arauto, "POST", MSG, body, key="k") == first
    for again, key in [(body, None), (body, "other"), (message(2, eventId="inv-1"), "k")]:
        assert "eventId" in (await call(arauto, "POST", MSG, again, key=key, expect=409))["detail"]
    racing = [request(arauto, "POST", MSG, message(eventId="inv-2"), key=f"k{n}") for n in range(5)]
    assert sorted(each.status_code for each in await asyncio.gather(*racing)) == [202, 409, 409, 409, 409]
    await call(arauto, "POST", "/app/new/msg", body | {"application": {"name": "New", "uid": "new"}})
    await arauto.drain()
    assert len(receiver.at()) == 2


@both_databases
async def test_a_uid_that_moves_takes_the_next_message_with_it_on_every_node(start_server, receiver):
    one, other = await start_server(), await start_server()
    old = await shop(one, receiver)
    await call(other, "POST", MSG, message(1))
    await call(one, "PATCH", "/app/shop", {"uid": "closed"})
    await call(other, "POST", MSG, message(2), expect=404)

    brings = message(3, application={"name": "New", "uid": "shop"})
    await asyncio.gather(*(call(node, "POST", MSG, brings) for node in (one, other) * 3))
    assert [app["uid"] for app in (await call(one, "GET", "/app"))["data"]] == ["closed", "shop"]
    assert [m["payload"] for m in (await call(one, "GET", f"/app/{old['id']}/msg"))["data"]] == [{"n": 1}]
    assert [m["payload"] for m in (await call(one, "GET", MSG))["data"]] == [{"n": 3}] * 6
    await call(one, "POST", "/app/third/msg", brings, expect=422)

    await call(one, "PATCH", "/app/closed", {"uid": "shop", "name": "Renamed"}, expect=409)
    assert (await call(other, "GET", "/app/closed"))["name"] == "Shop"
    racing = [
        request(n, "PATCH", f"/app/{uid}", {"uid": "won"}) for n, uid in ((one, "shop"), (other, "closed"))
    ]
    assert sorted(each.status_code for each in await asyncio.gather(*racing)) == [200, 409]


@both_databases
async def test_a_node_that_remembers_where_a_uid_was_sends_nothing_there(start_server):
    one, other = await start_server(), await start_server()
    old = await call(one, "POST", "/app", {"name": "Shop", "uid": "shop"})
    await call(other, "POST", MSG, message(1), key="k")
    async with other.node.worker._polling:
        await call(one, "PATCH", "/app/shop", {"uid": "closed"})
        await call(one, "POST", "/app", {"name": "New", "uid": "shop"})
        assert other.node.directory.by_alias == {("production", "shop"): old["id"]}
        await call(other, "POST", MSG, message(2), key="k")
    for app, payload in ((old["id"], {"n": 1}), ("shop", {"n": 2})):
        assert [m["payload"] for m in (await call(one, "GET", f"/app/{app}/msg"))["data"]] == [payload]


async def test_a_message_that_is_published_twice_counts_once_toward_the_rate_limit(start_server):
    arauto = await start_server(publish_rate_limit=1)
    await call(arauto, "POST", MSG, message(application={"name": "Shop", "uid": "shop"}), expect=202)
    await call(arauto, "POST", MSG, message(), expect=429)


async def test_a_small_message_to_a_known_uid_needs_no_look_up_and_no_asgi(arauto, monkeypatch):
    await call(arauto, "POST", "/app", {"name": "Shop", "uid": "shop"})
    with monkeypatch.context() as patched:
        patched.delattr(Front, "_serve")
        patched.delattr(aliases, "tenants_called")
        patched.delattr(tenants, "named")
        await call(arauto, "POST", MSG, message())
    assert len((await call(arauto, "GET", MSG))["data"]) == 1


@both_databases
@pytest.mark.parametrize(
    ("path", "fields", "status"),
    [
        (MSG, {}, 202),
        (f"{MSG}/", {}, 202),
        ("/app/sh%6Fp/msg", {}, 202),
        ("/app/sh%00p/msg", {}, 422),
        ("/app/nowhere/msg", {}, 404),
        (MSG, {"eventType": "a b"}, 422),
    ],
)
async def test_a_small_message_is_answered_as_a_large_one(arauto, receiver, path, fields, status):
    await shop(arauto, receiver)
    body = json.dumps(message(**fields)).encode()
    small, large = [await call(arauto, "POST", path, body + b" " * n, expect=status) for n in (0, 40_000)]
    assert small | {"id": "", "timestamp": ""} == large | {"id": "", "timestamp": ""}


@both_databases
async def test_a_payload_is_erased_when_its_publisher_said(arauto, receiver):
    await shop(arauto, receiver)
    for retention in (
        {"payloadRetentionHours": 1},
        {"payloadRetentionPeriod": 5},
        {"payloadRetentionPeriod": 90},
    ):
        await call(arauto, "POST", MSG, message(**retention))
    await arauto.drain()
    for span, expired in (("59m", 0), ("1m", 1), ("5d", 2)):
        await arauto.advance(span)
        await arauto.do_chores()
        payloads = [each["payload"] for each in (await call(arauto, "GET", MSG))["data"]]
        assert payloads == [{"n": 1}] * (3 - expired) + [{"expired": True}] * expired


async def test_channels_choose_endpoints_and_a_disabled_one_must_recover(arauto, receiver):
    await shop(arauto, receiver, channels=["br"], disabled=True)
    for n, channels in enumerate((None, ["pt"], ["pt", "br"])):
        await call(arauto, "POST", MSG, message(n, channels=channels))
    await arauto.drain()
    (missed,) = (await call(arauto, "GET", "/app/shop/endpoint/erp/msg"))["data"]
    await call(arauto, "PATCH", "/app/shop/endpoint/erp", {"disabled": False})
    await arauto.drain()
    assert (missed["statusText"], receiver.requests) == ("fail", [])
    receiver.answer(410)
    await call(arauto, "POST", "/app/shop/endpoint/erp/recover", {"since": "2020-01-01T00:00:00Z"})
    await receiver.wait(1)
    await arauto.drain()
    assert [each.json for each in receiver.at()] == [{"n": 2}]
    assert not (await call(arauto, "GET", "/app/shop/endpoint/erp"))["disabled"]
