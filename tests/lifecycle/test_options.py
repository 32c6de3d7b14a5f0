"""What enterprise receivers ask for, from the API to the wire."""

import base64
import json
import ssl
from contextlib import ExitStack, closing
from urllib.parse import parse_qs

import pytest
import trustme

from tests.sender.servers import Receiver
from tests.support.accounts import shared
from tests.support.receiver import Answer

pytestmark = shared


def with_credentials(url, credentials="us%40er:p%3Ass-w0rd"):
    return url.replace("://", f"://{credentials}@")


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


def oauth_of(a):
    return {
        "token_url": f"{a.url}-token",
        "client_id": "arauto",
        "client_secret": "cl1ent-s3cret",
        "scope": "hooks",
    }


async def everything_shown(a):
    lists = [await a.call("GET", path) for path in ("endpoints", "audit", "notices")]
    stored = await a.server.node.database.read(lambda tx: tx.all("SELECT * FROM endpoints"))
    return str([a.endpoint, await a.read(), await a.newest(), lists, stored])


@pytest.fixture
def private_receiver():
    """Starts a receiver whose certificate is from `authority`, and that demands one from `clients`."""
    with ExitStack() as stack:

        def start(authority, clients=None):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            if clients:
                clients.configure_trust(context)
                context.verify_mode = ssl.CERT_REQUIRED
            return stack.enter_context(closing(Receiver(context=context)))

        yield start


async def test_credentials_in_the_url_go_as_basic_auth_and_are_masked_everywhere(account, caplog):
    caplog.set_level("DEBUG", "arauto")
    a = await account()
    a.endpoint |= await a.change(url=with_credentials(a.url))
    a.answer(410)
    assert (await a.send()).headers["authorization"] == basic("us@er:p:ss-w0rd")
    assert a.endpoint["url"] == with_credentials(a.url, "***:***")
    shown = await everything_shown(a) + caplog.text
    assert "endpoint.paused" in shown
    assert not [text for text in ("w0rd", "us%40er", "us@er", basic("us@er:p:ss-w0rd")[6:]) if text in shown]


async def test_a_masked_url_sent_back_keeps_the_credentials_for_that_server_alone(account):
    a = await account()
    masked = (await a.change(url=with_credentials(a.url, "user:pass")))["url"]
    await a.change(url=masked, name="Renamed")
    assert (await a.send()).headers["authorization"] == basic("user:pass")
    assert (await a.change(422, url=with_credentials(a.server.url.replace("http", "https"), "***:***")))[
        "field"
    ] == "url"
    await a.change(url=a.url)
    assert "authorization" not in (await a.send()).headers


async def test_an_oauth_token_is_fetched_once_sent_as_bearer_and_replaced_after_a_401(account):
    a = await account()
    grants = [Answer(200, json.dumps({"access_token": f"t0ken-{n}"}).encode()) for n in (1, 2)]
    a.receiver.answer(*grants, path=f"{a.path}-token")
    await a.change(oauth=oauth_of(a))
    a.answer(200, 200, 401, 200)
    for _ in range(3):
        await a.publish()
    await a.advance("1m")
    assert [request.headers["authorization"] for request in a.got] == ["Bearer t0ken-1"] * 3 + [
        "Bearer t0ken-2"
    ]
    asked, _ = a.receiver.at(f"{a.path}-token")
    assert asked.headers["authorization"] == basic("arauto:cl1ent-s3cret")
    assert parse_qs(asked.body.decode()) == {"grant_type": ["client_credentials"], "scope": ["hooks"]}
    shown = await everything_shown(a)
    assert ("s3cret" in shown, "t0ken" in shown) == (False, False)
    await a.change(oauth=None)
    assert "authorization" not in (await a.send()).headers


async def test_a_refused_token_is_a_failure_that_says_so(account):
    a = await account()
    a.receiver.answer(Answer(401, b'{"error": "invalid_client"}'), path=f"{a.path}-token")
    await a.change(oauth=oauth_of(a))
    result = await a.act("test")
    assert (result["error_code"], "invalid_client" in result["error"], a.got) == ("oauth", True, [])


async def test_the_token_url_obeys_the_rules_for_urls(account):
    a = await account()
    for url in (a.url.replace("https", "http"), a.url.replace("127.0.0.1", "[::1]"), with_credentials(a.url)):
        assert (await a.refused(oauth=oauth_of(a) | {"token_url": url}))["field"] == "oauth.token_url"


async def test_credentials_are_refused_where_the_contract_signs_in_authorization(account):
    a = await account("cortecloud")
    for field, value in (("url", with_credentials(a.url)), ("oauth", oauth_of(a))):
        for problem in (await a.refused(**{field: value}), await a.change(422, **{field: value})):
            assert (problem["field"], "Authorization" in problem["detail"]) == (field, True)
            assert "w0rd" not in problem["detail"]


async def test_two_kinds_of_credentials_are_refused_together(account):
    a = await account(headers={"authorization": "Bearer 1"})
    for fields in ({"url": with_credentials(a.url)}, {"oauth": oauth_of(a)}):
        assert "Choose one" in (await a.change(422, **fields))["detail"]


async def test_a_private_ca_is_trusted_for_its_own_endpoint_alone(account, private_receiver):
    private = trustme.CA()
    url = private_receiver(private).url()
    a = await account(url=url, ca_cert=private.cert_pem.bytes().decode())
    b = await a.another(url=url)
    await a.publish()
    assert (await a.states(), await b.states()) == (["delivered"], ["pending"])
    await a.change(ca_cert=None)
    assert "certificate" in (await a.act("test"))["error"]
    assert (await a.refused(ca_cert="not a certificate"))["field"] == "ca_cert"


async def test_a_client_certificate_is_presented_for_its_own_endpoint_alone(
    account, authority, private_receiver
):
    clients = trustme.CA()
    receiver = private_receiver(authority, clients)
    leaf = clients.issue_cert("sender.arauto.test")
    cert, key = leaf.cert_chain_pems[0].bytes().decode(), leaf.private_key_pem.bytes().decode()
    a = await account(url=receiver.url(), client_cert=cert.replace("\n", "\r\n"), client_cert_key=key)
    b = await a.another(url=receiver.url())
    await a.publish()
    assert (await a.states(), await b.states()) == (["delivered"], ["pending"])
    assert [request.client_names for request in receiver.requests] == [["sender.arauto.test"]]
    assert a.endpoint["has_client_cert"]
    assert key.splitlines()[1] not in await everything_shown(a)
    other_key = clients.issue_cert("other.arauto.test").private_key_pem.bytes().decode()
    for wrong in (other_key, None):
        assert (await a.change(422, client_cert_key=wrong))["field"] == "client_cert_key"


async def test_a_filter_is_checked_when_saved_and_null_clears_an_option(account):
    a = await account(filter=" total > `100` ", event_types=[" order.* "], max_concurrency=2)
    ids = [await a.publish(data=data) for data in ({"total": 5}, {"total": "x"}, {}, {"total": 500})]
    assert a.ids == ids[3:]
    assert (await a.change(422, filter="total >"))["field"] == "filter"
    assert (await a.change(422, event_types=[]))["field"] == "event_types"
    assert (await a.change(422, url=None))["field"] == "url"
    cleared = await a.change(filter=None, event_types=None, max_concurrency=None)
    assert cleared["max_concurrency"] == 32
    assert await a.change() == cleared
    await a.send(type="any.type")
