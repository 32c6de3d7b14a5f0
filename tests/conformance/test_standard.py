import base64
import re

from arauto.version import VERSION
from tests.support.accounts import shared
from tests.support.api import instant
from tests.support.receiver import Answer

pytestmark = shared
HOUR = 3_600_000


async def test_it_is_the_default_and_needs_no_attributes(server):
    assert (await server.call("PUT", "plain", {}))["contract"] == "standard"
    await server.call("POST", "plain/events", {"type": "a.b", "data": {}}, expect=202)


async def test_the_body_has_any_type_the_time_it_occurred_in_utc_and_the_data(account):
    body = (await (await account()).send(type="any.type", occurred_at="2026-08-04T09:00:00-03:00")).json
    assert list(body) == ["type", "timestamp", "data"]
    assert (body["type"], body["timestamp"]) == ("any.type", "2026-08-04T12:00:00.000Z")


async def test_the_headers_have_a_prefixed_ulid_and_the_attempts_time(account):
    a = await account()
    id = await a.publish()
    headers = a.got[0].headers
    assert re.fullmatch("msg_[0-9A-Z]{26}", id)
    assert (headers["webhook-id"], int(headers["webhook-timestamp"])) == (id, a.clock.now() // 1000)
    assert headers["user-agent"] == f"Arauto/{VERSION}"


async def test_the_secret_is_base64_and_can_be_read_again(account):
    a = await account()
    assert 24 <= len(base64.b64decode(a.secret.removeprefix("whsec_"), validate=True)) <= 64
    assert (await a.read("secret"))["secret"] == a.secret


async def test_ten_attempts_within_a_tenth_of_the_specs_schedule(account):
    a = await account()
    a.answer(500)
    await a.publish()
    schedule = [5000, 300_000, HOUR / 2, *(hours * HOUR for hours in (2, 5, 10, 14, 20, 24))]
    assert all(
        0.9 <= wait / planned <= 1.1 for wait, planned in zip(await a.exhaust(), schedule, strict=True)
    )
    assert (len(a.got), await a.states(), (await a.read())["state"]) == (10, ["failed"], "active")


async def test_retry_after_lengthens_the_wait_up_to_a_day(account):
    a = await account()
    for asked, wait in (("7200", 2 * HOUR), ("9999999999", 24 * HOUR)):
        a.answer(Answer(503, headers={"Retry-After": asked}))
        await a.send()
        assert await a.next_wait() == wait


async def test_a_429_slows_the_whole_endpoint(account):
    a = await account()
    a.answer(Answer(429, headers={"Retry-After": "60"}), 200)
    await a.publish()
    await a.publish()
    await a.advance(59_999)
    assert len(a.got) == 1
    await a.advance(1)
    assert await a.states() == ["delivered"] * 2


async def test_a_410_pauses_it_and_holds_the_delivery(account):
    a = await account()
    a.answer(410, 200)
    await a.publish()
    assert ((await a.read())["pause_reason"], await a.states()) == ("gone", ["held"])
    await a.act("resume")
    await a.drain()
    assert await a.states() == ["delivered"]


async def test_five_days_of_failures_pause_it_unless_a_success_comes_between(account):
    a = await account()
    b = await a.another()
    a.answer(500)
    b.answer(lambda request: 200 if request.json["type"] == "good" else 500)
    await a.publish()
    await a.advance(120 * HOUR - 1)
    await a.publish(type="good")
    assert (await a.read())["state"] == "active"
    await a.advance(1)
    await a.publish()
    assert [(await each.read())["pause_reason"] for each in (a, b)] == ["failing", None]


async def test_an_endpoint_may_have_any_headers_that_are_not_reserved(account):
    a = await account(headers={"X-One": "1", "Authorization": "Bearer two"})
    headers = (await a.send()).headers
    assert (headers["x-one"], headers["authorization"]) == ("1", "Bearer two")
    for name in ("Webhook-Id", "webhook-signature", "Content-Type", "HOST", "Content-Length"):
        assert "reserved" in (await a.refused(headers={name: "1"}))["detail"]


async def test_a_test_is_the_types_example_with_a_header_that_marks_it(account):
    a = await account()
    await a.server.call("PUT", "/v1/event-types/invoice.paid", {"example": {"invoice": 12}})
    await a.act("test", type="invoice.paid")
    assert (a.got[0].json["data"], a.got[0].headers["webhook-test"]) == ({"invoice": 12}, "true")
    assert "webhook-test" not in (await a.send()).headers


async def test_both_secrets_sign_for_24_hours_after_a_rotation(account):
    a = await account()
    new = await a.act("rotate-secret")
    assert instant(new["previous_secret_ends_at"]) == a.clock.now() + 24 * HOUR
    for old_signs in (True, False):
        request = await a.send()
        assert (a.verifies(request, new["secret"]), a.verifies(request)) == (True, old_signs)
        await a.advance("24h")
