"""What the four main contracts share, and the rules that differ only in a figure."""

import asyncio
import json

import pytest

from tests.support.accounts import shared
from tests.support.api import iso
from tests.support.receiver import Answer

pytestmark = shared
CONTRACTS = ["codewo", "safemarketing", "cortecloud", "standard"]
each = pytest.mark.parametrize("contract", CONTRACTS)


@each
async def test_a_delivery_is_a_signed_post_of_json_that_one_changed_byte_spoils(account, contract):
    a = await account(contract)
    request = await a.send()
    assert (request.method, request.headers["content-type"]) == ("POST", "application/json")
    assert a.verifies(request)
    assert not a.verifies(request, body=request.body.replace(b'"n":', b'"m":'))


@each
async def test_data_goes_on_one_line_unescaped_in_its_order_with_its_digits_every_time(account, contract):
    a = await account(contract)
    event = a.sample()
    event["data"]["extra"] = "here"
    typed = r'{"z": "a\u00e7\u00e3o a\/b 😱", "a": 7615917337495251231, "p": 1.10}'
    text = json.dumps(event, indent=2).replace('"here"', typed).replace("\n", "\r\n")
    a.answer(500, 200)
    assert (await a.server.http.post(f"/v1/tenants/{a.tenant}/events", content=text)).status_code == 202
    await a.drain()
    await a.retry()
    await a.resend(await a.newest())
    assert len(a.got) == 3
    for request in a.got:
        assert '"extra":{"z":"ação a/b 😱","a":7615917337495251231,"p":1.10}'.encode() in request.body
        assert b"\n" not in request.body
        assert list(request.json["data"]) == list(event["data"])


@each
async def test_any_2xx_ends_a_delivery_whatever_its_body(account, contract):
    a = await account(contract)
    a.answer(Answer(200, b'{"error": true}'), 202, 204, 299)
    for _ in range(4):
        await a.send()
    await a.advance("1d")
    assert (await a.states(), len(a.got)) == (["delivered"] * 4, 4)


@each
async def test_a_4xx_or_5xx_is_tried_again_under_the_same_id_and_signed_afresh(account, contract):
    a = await account(contract)
    a.answer(400, 401, 503, 200)
    id = await a.publish()
    for _ in range(3):
        await a.retry()
        assert a.verifies(a.got[-1])
    assert (a.ids, await a.states()) == ([id] * 4, ["delivered"])


@each
async def test_a_redirect_is_a_failure_and_is_not_followed(account, contract):
    a = await account(contract)
    a.answer(*(Answer(code, headers={"Location": f"{a.url}-moved"}) for code in (301, 302, 307)))
    await a.publish()
    await a.retry()
    await a.retry()
    attempts = (await a.newest())["attempts"]
    assert [(x["ok"], x["status_code"]) for x in attempts] == [(False, 301), (False, 302), (False, 307)]
    assert not a.receiver.at(f"{a.path}-moved")


@each
async def test_a_failed_handshake_is_tried_again(account, server, contract):
    a = await account(contract, url=f"https://{server.settings.listen}/not-tls")
    await a.publish()
    await a.retry()
    delivery = await a.newest()
    assert delivery["state"] == "pending"
    assert [(x["status_code"], bool(x["error"])) for x in delivery["attempts"]] == [(None, True)] * 2


@each
async def test_the_url_must_be_https_and_public(account, contract):
    """Nothing is sent: the server's settings allow 127.0.0.0/8, which leaves out IPv6's loopback."""
    a = await account(contract)
    plain = await a.refused(url=a.url.replace("https", "http"))
    assert (plain["field"], "https" in plain["detail"]) == ("url", True)
    assert (await a.refused(url=a.url.replace("127.0.0.1", "[::1]")))["field"] == "url"


@each
async def test_each_endpoint_has_its_own_secret_and_only_the_one_that_failed_is_retried(account, contract):
    a = await account(contract)
    b = await a.another()
    a.answer(500, 200)
    id = await a.publish()
    assert b.verifies(b.got[0])
    assert not b.verifies(b.got[0], a.secret)
    await a.retry()
    assert (a.ids, b.ids) == ([id, id], [id])


@each
async def test_an_endpoint_gets_only_its_own_tenants_events(account, contract):
    a, b = await account(contract), await account(contract)
    assert ([await a.publish()], []) == (a.ids, b.ids)


@each
async def test_a_retry_may_arrive_after_a_newer_event(account, contract):
    a = await account(contract)
    a.answer(500, 200)
    older, newer = await a.publish(), await a.publish()
    await a.advance("1m")
    assert a.ids == [older, newer, older]


@each
async def test_deleting_an_endpoint_cancels_what_is_pending_at_once(account, contract):
    a = await account(contract)
    a.answer(500)
    await a.publish()
    await a.delete()
    assert await a.states() == ["cancelled"]
    await a.publish()
    await a.advance("1d")
    assert len(a.got) == 1
    assert "deleted" in (await a.resend(await a.newest(), 409))["detail"]


@pytest.mark.parametrize("contract", ["codewo", "safemarketing", "standard"])
async def test_pending_deliveries_follow_a_changed_url(account, contract):
    a = await account(contract)
    a.answer(500)
    await a.publish()
    await a.change(url=f"{a.url}-new")
    await a.retry()
    assert (len(a.got), len(a.receiver.at(f"{a.path}-new"))) == (1, 1)


@each
async def test_a_test_works_while_paused_and_answers_with_its_result(account, contract):
    a = await account(contract)
    await a.act("pause")
    a.answer(Answer(201, b"thanks"))
    result = await a.act("test", 200)
    assert (result["ok"], result["status_code"], result["response"]) == (True, 201, "thanks")
    assert result["duration_ms"] >= 0
    assert a.verifies(a.got[0])
    assert (await a.read())["state"] == "paused"


@each
async def test_a_failed_test_is_tried_once_and_does_not_count_toward_a_pause(account, contract):
    a = await account(contract)
    a.answer(410)
    for _ in range(5):
        result = await a.act("test", 200)
    assert (result["ok"], result["status_code"], "410" in result["error"]) == (False, 410, True)
    await a.advance("1d")
    endpoint = await a.read()
    assert (endpoint["state"], endpoint["failures"], len(set(a.ids)), len(a.got)) == ("active", 0, 5, 5)


@each
async def test_a_test_shows_marked_in_the_deliveries_but_in_no_feed_or_recovery(account, contract):
    a = await account(contract)
    a.answer(500)
    result = await a.act("test")
    delivery = await a.newest()
    assert (delivery["id"], delivery["test"], delivery["state"]) == (result["delivery_id"], True, "failed")
    assert delivery["attempts"][0]["request"]["body"].encode() == a.got[0].body
    assert (await a.call("GET", "events"))["data"] == []
    await a.resend(delivery, 409)
    assert ((await a.recover())["queued"], len(a.got)) == (0, 1)


@each
async def test_resend_and_recover_on_a_paused_endpoint_say_resume_first(account, contract):
    a = await account(contract)
    await a.publish()
    await a.act("pause")
    assert "resume first" in (await a.resend(await a.newest(), 409))["detail"]
    assert "resume first" in (await a.act("recover", 409, since=iso(0)))["detail"]


@pytest.mark.parametrize("contract", ["safemarketing", "standard"])
async def test_a_pause_holds_retries_and_new_events_and_resume_sends_them(account, contract):
    a = await account(contract)
    a.answer(500, 200)
    retried = await a.publish()
    await a.act("pause")
    new = await a.publish()
    await a.advance("1d")
    assert (await a.states(), a.ids) == (["held", "held"], [retried])
    await a.act("resume")
    await a.drain()
    assert (await a.states(), sorted(a.ids[1:])) == (["delivered"] * 2, sorted([retried, new]))


@pytest.mark.parametrize("contract", ["codewo", "cortecloud"])
async def test_a_pause_cancels_retries_and_skips_new_events_and_only_recover_sends_them(account, contract):
    a = await account(contract)
    a.answer(500, 200)
    retried = await a.publish()
    await a.act("pause")
    new = await a.publish()
    await a.act("resume")
    await a.advance("1d")
    assert (await a.states(), a.ids) == (["cancelled", "skipped"], [retried])
    await a.recover()
    assert (await a.states(), sorted(a.ids[1:])) == (["delivered"] * 2, sorted([retried, new]))


@pytest.mark.parametrize("contract", ["safemarketing", "cortecloud"])
async def test_no_failure_pauses_an_endpoint(account, contract):
    a = await account(contract)
    a.answer(410)
    for _ in range(6):
        await a.publish()
    await a.advance("6d")
    assert ((await a.read())["state"], len(a.got)) == ("active", 12)


@pytest.mark.parametrize(("contract", "wait"), [("codewo", 30_000), ("safemarketing", 60_000)])
async def test_retry_after_is_ignored(account, contract, wait):
    a = await account(contract)
    a.answer(Answer(429, headers={"Retry-After": "600"}))
    await a.publish()
    assert await a.next_wait() == wait


@pytest.mark.parametrize("contract", ["safemarketing", "cortecloud", "standard"])
async def test_a_resend_keeps_the_id(account, contract):
    a = await account(contract)
    id = await a.publish()
    delivery = await a.newest()
    assert (await a.resend(delivery))["id"] == delivery["id"]
    assert (a.ids, (await a.newest())["attempt_count"]) == ([id, id], 2)


@pytest.mark.parametrize(("contract", "cap"), list(zip(CONTRACTS, (32, 32, 5, 32), strict=True)))
async def test_requests_run_in_parallel_up_to_the_contracts_cap(account, contract, cap):
    a = await account(contract)

    async def slowly(_):
        await asyncio.sleep(0.03)
        return 200

    a.answer(slowly)
    await a.publish_many(3 * cap)
    await a.drain()
    assert 1 < a.receiver.most_in_flight[a.path] <= cap == a.endpoint["max_concurrency"]


@pytest.mark.parametrize(("contract", "kept"), list(zip(CONTRACTS, (500, 500, 500, 1024), strict=True)))
async def test_the_history_has_each_attempts_status_duration_and_start_of_response(account, contract, kept):
    a = await account(contract)
    a.answer(Answer(422, ("ç" * 2000).encode()))
    await a.publish()
    (attempt,) = (await a.newest())["attempts"]
    assert (attempt["status_code"], attempt["response"]) == (422, "ç" * kept)
    assert attempt["duration_ms"] >= 0


@pytest.mark.parametrize(("contract", "may"), list(zip(CONTRACTS, (True, True, False, True), strict=True)))
async def test_who_manages_endpoints(account, contract, may):
    a = await account(contract)
    own, reader = [
        (await a.server.call("POST", "/v1/keys", {"role": role, "tenant_id": a.tenant}))["key"]
        for role in ("tenant", "read")
    ]
    path = f"endpoints/{a.endpoint['id']}"
    calls = [("POST", "endpoints", {"url": f"{a.url}-2"}), ("PATCH", path, {"name": "ERP"})]
    calls += [("POST", f"{path}/{action}", {}) for action in ("rotate-secret", "test", "pause", "resume")]
    for call in [*calls, ("DELETE", path)]:
        await a.call("GET", path, key=own)
        await a.call(*call, key=reader, expect=403)
        await a.call(*call, key=own, expect=None if may else 403)


async def test_the_history_lasts_30_days(account):
    accounts = [await account(contract) for contract in CONTRACTS]
    for a in accounts:
        await a.publish()
    for span, left in (("29d", 1), ("2d", 0)):
        await a.advance(span)
        await a.server.do_chores()
        assert [len(await a.deliveries()) for a in accounts] == [left] * 4
