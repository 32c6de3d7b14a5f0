import asyncio
import json

import pytest

from tests.support.api import iso
from tests.support.marks import both_databases, on_postgres

EVENTS = "/v1/tenants/acme/events"


def event_with(data):
    return b'{"type":"a","data":%b}' % data


async def feed(arauto, tenant="acme"):
    return (await arauto.call("GET", f"{tenant}/events", limit=1000))["data"]


@both_databases
async def test_bad_requests_name_their_cause_and_store_nothing(arauto, receiver):
    await arauto.endpoint(receiver.url())
    await arauto.call("PUT", "shop", {"contract": "safemarketing"})
    lead = b'{"type":"lead.created","data":{}}'
    for path, body, status, cause in [
        (EVENTS, b'{"type": "a", "data": {', 400, "not valid JSON"),
        (EVENTS, b"", 400, "empty"),
        (EVENTS, b"[]", 422, "object"),
        (EVENTS, b'{"data":{}}', 422, "type"),
        (EVENTS, b'{"type":"a"}', 422, "data"),
        (EVENTS, b'{"type":"a","data":{},"ocurred_at":1}', 422, "ocurred_at"),
        (EVENTS, b'{"type":"a","data":{},"occurred_at":"2026-01-01T00:00:00"}', 422, "timezone"),
        (EVENTS, b'{"type":"a\\r\\nb","data":{}}', 422, "event type"),
        (EVENTS, b'{"type":"a","data":{},"idempotency_key":"a\\u0000"}', 422, "idempotency key"),
        (EVENTS, b'{"type":"a","data":{},"tenant":"shop"}', 422, "another tenant"),
        (EVENTS, b'{"type":"a","data":{},"id":"1"}', 422, "format"),
        (EVENTS, event_with(b'{"t":"\\ud83d"}'), 400, "lone surrogate"),
        (EVENTS, event_with(b'{"t":"\xff"}'), 422, "UTF-8"),
        (EVENTS, b'{"type":"\xff","data":{}}', 400, "UTF-8"),
        (EVENTS, event_with(b'{"n":NaN}'), 400, "NaN"),
        (EVENTS, event_with(b'{"n":-Infinity}'), 400, "Infinity"),
        (EVENTS, event_with(b'{"t":"%b"}' % (b"x" * 2**20)), 413, "1048576"),
        (EVENTS, event_with(b'{"a":' * 65 + b"1" + b"}" * 65), 422, "64 levels"),
        (EVENTS, event_with(b"[" * 200_000 + b"]" * 200_000), 422, "levels deep"),
        (EVENTS, b" " * (17 * 2**20), 413, "limit"),
        ("/v1/tenants/nobody/events", event_with(b"{}"), 404, "no tenant 'nobody'"),
        ("/v1/tenants/a%00b/events", event_with(b"{}"), 404, "no tenant"),
        ("/v1/tenants/shop/events", lead, 422, "store_code"),
        ("/v1/events", b'{"events":[{"tenant":"acme","type":"a","data":{}},{]}', 400, "not valid JSON"),
        ("/v1/events", json.dumps({"events": [{}] * 1001}).encode(), 413, "1000"),
    ]:
        response = await arauto.http.post(path, content=body)
        assert (response.status_code, response.headers["content-type"]) == (
            status,
            "application/problem+json",
        ), body[:80]
        assert cause in response.json()["detail"], body[:80]
    await arauto.call("POST", EVENTS, arauto.sample(), key="wrong", expect=401)
    for url, cause in [
        ("http://127.0.0.1/", "https"),
        ("https://10.0.0.1/", "private"),
        ("hook", "https://"),
    ]:
        problem = await arauto.call("POST", "acme/endpoints", {"url": url}, expect=422)
        assert problem["field"] == "url" and cause in problem["detail"]
    assert await feed(arauto) == await feed(arauto, "shop") == []
    assert len((await arauto.call("GET", "acme/endpoints"))["data"]) == 1


@both_databases
async def test_data_is_sent_as_it_was_published_on_every_attempt(arauto, receiver):
    await arauto.endpoint(receiver.url())
    published = b'{\r\n "z": 1,\r\n "a": [7615917337495251231, 1.10, 1e400],\r\n'
    published += b' "t": "a\\u00e7\xc3\xa3o \\ud83d\\ude31 a\\/b", "0": "\\u0000"}'
    sent = '{"z":1,"a":[7615917337495251231,1.10,1e400],"t":"ação 😱 a/b","0":"\\u0000"}'.encode()
    receiver.answer(500, 200)
    assert (
        await arauto.http.post(EVENTS, content=b"\xef\xbb\xbf" + event_with(published))
    ).status_code == 202
    await arauto.drain()
    await arauto.advance("6s")
    (delivery,) = await arauto.deliveries()
    await arauto.call("POST", f"acme/deliveries/{delivery['id']}/resend", expect=202)
    await arauto.drain()
    assert [request.body.partition(b'"data":')[2] for request in receiver.requests] == [sent + b"}"] * 3
    assert sent in (await arauto.http.get(EVENTS)).content


@both_databases
async def test_one_bad_event_is_refused_alone(arauto, receiver):
    await arauto.endpoint(receiver.url())
    good = b'{"tenant":"acme","type":"a","data":{"t":"\\ud83d\\ude31 \\\\ud83d"}}'
    bad = {
        3: (b'{"tenant":"nobody","type":"a","data":{}}', 404),
        20: (b'{"tenant":"acme","type":"a","data":{"t":"\\udc00"}}', 400),
        21: (b'{"tenant":"acme","type":"a","data":{"t":"\xc3"}}', 422),
        50: (b'{"tenant":"acme","type":5,"data":{}}', 422),
        70: (b'{"type":"a","data":{}}', 422),
        99: (b"null", 422),
    }
    texts = [bad[n][0] if n in bad else good for n in range(100)]
    response = await arauto.http.post("/v1/events", content=b'{"events":[%b]}' % b",".join(texts))
    results = response.json()["results"]
    assert {n: result["error"]["status"] for n, result in enumerate(results) if "id" not in result} == {
        n: status for n, (_, status) in bad.items()
    }
    assert [event["id"] for event in await feed(arauto)] == [
        result["id"] for result in results if "id" in result
    ]

    await arauto.publish(idempotency_key="taken")
    clash = b'{"type":"a","data":{},"idempotency_key":"taken"}'
    singles = await asyncio.gather(
        *(arauto.http.post(EVENTS, content=clash if n == 7 else good) for n in range(20))
    )
    assert [single.status_code for single in singles] == [202] * 7 + [409] + [202] * 12
    await arauto.drain()
    assert [request.json["data"] for request in receiver.requests].count({"t": "😱 \\ud83d"}) == 94 + 19


@both_databases
async def test_an_idempotency_key_makes_one_event(start_server, receiver):
    arauto, other_node = await start_server(), await start_server(role="api")
    await arauto.endpoint(receiver.url())
    await arauto.tenant(id="other")
    event = {"type": "a", "data": {"x": 1, "y": 2}, "idempotency_key": "k"}
    answers = await asyncio.gather(*(node.call("POST", EVENTS, event) for node in [arauto, other_node] * 10))
    (id,) = {answer["id"] for answer in answers}
    assert sum(not answer["duplicate"] for answer in answers) == 1

    again = await arauto.http.post(
        EVENTS, json={"type": "a", "data": {"y": 2, "x": 1}}, headers={"Idempotency-Key": "k"}
    )
    assert again.json() == {"id": id, "duplicate": True}
    for other in ({"type": "b"}, {"data": {"x": 1}}, {"occurred_at": "2020-01-01T00:00:00Z"}):
        assert (await arauto.call("POST", EVENTS, event | other, expect=409))["field"] == "idempotency_key"
    assert (await arauto.call("POST", "other/events", event))["duplicate"] is False
    twice = {"events": [event | {"tenant": "acme", "idempotency_key": "new"}] * 2}
    first, second = (await arauto.call("POST", "/v1/events", twice))["results"]
    assert second == {"id": first["id"], "duplicate": True}
    await arauto.drain()
    assert len(receiver.requests) == 2


@both_databases
async def test_a_derived_id_is_delivered_once(arauto, receiver, clock):
    await arauto.tenant("cortecloud")
    endpoint = await arauto.endpoint(receiver.url())
    event = arauto.sample()
    changed = event | {"data": event["data"] | {"status": 9}}
    answers = [await arauto.call("POST", EVENTS, each) for each in (event, event, changed, changed)]
    assert [answer["duplicate"] for answer in answers] == [False, True, True, True]
    assert len({answer["id"] for answer in answers}) == 1
    assert [each["suppressed"] for each in await feed(arauto)] == [False, True]
    await arauto.call("POST", f"{endpoint['path']}/recover", {"since": iso(clock.now() - 1)})
    await arauto.do_chores()
    assert [request.json["data"] for request in receiver.requests] == [event["data"]]
    del event["occurred_at"]
    assert (await arauto.call("POST", EVENTS, event, expect=422))["field"] == "occurred_at"


async def test_an_event_handed_over_keeps_its_id(arauto, receiver):
    await arauto.endpoint(receiver.url())
    event = {"type": "a", "data": {}, "id": "msg_01ARZ3NDEKTSV4RRFFQ69G5FAV"}
    publisher = await arauto.call("POST", "/v1/keys", {"role": "publish"})
    await arauto.call("POST", EVENTS, event, key=publisher["key"], expect=403)
    assert await arauto.call("POST", EVENTS, event) == {"id": event["id"], "duplicate": False}
    assert await arauto.call("POST", EVENTS, event) == {"id": event["id"], "duplicate": True}
    await arauto.call("POST", EVENTS, event | {"type": "b"}, expect=409)
    (request,) = await receiver.wait()
    assert request.headers["webhook-id"] == event["id"]


@both_databases
async def test_the_feed_resumes_from_its_last_page(arauto):
    await arauto.tenant()
    ids = await arauto.publish_many(5)
    first = await arauto.call("GET", EVENTS, limit=3)
    last = await arauto.call("GET", EVENTS, limit=3, cursor=first["next_cursor"])
    assert [event["id"] for event in first["data"] + last["data"]] == ids
    assert (first["has_more"], last["has_more"]) == (True, False)
    empty = await arauto.call("GET", EVENTS, cursor=last["next_cursor"])
    later = await arauto.publish()
    assert [
        event["id"] for event in (await arauto.call("GET", EVENTS, cursor=empty["next_cursor"]))["data"]
    ] == [later]
    assert (await arauto.call("GET", EVENTS, tipe="a", expect=422))["field"] == "tipe"
    assert (await arauto.call("GET", EVENTS, cursor="nonsense", expect=422))["field"] == "cursor"


@pytest.mark.parametrize("path", [EVENTS, "/v1/events"])
async def test_a_key_may_be_limited_in_rate(start_server, path):
    arauto = await start_server(publish_rate_limit=2)
    await arauto.tenant()
    event = arauto.sample() | {"tenant": "acme"}
    body = event if path == EVENTS else {"events": [event]}
    responses = [await arauto.http.post(path, json=body) for _ in range(3)]
    assert [response.status_code for response in responses] == [202, 202, 429]
    assert responses[2].headers["Retry-After"] == "1"
    other = await arauto.call("POST", "/v1/keys", {"role": "publish"})
    await arauto.call("POST", path, body, key=other["key"], expect=202)
    await arauto.advance("1s")
    await arauto.call("POST", path, body, expect=202)
    arauto.clock.instant -= 3_600_000
    await arauto.call("POST", path, body, expect=202)
    assert (await arauto.http.post(path, json=body)).headers["Retry-After"] == "1"
    await arauto.advance("1s")
    await arauto.call("POST", path, body, expect=202)


@on_postgres
async def test_large_data_is_stored_with_the_quicker_compression(arauto):
    await arauto.tenant()
    await arauto.publish(data={"text": "many words " * 1_000})
    sql = "SELECT pg_column_compression(data) FROM events"
    assert await arauto.node.database.read(lambda tx: tx.column(sql)) == ["lz4"]
