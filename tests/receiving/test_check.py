import json
import socket
import threading

import pytest

from arauto.receive import VerificationError, Verifier
from tests.receiving.receivers import SECRET, HandWritten, serving
from tests.receiving.signing import BUILT_IN, CONTRACTS, FOLDER, URL, arauto
from tests.support import verifiers

FORGERIES = {"changed body", "wrong secret", "missing signature", "short signature", "old timestamp"}
FLAWS = {
    None: set(),
    "verifies nothing": FORGERIES,
    "answers 200 to forgeries": FORGERIES,
    "verifies only if signed": {"missing signature"},
    "crashes with no signature": {"missing signature"},
    "ignores the time": {"old timestamp"},
    "compares a prefix": {"short signature"},
    "reads the first signature": {"two signatures, yours last"},
    "reads the last signature": {"two signatures, yours first"},
    "escapes accents again": {"accents", "exact digits"},
    "writes numbers again": {"exact digits"},
    "reads ASCII": {"accents"},
    "refuses new fields": {"unknown field", "exact digits"},
    "refuses new types": {"unknown type"},
    "refuses repeats": {"repeat", "concurrent repeats"},
    "looks up and then inserts": {"concurrent repeats"},
    "refuses everything": {"valid event"},
    "redirects": {"valid event"},
}


def check(url, *options):
    result = arauto("check", url, "--json", *options)
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["passed"] else 1)
    return {one["name"]: one for one in report["checks"]}


def failed(checks):
    return {name for name, one in checks.items() if one["outcome"] == "fail"}


def by(verifier):
    def answer(path, headers, body):
        try:
            verifier.verify(headers, body)
        except VerificationError:
            return 401
        return 204

    return answer


@pytest.mark.parametrize("flaw", FLAWS)
def test_each_flaw_fails_its_own_checks_and_no_other(flaw):
    with serving(HandWritten(flaw)) as url:
        assert failed(check(url, "--contract", "codewo", "--secret", SECRET)) == FLAWS[flaw]


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_independent_receiver_passes_every_check_that_applies(name):
    contract = CONTRACTS[name]
    secret, client_key = contract.new_secret(0), "own key" if contract.takes_client_key else None

    def answer(path, headers, body):
        known = {"secret": secret.value, "key_id": secret.key_id, "client_key": client_key, "url": URL}
        return 200 if verifiers.verify(name, headers=dict(headers), body=body, **known) else 401

    options = ["--key-id", secret.key_id, "--client-key", client_key] if client_key else []
    with serving(answer) as url:
        checks = check(url, "-c", name, "-s", secret.value, "--url", URL, *options)
    assert {one["outcome"] for one in checks.values()} == {"pass"}
    assert ("old timestamp" in checks) == (name not in ("cortecloud", "github", "shopify"))
    assert ("two signatures, yours last" in checks) == (name in ("codewo", "standard", "stripe", "svix"))
    assert ("unknown type" in checks) == (name != "svix")
    assert ("wrong client key" in checks) == (name == "cortecloud")


def test_a_receiver_that_ignores_the_client_key_is_caught():
    options = ["-c", "cortecloud", "-s", "s", "--key-id", "k", "--client-key", "c", "--url", URL]
    with serving(by(Verifier("cortecloud", "s", url=URL))) as url:
        assert failed(check(url, *options)) == {"wrong client key"}


@pytest.mark.parametrize(("name", "algorithm"), [("edwards", "ed25519"), ("odd", "hmac")])
def test_a_user_s_own_contract_is_checked(name, algorithm):
    contract = CONTRACTS[name]
    secret = contract.new_secret(0, algorithm)
    options = ["-c", name, "--contracts-dir", FOLDER, "-s", secret.value, "--url", URL]
    with serving(by(Verifier(contract, contract.shown_secret(secret), url=URL))) as url:
        checks = check(url, *options, *(["--key-id", secret.key_id] if secret.key_id else []))
    assert {one["outcome"] for one in checks.values()} == {"pass"}


def test_the_receiver_gets_test_events_with_its_own_header_and_attributes():
    got = []
    options = [
        "-c",
        "cortecloud",
        "-s",
        "s",
        "--key-id",
        "k",
        "--attribute",
        "company_id=7",
        "-H",
        "X-Own: 1",
    ]
    with serving(lambda *request: got.append(request) or 200) as url:
        check(f"{url.removeprefix('http://')}/in?x=1", *options)
    facts = {(path, headers["X-Own"], json.loads(body)["company_id"]) for path, headers, body in got}
    assert facts == {("/in?x=1", "1", 7)}
    assert {json.loads(body)["data"]["service_id"] for _, _, body in got} == {0}


def test_a_slow_receiver_fails_at_the_contract_s_timeout(tmp_path):
    (tmp_path / "quick.toml").write_text('extends = "codewo"\ndelivery.timeout = "50ms"')
    release = threading.Event()
    with serving(lambda *_: release.wait(60) and 200) as url:
        checks = check(url, "-c", tmp_path / "quick.toml", "-s", SECRET)
        release.set()
    assert "No answer within 0.05 s" in checks["valid event"]["problem"]
    assert checks["changed body"]["outcome"] == "skipped"


def test_a_closed_port_is_reported():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        checks = check(f"127.0.0.1:{reserved.getsockname()[1]}", "-c", "codewo", "-s", SECRET)
    assert checks["valid event"]["problem"].startswith("No answer")


def test_the_report_gives_advice_and_shows_an_answer_as_text():
    with serving(HandWritten("refuses new types")) as url:
        result = arauto("check", url, "-c", "codewo", "-s", SECRET)
    assert result.exit_code == 1
    assert "FAIL  unknown type" in result.stdout
    assert r"It was refused (\x1b[2Jsaid). Answer 2xx to a type that you do not know." in result.stdout
    assert "13 of 14 passed" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ftp://127.0.0.1/", "-s", "s"], "not a port, or an http"),
        (["1", "-c", "cortecloud", "-s", "s"], "--key-id"),
        (["1", "-s", "whpk_AAAA"], "public key"),
        (["1", "-c", "codewo", "-s", "s", "--type", "order.creted"], "order.created"),
        (["1", "-c", "codewo", "-s", "s", "--attribute", "a=1"], "attributes: none"),
        (["1", "-c", "codewo", "-s", "s", "-H", "Content-Length: 2"], "comes from the body"),
        (["1", "-c", "cortecloud", "-s", "s", *["--attribute", "company_id=1"] * 2], "given twice"),
    ],
)
def test_bad_options_are_refused_before_anything_is_sent(arguments, words):
    assert words in str(arauto("check", *arguments).exception)
