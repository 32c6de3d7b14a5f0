"""The guide's code against requests that a live server would be slow to produce, and users' own contracts."""

from dataclasses import replace

import pytest

from arauto.clock import MINUTE, Clock
from arauto.contracts import Secret
from arauto.guide import LANGUAGES
from arauto.guide.example import Example, split_headers
from tests.receiving.forgeries import variations
from tests.receiving.signing import CONTRACTS, Signed, sign

DATA = '{"name":"Conceição 😀 a/b","price":1.5,"empty":{}}'.encode()


def cases(name):
    contract, now = CONTRACTS[name], Clock().now()
    for algorithm in contract.algorithms:
        new, old = contract.new_secret(now, algorithm), contract.new_secret(now)
        yield from variations(sign(name, secrets=[new], data=DATA))
        if contract.allows_overlap:
            both = sign(name, secrets=[new, old], data=DATA)
            yield f"rotation, new {algorithm}", both, True
            yield f"rotation, old beside {algorithm}", replace(both, secret=old.value), True
    for age in (contract.tolerance + 3 * MINUTE, -contract.tolerance - 3 * MINUTE):
        yield f"signed {age} ms ago", sign(name, at=now - age), not contract.wire.signs_time
    yield "half a minute ahead", sign(name, at=now + MINUTE // 2), True
    for url in ("https://hooks.example/", "https://hooks.example/h?a=2&a=1&b", "https://[2001:db8::1]:444/h"):
        yield url, sign(name, url=url), True
    if "ed25519" in contract.algorithms:
        public = contract.shown_secret(contract.new_secret(now, "ed25519"))
        yield "the public key as an HMAC key", sign(name, secrets=[Secret(public)]), False


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_code_accepts_genuine_requests_and_no_others(interpreters, language):
    assert interpreters.misjudged(language, [case for name in CONTRACTS for case in cases(name)]) == []


def sorted_by(order, query):
    contract, url = CONTRACTS["cortecloud"], f"https://hooks.example/h?{query}"
    example = Example(contract)
    signer = contract.bind(url=url, secrets=[example.secret], client_key=None, query_order=order)
    sent = signer.render(example.message(), example.at)
    return Signed(
        "cortecloud", split_headers(sent), sent.body, example.secret.value, example.secret.key_id, url
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_code_sorts_a_disputed_query_by_code_point(interpreters, language):
    request = sorted_by("codepoint", "b=1&A=2&a=3&%F0%9F%98%80=1&%EF%BD%9E=2")
    assert interpreters.misjudged(language, [("disputed query", request, True)]) == []


def test_the_node_code_sorts_by_locale_when_told_to(interpreters):
    queries = ("b=1&A=2&a=3", "clientId=1&client_secret=2", "n=z&n=%C3%A7&n=D")
    cases = [
        (f"{query} by {order}", sorted_by(order, query), order == "locale")
        for query in queries
        for order in ("locale", "codepoint")
    ]
    assert interpreters.misjudged("javascript", cases, "locale") == []


def test_the_go_code_is_formatted(interpreters):
    assert interpreters.call("gofmt", "-d", *CONTRACTS) == ""
