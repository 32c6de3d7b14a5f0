import asyncio
import json
from urllib.parse import parse_qsl

import pytest

from arauto.delivery.route import basic
from arauto.delivery.sender import OAuth
from tests.sender.servers import answer

SECRET = "client+secret/1"


def provider(lab, expires_in=3600, **options):
    def grant(_request):
        token = {"access_token": f"access-{len(server.requests)}", "expires_in": expires_in}
        return answer(200, json.dumps(token).encode())

    server = lab.receiver(grant, **options)
    return server


def client(server, host="127.0.0.1", secret=SECRET, **fields):
    return OAuth(server.url("/token", host), "shop", secret, **fields)


def bearers(receiver):
    return [request.headers["authorization"].removeprefix("Bearer ") for request in receiver.requests]


@pytest.mark.parametrize("expires_in", [3600, "3600", None])
async def test_one_token_serves_many_attempts(lab, either_way, expires_in):
    tokens, receiver = provider(lab, expires_in), lab.receiver()
    oauth = client(tokens, "hooks.arauto.test", scope="a b", audience="hooks")
    route = lab.route(receiver.url(), oauth=oauth, headers={"X-Own": "1", "Authorization": "old"})
    await asyncio.gather(*(lab.post(route) for _ in range(5)))
    await lab.post(receiver.url(), oauth=oauth)
    assert bearers(receiver) == ["access-1"] * 6
    [request] = tokens.requests
    assert request.body == b"grant_type=client_credentials&scope=a+b&audience=hooks"
    assert request.headers["authorization"] == basic("shop", "client%2Bsecret%2F1")
    assert "x-own" not in request.headers


async def test_a_token_is_not_lent_to_other_credentials_or_used_past_its_end(lab):
    tokens, brief, receiver = provider(lab), provider(lab, 0), lab.receiver()
    for oauth in (client(tokens), client(tokens, secret="guess"), client(brief), client(brief)):
        await lab.post(receiver.url(), oauth=oauth)
    assert bearers(receiver) == ["access-1", "access-2", "access-1", "access-2"]


async def test_a_401_gets_one_new_token_and_one_more_try(lab):
    tokens, receiver = provider(lab), lab.receiver()
    route = lab.route(receiver.url(), oauth=client(tokens))
    await lab.post(route)
    receiver.reply = lambda request: answer(401 if request.headers["authorization"].endswith("-1") else 200)
    assert all(outcome.ok for outcome in await asyncio.gather(*(lab.post(route) for _ in range(5))))
    assert len(tokens.requests) == 2
    receiver.requests.clear()
    receiver.reply = lambda request: answer(401, request.headers["authorization"].encode())
    outcome = await lab.post(route)
    assert (outcome.status_code, outcome.response) == (401, "Bearer [hidden]")
    assert bearers(receiver) == ["access-2", "access-3"]


async def test_a_provider_that_wants_the_credentials_in_the_form(lab):
    def grant(request):
        known = dict(parse_qsl(request.body.decode())).get("client_secret") == SECRET
        return answer(200, b'{"access_token":"access-1"}') if known else answer(401)

    assert (await lab.post(lab.receiver().url(), oauth=client(lab.receiver(grant)))).ok


@pytest.mark.parametrize(
    ("reply", "detail"),
    [
        (answer(401, b'{"error":"invalid_client","got":"%b"}' % SECRET.encode()), "invalid_client"),
        (answer(500, SECRET.encode()), "HTTP 500"),
        (answer(302, b"", f"Location: /?{SECRET}"), "HTTP 302"),
        (answer(200, b"<html>"), "access_token"),
        (answer(200, b'{"access_token":"a\\r\\nX-Extra: 1"}'), "access_token"),
        (answer(200, b'{"a":' + b"[" * 60_000), "access_token"),
        (None, "connection"),
    ],
    ids=["refused", "error", "redirect", "page", "line break", "deep", "silent"],
)
async def test_without_a_token_nothing_is_sent_and_no_secret_is_recorded(lab, reply, detail):
    receiver, oauth = lab.receiver(), client(lab.receiver(reply))
    outcome = await lab.post(receiver.url(), oauth=oauth)
    assert (outcome.error_code, outcome.error_detail, outcome.own_fault) == ("oauth", detail, False)
    assert SECRET not in repr(outcome) + repr(oauth)
    assert receiver.connections == []


async def test_a_silent_provider_counts_towards_the_timeout(lab):
    tokens = lab.receiver()
    tokens.reply = tokens.hang
    outcome = await lab.post(lab.receiver().url(), oauth=client(tokens), timeout=200)
    assert (outcome.error_code, outcome.error_detail) == ("oauth", "timeout")


@pytest.mark.parametrize("proxied", [False, True])
async def test_the_token_url_obeys_the_policy(lab, proxied):
    forbidden, plain = provider(lab, address="127.0.0.2"), provider(lab, tls=False)
    lab.dns.names["login.many.arauto.test"] = ["127.0.0.2"]
    lab.sender("127.0.0.1/32", allow_http=False, proxy=lab.proxy() if proxied else None)
    for oauth in (client(forbidden, "127.0.0.2"), client(forbidden, "login.many.arauto.test"), client(plain)):
        outcome = await lab.post(lab.receiver().url(), oauth=oauth)
        assert (outcome.error_code, outcome.error_detail) == ("oauth", "blocked")
    assert forbidden.connections == plain.connections == []
