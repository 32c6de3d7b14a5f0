from contextlib import suppress
from ipaddress import ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arauto.delivery.addresses import AddressPolicy
from arauto.delivery.urls import parse_url
from arauto.errors import Invalid

PUBLIC = AddressPolicy([], allow_http=False)


def parse(typed, policy=PUBLIC):
    return parse_url(typed, policy, max_length=400)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" HTTPS://Hooks.Example:443/h ", "https://hooks.example/h"),
        ("\u200bhttps://hooks.example/h\r\n", "https://hooks.example/h"),
        ("https://hooks.example", "https://hooks.example/"),
        ("https://hooks.example?a=1", "https://hooks.example/?a=1"),
        ("https://hooks.example/h?sig=a%2Fb%3D&x=%2f", "https://hooks.example/h?sig=a%2Fb%3D&x=%2f"),
        ("https://hooks.example:8443/h#part", "https://hooks.example:8443/h"),
        ("https://hooks.example/a b/ação", "https://hooks.example/a%20b/a%C3%A7%C3%A3o"),
        ("https://faß.example/", "https://xn--fa-hia.example/"),
        ("https://hooks.example./", "https://hooks.example./"),
        ("https://my_app.hooks.example/", "https://my_app.hooks.example/"),
        (f"https://{'a' * 63}.example/", f"https://{'a' * 63}.example/"),
        ("https://[2606:4700:0::1111]/", "https://[2606:4700::1111]/"),
    ],
)
def test_a_url_is_normalised(typed, url):
    assert parse(typed) == (url, None)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "must start with https"),
        ("hooks.example/h", "must start with https"),
        ("ftp://hooks.example/", "must start with https"),
        ("http://hooks.example/", "plain http"),
        ("https://", "host or port"),
        ("https://hooks.example:65536/", "host or port"),
        ("https://hooks.example:0/", "between 1 and 65535"),
        ("https://a..b.example/", "empty label"),
        ("https://.a.example/", "empty label"),
        ("https://a.example../", "empty label"),
        (f"https://{'a' * 64}.example/", "longer than 63"),
        (f"https://{'abcdefghi.' * 26}example/", "longer than 253"),
        ("https://*.example/", "only letters"),
        ("https://hooks.example/" + "a" * 400, "longer than 400"),
        ("https://hooks.example/" + "é" * 100, "longer than 400"),
        *[(f"https://hooks.example/a{control}b", "control character") for control in "\0\t\r\n\x7f\x85"],
        *[
            (f"https://{host}/", "a loopback address")
            for host in ("127.0.0.1", "127.1", "2130706433", "0x7f.1", "0177.0.0.1", "①②⑦.0.0.1", "[::1]")
        ],
        ("https://[::ffff:127.0.0.1]/", "a loopback address"),
        ("https://hooks.example@10.0.0.1/", "a private address"),
        ("https://10.0.0.1\\@hooks.example/", "a private address"),
        *[
            (f"https://{host}/", "not a public name")
            for host in ("localhost", "LOCALHOST.", "a.localhost", "intranet", "db.internal", "a.onion")
        ],
        ("https://a%3Ab:c@hooks.example/", "colon"),
        ("https://a:b%0D%0A@hooks.example/", "plain UTF-8"),
        ("https://a:%FF@hooks.example/", "plain UTF-8"),
    ],
)
def test_a_url_is_refused_with_the_cause(typed, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        parse(typed)
    assert refusal.value.field == "url"


@pytest.mark.parametrize(
    ("userinfo", "credentials"),
    [("ana:p%40ss:é", ("ana", "p@ss:é")), ("ana:p@ss", ("ana", "p@ss")), ("token", ("token", ""))],
)
def test_credentials_leave_the_url(userinfo, credentials):
    assert parse(f"https://{userinfo}@hooks.example/h") == ("https://hooks.example/h", credentials)


@pytest.mark.parametrize("url", ["http://localhost:3000/", "http://127.0.0.1/", "https://billing/"])
def test_the_operator_can_allow_local_urls(url):
    assert parse(url, AddressPolicy([ip_network("127.0.0.0/8")], allow_http=True)).url == url


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["", "a.example", "a.example/"]), st.text("a1.:/?#@%[]\\ ß{}\t", max_size=12))
def test_any_text_is_refused_or_normalises_to_a_fixed_point(start, rest):
    url = None
    with suppress(Invalid):
        url = parse(f"https://{start}{rest}").url
    assert url is None or parse(url) == (url, None)
