import re
from email.utils import formatdate

import pytest

from arauto.service.keys import create_for_environment
from arauto.version import VERSION
from tests.support.accounts import shared
from tests.support.api import ATTRIBUTES, instant, iso
from tests.support.receiver import Answer
from tests.support.verifiers import cortecloud_signature, node_readings, python_reading

pytestmark = shared
TYPE = "service.status_changed"


def change_of(status, occurred_at, service_id=456):
    data = {"service_id": service_id, "service_internal_code": None, "status": status, "old_status": 4}
    return {"type": TYPE, "data": data, "occurred_at": iso(occurred_at)}


def a_minute_ago(a):
    return a.clock.now() // 1000 * 1000 - 60_000


def signed_under(reading, request, secret):
    return (
        f'signature="{cortecloud_signature(reading, request.body, secret)}"'
        in request.headers["authorization"]
    )


async def test_the_body_has_seven_keys_in_order_with_the_company_and_the_time_cut_to_the_second(account):
    a = await account("cortecloud")
    request = await a.send(**change_of(6, instant("2026-08-04T09:00:00.987-03:00")))
    assert re.fullmatch("[0-9a-f]{64}", a.ids[0])
    assert request.body.decode() == (
        f'{{"id":"{a.ids[0]}","spec_version":"1","event_type":"{TYPE}","company_id":7,'
        '"company_internal_code":"C-7","occurred_at":"2026-08-04T12:00:00.000Z",'
        '"data":{"service_id":456,"service_internal_code":null,"status":6,"old_status":4}}'
    )


async def test_a_tenant_needs_a_numeric_company_id_and_a_code(account):
    a = await account("cortecloud")
    assert (
        "company_id" in (await a.call("PUT", "", {"attributes": {"company_id": "x"}}, expect=422))["detail"]
    )
    await a.call("PUT", "", {"attributes": {"company_id": 7}})
    assert "company_internal_code" in (await a.call("POST", "events", a.sample(), expect=422))["detail"]


async def test_the_headers_repeat_the_type_and_id_and_there_is_no_company_header_or_token(account):
    a = await account("cortecloud")
    headers = (await a.send()).headers
    assert (headers["x-webhook-event"], headers["x-webhook-id"]) == (TYPE, a.ids[0])
    assert headers["user-agent"] == f"Arauto/{VERSION}"
    assert not headers.keys() & {"x-company-internal-code", "x-webhook-client-token"}


async def test_a_delivery_has_a_number_of_its_own_on_every_attempt_and_resend(account):
    a = await account("cortecloud")
    b = await a.another()
    a.answer(500, 200)
    await a.publish()
    await a.retry()
    delivery = await a.newest()
    await a.resend(delivery)
    assert [request.headers["x-webhook-delivery"] for request in a.got] == [delivery["id"]] * 3
    assert int(b.got[0].headers["x-webhook-delivery"]) != int(delivery["id"])


async def test_an_endpoint_has_a_key_id_and_a_secret_that_is_shown_once(account):
    a = await account("cortecloud")
    assert (a.endpoint["key_id"][:6], a.secret[:6]) == ("sb_wk_", "sb_ws_")
    assert a.verifies(await a.send(), key_id=a.endpoint["key_id"])
    await a.read("secret", expect=403)


async def test_two_tenants_on_one_url_get_a_pair_of_credentials_each(account):
    a = await account("cortecloud")
    b = await account("cortecloud", url=a.url)
    assert a.endpoint["key_id"] != b.endpoint["key_id"]
    await b.publish()
    assert b.verifies(a.got[0], key_id=b.endpoint["key_id"])
    assert not a.verifies(a.got[0])


async def test_tenant_type_and_url_are_unique_together(account):
    a = await account("cortecloud")
    assert a.endpoint["id"] in (await a.refused(409, url=a.url.replace("https", "HTTPS")))["detail"]
    b = await a.another(event_types=[TYPE])
    await b.change(409, url=a.url)
    await a.delete()
    await b.change(url=a.url)


async def test_there_is_one_type_and_any_status_code_goes(account):
    a = await account("cortecloud")
    assert [type["name"] for type in (await a.call("GET", "event-types"))["data"]] == [TYPE]
    assert (await a.refused(event_types=["service.created"]))["field"] == "event_types"
    assert (await a.send(**change_of(9999, a_minute_ago(a)))).json["data"]["status"] == 9999


async def test_an_endpoint_has_no_headers_of_its_own(account):
    assert (await (await account("cortecloud")).refused(headers={"X-Token": "t"}))["field"] == "headers"


async def test_a_client_key_adds_a_token_that_is_the_same_on_every_attempt_and_is_itself_never_sent(account):
    a = await account("cortecloud", client_key=" chave-própria\n")
    a.answer(500, 200)
    await a.publish()
    await a.retry()
    assert [a.verifies(request, client_key="chave-própria") for request in a.got] == [True, True]
    assert not a.verifies(a.got[0], client_key="another")
    assert "chave" not in str([a.got, await a.read(), await a.newest()])


async def test_the_first_attempt_is_no_sooner_than_30_seconds_after_the_change(account):
    a = await account("cortecloud")
    await a.publish(**change_of(6, a.clock.now() - 10_000))
    await a.resend(await a.newest())
    await a.advance(19_999)
    assert not a.got
    await a.advance(1)
    assert len(a.got) == 1


async def test_six_attempts_at_random_waits_and_a_429_counts_as_one(account):
    a = await account("cortecloud")
    a.answer(429)
    await a.publish()
    waits = await a.exhaust()
    assert [15_000 * 2**n <= wait <= 30_000 * 2**n for n, wait in enumerate(waits)] == [True] * 5
    assert len({wait / 2**n for n, wait in enumerate(waits)}) > 1
    await a.advance("1d")
    assert (len(a.got), await a.states()) == (6, ["failed"])


@pytest.mark.parametrize(
    ("status", "asked", "low", "high"),
    [(429, "120", 120, 120), (500, "date", 599, 600), (400, "1", 15, 30), (503, "86400", 3600, 3600)],
)
async def test_retry_after_on_any_failure_only_lengthens_the_wait_up_to_an_hour(
    account, status, asked, low, high
):
    a = await account("cortecloud")
    date = formatdate(a.clock.now() // 1000 + 600, usegmt=True)
    a.answer(Answer(status, headers={"Retry-After": date if asked == "date" else asked}), 200)
    await a.publish()
    assert low * 1000 <= await a.next_wait() <= high * 1000
    assert (await a.send()).status == 200, "it holds back that delivery alone"


async def test_of_two_changes_in_one_second_the_first_is_delivered_and_the_other_only_shown(account):
    a = await account("cortecloud")
    second = a_minute_ago(a)
    first = await a.publish(**change_of(5, second))
    for status in (5, 6, 6):
        answer = await a.call("POST", "events", change_of(status, second + 999), expect=202)
        assert answer == {"id": first, "duplicate": True}
    feed = (await a.call("GET", "events"))["data"]
    assert [(event["data"]["status"], event["suppressed"]) for event in feed] == [(5, False), (6, True)]
    later = await a.another()
    await later.recover()
    assert [request.json["data"]["status"] for request in a.got + later.got] == [5, 5]


async def test_another_second_service_tenant_or_environment_gives_another_id(account):
    a, b = await account("cortecloud"), await account("cortecloud")
    second = a_minute_ago(a)
    event = change_of(6, second)
    ids = {await a.publish(**each) for each in (event, change_of(6, second + 1000), change_of(6, second, 1))}
    key = (await create_for_environment(a.server.node.database, "staging", "test", 0)).key
    await a.call("PUT", "", {"contract": "cortecloud", "attributes": ATTRIBUTES}, key=key, expect=201)
    ids |= {await b.publish(**event), (await a.call("POST", "events", event, key=key))["id"]}
    assert (len(ids), len(a.got)) == (5, 3)


async def test_occurred_at_is_required(account):
    a = await account("cortecloud")
    problem = await a.call("POST", "events", a.sample() | {"occurred_at": None}, expect=422)
    assert problem["field"] == "occurred_at"


async def test_what_was_queued_before_a_url_change_goes_to_the_old_url_signed_for_it(account):
    a = await account("cortecloud")
    a.answer(500, 200)
    await a.publish()
    await a.change(url=f"{a.url}-new")
    await a.retry()
    assert [a.verifies(request) for request in a.got] == [True, True]
    assert not a.receiver.at(f"{a.path}-new")


async def test_new_events_resends_and_recoveries_use_the_new_url(account):
    a = await account("cortecloud")
    a.answer(200, 500)
    delivered, cancelled = await a.publish(), await a.publish()
    await a.act("pause")
    await a.change(url=f"{a.url}-new")
    await a.act("resume")
    await a.resend((await a.deliveries())[1])
    await a.recover()
    new = await a.publish()
    moved = a.receiver.at(f"{a.path}-new")
    assert ([request.json["id"] for request in moved], len(a.got)) == ([delivered, cancelled, new], 2)
    assert all(a.verifies(request, url=f"{a.url}-new") for request in moved)


async def test_a_rotation_gives_a_new_pair_that_signs_at_once(account):
    a = await account("cortecloud")
    new = await a.act("rotate-secret")
    assert new["key_id"] != a.endpoint["key_id"]
    assert a.verifies(await a.send(), new["secret"], key_id=new["key_id"])
    assert (await a.act("rotate-secret", 422, overlap="1h"))["field"] == "overlap"


async def test_the_old_pair_signs_until_activate_at(account):
    a = await account("cortecloud")
    new = await a.act("rotate-secret", activate_at=iso(a.clock.now() + 60_000))
    await a.advance(59_999)
    assert a.verifies(await a.send(), key_id=a.endpoint["key_id"])
    await a.advance(1)
    assert a.verifies(await a.send(), new["secret"], key_id=new["key_id"])


async def test_a_test_names_no_real_service_or_order_and_has_a_fresh_id(account):
    a = await account("cortecloud")
    await a.act("test")
    await a.act("test")
    data = a.got[0].json["data"]
    assert (data["service_id"], data["service_internal_code"], data["_test"]) == (0, None, True)
    assert len({id for id in a.ids if re.fullmatch("[0-9a-f]{64}", id)}) == 2


async def test_a_port_and_a_query_are_called_as_registered_and_signed_for_both_kinds_of_receiver(account):
    queries = ["?central=01&x=a+b", "?e=&k=2&k=1", "?u=a%C3%A7%C3%A3o&sig=a%2Fb%3D"]
    accounts = [await account("cortecloud", query=query) for query in queries]
    urls = [a.endpoint["url"] for a in accounts]
    for a, query, url, in_node in zip(accounts, queries, urls, node_readings(urls), strict=True):
        request = await a.send()
        assert request.target == a.path + query
        assert signed_under(in_node, request, a.secret)
        assert signed_under(python_reading(url), request, a.secret)
        assert not a.verifies(request, url=a.url)


async def test_a_query_that_receivers_sort_in_two_ways_needs_query_order(account):
    a = await account("cortecloud")
    problem = await a.refused(url=f"{a.url}?clientId=1&client_secret=2")
    assert (problem["field"], "clientId" in problem["detail"]) == ("query_order", True)
    for order, query in (("locale", "a=3&A=2&b=1"), ("codepoint", "A=2&a=3&b=1")):
        b = await a.another(query="?b=1&A=2&a=3", query_order=order)
        assert signed_under([b.path, query, f"127.0.0.1:{b.receiver.port}"], await b.send(), b.secret)


@pytest.mark.parametrize("new_order", [None, "codepoint"])
async def test_what_was_queued_for_the_old_url_keeps_its_query_order(account, new_order):
    a = await (await account("cortecloud")).another(query="?b=1&A=2&a=3", query_order="locale")
    host = f"127.0.0.1:{a.receiver.port}"
    a.answer(500, 200)
    await a.publish()
    await a.change(url=a.receiver.url(f"{a.path}-new"), query_order=new_order)
    await a.retry()
    assert [signed_under([a.path, "a=3&A=2&b=1", host], got, a.secret) for got in a.got] == [True, True]
    await a.change(url=f"{a.url}?b=1&A=2&a=3", query_order="codepoint")
    assert signed_under([a.path, "A=2&a=3&b=1", host], await a.send(), a.secret)


async def test_a_path_with_two_spellings_is_refused_with_the_one_to_register(account):
    a = await account("cortecloud")
    for typed, spelling in (("/a/../b", "/b"), ("/integração", "/integra%C3%A7%C3%A3o")):
        assert a.receiver.url(spelling) in (await a.refused(url=a.receiver.url(typed)))["detail"]


async def test_the_url_is_returned_in_lower_case_without_spaces_or_port_443(account):
    """Paused from the start, since no test's server is on that port."""
    a = await account("cortecloud", url=" HTTPS://127.0.0.1:443/Hook ", state="paused")
    assert a.endpoint["url"] == "https://127.0.0.1/Hook"


async def test_the_feed_has_what_failed_for_a_receiver_to_reconcile_from(account):
    a = await account("cortecloud")
    a.answer(500)
    await a.publish()
    await a.advance("1s")
    since = iso(a.clock.now())
    id = await a.publish()
    (event,) = (await a.call("GET", "events", since=since))["data"]
    assert (event["id"], event["data"]) == (id, a.got[1].json["data"])
