import asyncio
from base64 import b64decode

import pytest

from arauto.delivery.addresses import AddressPolicy
from arauto.delivery.urls import parse_url
from arauto.version import VERSION
from tests.sender.servers import answer


async def test_a_request_has_only_the_headers_that_it_was_given(lab, either_way):
    receiver = lab.receiver()
    url = receiver.url("/h", "hooks.arauto.test")
    assert (await lab.post(url, b'{"a":1}', ["Webhook-Id: 1"], headers={"X-Own": "yes"})).ok
    [request] = receiver.requests
    assert (request.line, request.body) == ("POST /h HTTP/1.1", b'{"a":1}')
    assert request.headers == {
        "host": f"hooks.arauto.test:{receiver.port}",
        "user-agent": f"Arauto/{VERSION}",
        "content-type": "application/json",
        "content-length": "7",
        "webhook-id": "1",
        "x-own": "yes",
    }


@pytest.mark.parametrize("tls", [True, False])
async def test_the_target_is_sent_as_registered(lab, either_way, tls):
    receiver = lab.receiver(tls=tls)
    targets = ["/h?sig=a%2Fb%3D", "/a%2fb?x=%2f", "/h?", "//a//b/", "/a;b=c", "/?a[]=1&b={x}|+", "/%zz", "/"]
    for target in targets:
        url = parse_url(f"https://hooks.example{target}", AddressPolicy([], False), max_length=99).url
        assert (await lab.post(receiver.url(url.removeprefix("https://hooks.example")))).ok
    assert [request.line for request in receiver.requests] == [f"POST {each} HTTP/1.1" for each in targets]


async def test_bodies_arrive_unchanged_one_after_another(lab):
    receiver = lab.receiver()
    bodies = [b"{}", b"", b"a\0b\xff", bytes(range(256)) * 16_384, "ação 😱".encode()]
    for body in bodies:
        assert (await lab.post(receiver.url(), body)).ok
    assert [request.body for request in receiver.requests] == bodies
    assert not any("expect" in request.headers for request in receiver.requests)
    assert len(receiver.connections) == 1


@pytest.mark.parametrize("value", ["a\r\nX-Extra: 1", "a\nb", "a\rb", "a\0b", "a\r\n", "\ud800"])
async def test_a_header_that_would_break_the_request_is_refused(lab, value):
    receiver = lab.receiver()
    outcomes = [
        await lab.post(receiver.url(), headers={"X-Own": value}),
        await lab.post(receiver.url(), headers={f"X-{value}": "1"}),
        await lab.post(receiver.url(), lines=[f"X-Event: {value}"]),
    ]
    assert [outcome.error_code for outcome in outcomes] == ["request"] * 3
    assert receiver.connections == []


async def test_empty_unusual_and_overriding_headers_are_sent(lab):
    receiver = lab.receiver()
    own = {"X-Own": "", "Accept": "text/plain"}
    await lab.post(receiver.url(), lines=["X-Empty: ", "X-Name: ação", "User-Agent: Shop/1"], headers=own)
    expected = {"x-own": "", "accept": "text/plain", "x-empty": "", "x-name": "ação", "user-agent": "Shop/1"}
    assert expected.items() <= receiver.requests[0].headers.items()


async def test_basic_auth_and_headers_stay_with_their_endpoint(lab):
    receiver = lab.receiver()
    await lab.post(receiver.url(), basic_auth=("ana", "p@ss:é"), headers={"authorization": "x", "X-Own": "1"})
    await lab.post(receiver.url())
    first, second = receiver.requests
    scheme, credentials = first.headers["authorization"].split()
    assert (scheme, b64decode(credentials).decode()) == ("Basic", "ana:p@ss:é")
    assert not {"authorization", "x-own"} & second.headers.keys()


async def test_cookies_are_never_sent_back(lab):
    receiver = lab.receiver(answer(200, b"", "Set-Cookie: a=b; Path=/"))
    for path in ("/a", "/a", "/b"):
        await lab.post(receiver.url(path, "hooks.arauto.test"))
    assert ["cookie" in request.headers for request in receiver.requests] == [False] * 3


async def test_concurrent_requests_get_their_own_answers(lab, either_way):
    receivers = [lab.receiver(lambda request: answer(200, request.body)) for _ in range(3)]
    routes = [lab.route(receiver.url()) for receiver in receivers]
    for _ in range(3):
        outcomes = await asyncio.gather(*(lab.post(routes[n % 3], b"%d" % n) for n in range(45)))
        assert [outcome.response for outcome in outcomes] == [str(n) for n in range(45)]
    assert [len(receiver.requests) for receiver in receivers] == [45] * 3
