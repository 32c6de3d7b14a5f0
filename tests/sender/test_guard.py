"""Guarantee 5. Only 127.0.0.1 is allowed here, so the rest of loopback stands for a private network."""

from math import inf

import pytest

from arauto.delivery import resolver
from arauto.delivery.resolver import Answer
from tests.sender.servers import answer

HOST = "hooks.arauto.test"


@pytest.fixture(params=["direct", "proxied"])
async def guarded(request, lab):
    lab.sender("127.0.0.1/32", proxy=lab.proxy() if request.param == "proxied" else None)


@pytest.mark.parametrize("host", ["127.0.0.2", "[::ffff:127.0.0.2]", HOST])
async def test_a_forbidden_address_gets_no_connection(lab, guarded, host):
    forbidden = lab.receiver(address="127.0.0.2")
    lab.dns.names[HOST] = ["127.0.0.2", "::ffff:7f00:2"]
    outcome = await lab.post(forbidden.url(host=host))
    assert (outcome.error_code, outcome.own_fault) == ("blocked", False)
    assert "is a loopback address" in outcome.error
    assert forbidden.connections == []


async def test_a_name_that_turns_private_is_blocked(lab, guarded, monkeypatch):
    monkeypatch.setattr(resolver, "MIN_TTL", 0)
    lab.dns.ttl = 0
    allowed = lab.receiver(answer(200, b"", "Connection: close"))
    forbidden = lab.receiver(address="127.0.0.2", port=allowed.port)
    route = lab.route(allowed.url(host=HOST))
    assert (await lab.post(route)).ok
    lab.dns.names[HOST] = ["127.0.0.2"]
    outcome = await lab.post(route)
    assert (outcome.error_code, outcome.error_detail) == ("blocked", "127.0.0.2")
    assert forbidden.connections == []


async def test_only_the_allowed_addresses_of_a_name_are_tried(lab, guarded):
    port = lab.closed_port()
    forbidden = lab.receiver(address="127.0.0.2", port=port)
    lab.dns.names[HOST] = ["127.0.0.2", "127.0.0.1"]
    assert (await lab.post(forbidden.url(host=HOST))).error_code in ("refused", "proxy")
    assert forbidden.connections == []


async def test_the_socket_itself_is_guarded(lab):
    forbidden = lab.receiver(address="127.0.0.2")
    route = lab.route(forbidden.url(host=HOST), lab.sender("127.0.0.1/32"))
    route.answer = Answer(["127.0.0.2"], inf)
    outcome = await lab.post(route)
    assert (outcome.error_code, outcome.error_detail) == ("blocked", "127.0.0.2")
    assert forbidden.connections == []


async def test_the_default_policy_refuses_loopback_and_http(lab):
    secure, plain = lab.receiver(), lab.receiver(tls=False)
    lab.sender("", allow_http=False)
    assert (await lab.post(secure.url(host=HOST))).error_code == "blocked"
    lab.sender(allow_http=False)
    assert (await lab.post(plain.url())).error_detail == "http"
    assert secure.connections == plain.connections == []
