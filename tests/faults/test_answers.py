"""Odd answers and names, from the publish to the history and the portal."""

import gzip
import html
import re
from datetime import UTC, datetime

from arauto.delivery import resolver
from tests.faults.looking import latest, portal_page
from tests.support.marks import both_databases
from tests.support.receiver import Answer, Receiver
from tests.support.waiting import until

HOST = "hooks.arauto.test"
SCRIPT = "<script>alert(1)</script>"


@both_databases
async def test_odd_answers_are_recorded_once_and_shown_as_text(arauto, receiver):
    await arauto.endpoint(receiver.url())
    packed = gzip.compress(b"ok", mtime=0)
    for answer, state, recorded in [
        (Answer(200, b"\xff\xfe\x00"), "delivered", "\ufffd" * 3),
        (Answer(200, packed, {"Content-Encoding": "gzip"}), "delivered", "\x1f\ufffd\x08\ufffd"),
        (Answer(200, b"a\x00b\xed\xa0\x80"), "delivered", "a\ufffdb\ufffd"),
        (Answer(200, "😱".encode() * 500_000), "delivered", "😱" * 1024),
        (Answer(200, b"ok", {"Set-Cookie": "session=1"}), "delivered", "ok"),
        (Answer(500, SCRIPT.encode() + b"\x00"), "pending", SCRIPT),
    ]:
        receiver.answer(answer)
        await arauto.publish()
        await arauto.drain()
        delivery = await latest(arauto)
        (attempt,) = delivery["attempts"]
        assert (delivery["state"], attempt["status_code"]) == (state, answer.status)
        assert attempt["response"].startswith(recorded) and len(attempt["response"]) <= 1024
        page = await portal_page(arauto, delivery)
        assert recorded in html.unescape(page) and SCRIPT not in page and "\0" not in page
    assert len(receiver.requests) == 6
    assert not any("cookie" in request.headers for request in receiver.requests)


@both_databases
async def test_a_redirect_shows_its_location_and_is_not_followed(arauto, receiver):
    await arauto.endpoint(receiver.url())
    location = receiver.url(f'/moved?a="{SCRIPT}')
    receiver.answer(Answer(302, headers={"Location": location}))
    await arauto.publish()
    await arauto.drain()
    delivery = await latest(arauto)
    (attempt,) = delivery["attempts"]
    assert (delivery["state"], attempt["error_code"], attempt["error_detail"]) == (
        "pending",
        "redirect",
        location,
    )
    page = await portal_page(arauto, delivery)
    assert location in html.unescape(page) and SCRIPT not in page
    assert receiver.at("/moved") == []


@both_databases
async def test_the_portal_keeps_key_order_and_digits(arauto, receiver):
    await arauto.endpoint(receiver.url())
    data = '{"z":1,"10":7615917337495251231,"a":{"p":1.10,"2":"\\u0000","1":"ação"}}'
    await arauto.http.post("/v1/tenants/acme/events", content=f'{{"type":"a","data":{data}}}')
    await arauto.drain()
    page = await portal_page(arauto, await latest(arauto))
    assert data in html.unescape(re.sub(r"<[^>]*>|\s", "", page))


class Issuer:
    """Gives a `Receiver` another certificate than its usual one."""

    def __init__(self, certificate):
        self.issue_cert = lambda _: certificate


async def test_the_portal_says_when_a_certificate_expired(arauto, authority):
    expired = authority.issue_cert("127.0.0.1", not_after=datetime(2020, 3, 9, 12, tzinfo=UTC))
    async with Receiver(Issuer(expired)) as receiver:
        await arauto.endpoint(receiver.url())
        await arauto.publish()
        await arauto.drain()
        await arauto.advance("1m")
    delivery = await latest(arauto)
    assert [attempt["error_detail"] for attempt in delivery["attempts"]] == ["2020-03-09"] * 2
    assert re.search(r"The certificate expired on [^<]*9[^<]*2020", await portal_page(arauto, delivery))
    assert receiver.requests == []


@both_databases
async def test_a_name_that_fails_once_is_retried_and_one_that_turns_private_is_blocked(
    start_server, authority, dns, monkeypatch
):
    monkeypatch.setattr(resolver, "MIN_TTL", 0)
    dns.ttl = 0
    arauto = await start_server(dns_servers=dns.address, allow_networks="127.0.0.1/32")
    async with Receiver(Issuer(authority.issue_cert(HOST))) as receiver:
        await arauto.endpoint(f"https://{HOST}:{receiver.port}/hook")
        await arauto.publish()
        await arauto.drain()
        dns.names[HOST] = ["127.0.0.1"]
        await arauto.advance("1m")
        assert [attempt["error_code"] for attempt in (await latest(arauto))["attempts"]] == ["dns", None]

        dns.names[HOST] = ["127.0.0.2"]
        await arauto.publish()
        await arauto.drain()
    (attempt,) = (await latest(arauto))["attempts"]
    assert (attempt["error_code"], attempt["error_detail"], len(receiver.requests)) == (
        "blocked",
        "127.0.0.2",
        1,
    )
    assert "loopback" in attempt["error"]


async def test_fifty_hanging_look_ups_delay_no_other_endpoint(start_server, authority, dns):
    arauto = await start_server(dns_servers=dns.address)
    slow = dict.fromkeys(f"slow{n}.arauto.test" for n in range(50))
    dns.names |= slow | {HOST: ["127.0.0.1"]}
    async with Receiver(Issuer(authority.issue_cert(HOST))) as receiver:
        for name in slow:
            await arauto.endpoint(f"https://{name}:{receiver.port}/hook", "slow")
        await arauto.endpoint(f"https://{HOST}:{receiver.port}/hook")
        await arauto.publish("slow")
        await until(lambda: slow.keys() <= {name for name, _ in list(dns.asked)})
        await arauto.publish()
        await receiver.wait()
        assert [delivery["attempt_count"] for delivery in await arauto.deliveries("slow")] == [0] * 50
        dns.names |= dict.fromkeys(slow, "NXDOMAIN")
