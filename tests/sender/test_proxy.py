import pytest

from arauto.delivery.route import basic
from arauto.errors import SetupError

HOST = "hooks.arauto.test"


@pytest.mark.parametrize("tls", [True, False], ids=["https", "http"])
async def test_the_proxy_gets_the_checked_address_and_none_of_the_request(lab, tls):
    proxy, receiver = lab.proxy(), lab.receiver(address="127.0.0.2", tls=tls)
    lab.dns.names[HOST] = ["127.0.0.2"]
    # The proxy's own address is outside the allowed network: it is the operator's choice.
    lab.sender("127.0.0.2/32", proxy=f" http://ops:p%40ss@127.0.0.1:{proxy.port} ")
    for _ in range(2):
        assert (await lab.post(receiver.url(host=HOST), headers={"X-Own": "1"}, basic_auth=("a", "b"))).ok
    [connect] = proxy.requests
    assert connect.line == f"CONNECT 127.0.0.2:{receiver.port} HTTP/1.1"
    assert connect.headers["proxy-authorization"] == basic("ops", "p@ss")
    assert not {"x-own", "authorization"} & connect.headers.keys()
    assert not any(name.startswith("proxy") for request in receiver.requests for name in request.headers)


async def test_a_proxy_that_speaks_tls(lab):
    proxy = lab.proxy(tls=True)
    lab.sender(proxy=proxy)
    assert (await lab.post(lab.receiver().url(host=HOST))).ok
    assert len(proxy.requests) == 1


@pytest.mark.parametrize(("status", "own_fault"), [(403, False), (502, False), (407, True)])
async def test_a_refusal_by_the_proxy_is_not_the_endpoints_answer(lab, status, own_fault):
    proxy = lab.proxy()
    proxy.refusal = status
    lab.sender(proxy=f"ops:proxy-password@127.0.0.1:{proxy.port}")
    outcome = await lab.post(lab.receiver().url())
    assert (outcome.status_code, outcome.error_code, outcome.error_detail) == (None, "proxy", str(status))
    assert outcome.own_fault == own_fault
    assert "proxy-password" not in repr(outcome)


@pytest.mark.parametrize("drops", [False, True], ids=["refuses", "drops"])
async def test_a_proxy_that_is_down_is_our_fault_and_is_not_bypassed(lab, drops):
    receiver = lab.receiver()
    lab.sender(proxy=f"127.0.0.1:{lab.black_hole('127.0.0.1') if drops else lab.closed_port()}")
    outcome = await lab.post(receiver.url(), timeout=300)
    assert (outcome.error_code, outcome.own_fault, receiver.connections) == ("proxy", True, [])


async def test_an_endpoint_that_is_silent_behind_the_proxy_is_charged(lab):
    lab.sender(proxy=lab.proxy())
    outcome = await lab.post(f"https://127.0.0.1:{lab.black_hole('127.0.0.1')}/", timeout=700)
    assert (outcome.error_code, outcome.own_fault) == ("timeout", False)


async def test_proxy_variables_are_ignored(lab, monkeypatch):
    ignored, chosen = lab.proxy(), lab.proxy()
    for name in ("http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{ignored.port}")
    for proxy, exempt in ((None, ""), (chosen, "*")):
        monkeypatch.setenv("no_proxy", exempt)
        monkeypatch.setenv("NO_PROXY", exempt)
        lab.sender(proxy=proxy)
        for tls in (True, False):
            assert (await lab.post(lab.receiver(tls=tls).url())).ok
    assert (len(ignored.connections), len(chosen.connections)) == (0, 2)


async def test_another_kind_of_proxy_is_a_setup_error(lab):
    with pytest.raises(SetupError, match="ARAUTO_PROXY") as error:
        lab.sender(proxy="socks5://ops:proxy-password@127.0.0.1")
    assert "proxy-password" not in str(error.value)
