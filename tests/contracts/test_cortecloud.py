"""A signature over the URL and an id derived from the event."""

import hashlib
import json
import random
import re
from urllib.parse import urlencode

import pytest

from arauto.contracts import Secret
from arauto.contracts.urls import sorted_query
from arauto.errors import Invalid
from tests.contracts.rendering import BUILT_IN, NOW, admit, check_endpoint, render
from tests.support import verifiers

CONTRACT = BUILT_IN["cortecloud"]
SECRET = Secret("sb_ws_exemplo", "sb_wk_exemplo")
TYPE = "service.status_changed"
HOST = "https://erp.example.com"
ORDINARY = [
    "",
    "/h?central=01&x=a+b",
    ":8443/h",
    "/h?empty=&bare&a=1",
    "/h?k=2&k=10&k=1",
    "/h?nome=a%C3%A7%C3%A3o&cidade=S%C3%A3o%20Paulo",
    "/h?sig=a%2Fb%3D&mark=!*()~",
    "/integra%C3%A7%C3%A3o/",
]
DISPUTED = {
    "/h?b=1&A=2&a=3": "A, a",
    "/h?clientId=1&client_secret=2": "clientId, client_secret",
    "/h?k=a&k=B": "k",
}


@pytest.fixture(scope="module")
def node_reading():
    urls = [HOST + tail for tail in (*ORDINARY, *DISPUTED)]
    return dict(zip(urls, verifiers.node_readings(urls), strict=True))


def signed_by(reading, url, query_order=None):
    headers, body = render(CONTRACT, [SECRET], url=url, query_order=query_order)
    return verifiers.cortecloud_signature(reading, body, SECRET.value) in headers["Authorization"]


def event_id(data=None, **changes):
    text = json.dumps({"service_id": 456, "status": 6, "old_status": 4} | (data or {})).encode()
    fields = {"environment": "production", "tenant": "acme", "type": TYPE, "occurred_at": NOW, "now": NOW}
    return CONTRACT.event_id(data=admit(CONTRACT, text, TYPE), **fields | changes)


def test_the_published_example_is_reproduced_to_the_digit():
    headers, body = render(
        CONTRACT,
        [SECRET],
        url=f"{HOST}/webhooks/cortecloud",
        client_key="token-do-cliente",
        id="3f3584f349fc00fc06ad324d89bf976fac5dc0df043c3fe43868ad5b175aed98",
        type=TYPE,
        data=CONTRACT.event_types[TYPE].example,
        occurred_at=1_785_844_800_987,
    )
    assert (
        hashlib.sha256(body).hexdigest() == "56cb1342b58572a917c94c09174ccbc794300b7fc3bd26c78b8950ce39b5631a"
    )
    assert headers["Authorization"] == (
        'SB1-HMAC-SHA256 api-key="sb_wk_exemplo", signed-headers="host", '
        'signature="b184a379ea64a2af1210c4dd04e703b16f44e5227bc6c51f01b452f0c98020c6"'
    )
    token = "sha256=9608c5ca6278ceba4f977d55908b150b3d940e2cb6beb9945b41d00f3de4c962"
    assert headers["X-Webhook-Client-Token"] == token


def test_no_client_key_means_no_token():
    assert "X-Webhook-Client-Token" not in render(CONTRACT, [SECRET]).headers


@pytest.mark.parametrize("url", [HOST + tail for tail in ORDINARY])
def test_an_ordinary_url_verifies_under_both_readings(url, node_reading):
    check_endpoint(CONTRACT, url)
    assert signed_by(verifiers.python_reading(url), url)
    assert signed_by(node_reading[url], url)


@pytest.mark.parametrize(("tail", "names"), DISPUTED.items())
def test_a_disputed_query_needs_an_order(tail, names, node_reading):
    url = HOST + tail
    with pytest.raises(Invalid, match=f"{names} .*query_order") as refusal:
        check_endpoint(CONTRACT, url)
    assert refusal.value.field == "query_order"
    for order in ("locale", "codepoint"):
        check_endpoint(CONTRACT, url, query_order=order)
        assert signed_by(node_reading[url], url, order) == (order == "locale")
        assert signed_by(verifiers.python_reading(url), url, order) == (order == "codepoint")


def test_the_two_orders():
    assert sorted_query("b=1&A=2&a=3", "locale") == "a=3&A=2&b=1"
    assert sorted_query("b=1&A=2&a=3", "codepoint") == "A=2&a=3&b=1"


def test_the_locale_order_is_nodes_wherever_one_is_given():
    rng = random.Random(1)
    alphabets = ["aAbB_-01", "aáàâãAÁÃcçÇeéêoõ", "".join(map(chr, range(32, 127))), "aZñüåßøяЯ日😱\u0301"]

    def text(alphabet):
        return "".join(rng.choices(alphabet, k=rng.randint(0, 3)))

    queries = [urlencode([(text(a), text(a)) for _ in range(3)]) for a in alphabets for _ in range(500)]
    readings = verifiers.node_readings([f"{HOST}/?{query}" for query in queries])
    for n, (query, (_, expected, _)) in enumerate(zip(queries, readings, strict=True)):
        try:
            assert sorted_query(query, "locale") == expected
        except Invalid:
            assert n >= 1500, "ASCII and Portuguese can always be sorted"


@pytest.mark.parametrize(("typed", "spelling"), [("/a/../b", "/b"), ("/integração", "/integra%C3%A7%C3%A3o")])
def test_a_path_with_two_spellings_is_refused_with_the_right_one(typed, spelling):
    with pytest.raises(Invalid, match=re.escape(HOST + spelling)):
        check_endpoint(CONTRACT, HOST + spelling, typed_url=HOST + typed)
    check_endpoint(BUILT_IN["standard"], HOST + spelling, typed_url=HOST + typed)


def test_the_hosts_case_and_default_port_do_not_count():
    check_endpoint(CONTRACT, f"{HOST}/h", typed_url=" HTTPS://ERP.Example.com:443/h")
    assert signed_by(["/h", "", "erp.example.com"], "https://ERP.Example.com:443/h")


def test_changes_to_one_service_in_one_second_share_an_id():
    assert (
        event_id()
        == hashlib.sha256(b'["production","acme","service.status_changed",456,1790609483]').hexdigest()
    )
    assert event_id({"status": 7}, occurred_at=NOW + 876, now=NOW + 5000) == event_id()
    assert event_id({"service_id": 456.0}) == event_id()


def test_any_other_change_has_another_id():
    others = [{"environment": "staging"}, {"tenant": "other"}, {"type": "a.b"}, {"occurred_at": NOW + 877}]
    assert len({event_id(), event_id({"service_id": 457}), *(event_id(**other) for other in others)}) == 6


def test_an_id_comes_from_its_own_data_whatever_was_admitted_last():
    expected = event_id()
    event_id({"service_id": 1})
    fields = {"environment": "production", "tenant": "acme", "type": TYPE, "occurred_at": NOW, "now": NOW}
    assert CONTRACT.event_id(data=b'{"service_id":456}', **fields) == expected


def test_the_time_of_the_change_is_required():
    with pytest.raises(Invalid) as refusal:
        event_id(occurred_at=None)
    assert refusal.value.field == "occurred_at"
