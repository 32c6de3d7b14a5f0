"""Arauto's own check of a received request."""

import json

import pytest

from arauto.contracts import Secret, VerificationError
from tests.contracts.rendering import BUILT_IN, DATA, NOW, URL, load_own, render
from tests.support import verifiers

ALSO_STANDARD = """
[headers]
webhook-id = "{id}"
webhook-timestamp = "{sent_at.unix}"

[signatures.standard]
header = "webhook-signature"
signs = "{id}.{sent_at.unix}.{body}"
value = "{signatures}"
each = "v1,{signature}"
separator = " "
encoding = "base64"
key = "secret_base64"
"""
SECRET = Secret("whsec_" + "abcd" * 12, "key1")


def reason(contract, headers, body, secrets=SECRET.value, **options):
    with pytest.raises(VerificationError) as error:
        contract.verify(headers, body, secrets, **{"now": NOW, "url": URL} | options)
    return error.value.reason


@pytest.mark.parametrize("name", sorted(BUILT_IN))
def test_it_reads_what_the_contract_renders(name):
    contract = BUILT_IN[name]
    id = contract.fresh_id(NOW)
    headers, body = render(contract, [SECRET], id=id)
    shouted = {name.upper(): value for name, value in headers.items()}
    verified = contract.verify(shouted, body, ["another", f"{SECRET.value}\n"], now=NOW, url=URL)
    assert (verified.id, verified.type) == (id, None if name == "svix" else "order.created")
    assert verified.data == json.loads(DATA)
    assert reason(contract, headers, body.replace(b"1.10", b"1.11")) == "mismatch"
    assert reason(contract, headers, body, "another") == "mismatch"
    assert reason(contract, {}, body) == "missing_header"


@pytest.mark.parametrize("name", ["codewo", "safemarketing", "standard", "svix", "stripe", "slack"])
def test_a_request_lasts_five_minutes_either_way(name):
    contract = BUILT_IN[name]
    request = render(contract, [SECRET])
    for shift in (-300_000, 300_000):
        assert contract.verify(*request, SECRET.value, now=NOW + shift).sent_at == NOW - 123
    assert reason(contract, *request, now=NOW + 301_000) == "too_old"
    assert reason(contract, *request, now=NOW - 301_000) == "too_new"


@pytest.mark.parametrize("secrets", ["", " ", [], [None], "whsec_"])
def test_an_empty_secret_accepts_nothing(secrets):
    contract = BUILT_IN["codewo"]
    assert reason(contract, *render(contract, [Secret("")]), secrets) == "setup"


@pytest.mark.parametrize(
    "header", ["v1=00", "t=,v1=00", "t=1e9,v1=00", "t=1,v1=é", "t=1," + "v" * 9000], ids=len
)
def test_a_malformed_header_is_named_as_such(header):
    assert reason(BUILT_IN["codewo"], {"X-Codewo-Signature": header}, b"{}") == "malformed_header"


def test_the_id_comes_from_the_signed_body():
    contract = BUILT_IN["codewo"]
    headers, body = render(contract, [SECRET], id="signed")
    assert (
        contract.verify(headers | {"X-Codewo-Delivery": "other"}, body, SECRET.value, now=NOW).id == "signed"
    )


@pytest.mark.parametrize(
    "value", ["{key_id}:{signature}", "{sent_at}:{signature}:{id}", "{signature}.{type}"]
)
def test_a_header_comes_apart_although_its_values_hold_its_separator(value):
    text = f'extends = "cortecloud"\nheaders.X-Ref = "{{type}}-{{id}}"\nsignatures.main.value = "{value}"'
    contract = load_own(text)
    request = render(contract, [Secret(SECRET.value, "a:b")], id="c-d")
    assert contract.verify(*request, {"a:b": SECRET.value}, now=NOW, url=URL).id == "c-d"


def test_key_ids_urls_and_client_keys():
    contract = BUILT_IN["cortecloud"]
    request = render(contract, [SECRET], client_key="mine")
    assert contract.verify(*request, {"key1": SECRET.value}, now=NOW, url=URL, client_key="mine").id
    assert reason(contract, *request, {"key2": SECRET.value}) == "unknown_key"
    assert reason(contract, *request, url=URL + "/other") == "mismatch"
    assert reason(contract, *request, url=None) == "setup"
    assert reason(contract, *request, client_key="other") == "mismatch"
    assert reason(contract, *render(contract, [SECRET]), client_key="mine") == "missing_header"


@pytest.mark.parametrize("old", ["codewo", "safemarketing", "cortecloud", "shopify", "slack", "stripe"])
def test_standard_webhooks_beside_an_old_scheme(old):
    contract = load_own(f'extends = "{old}"\n{ALSO_STANDARD}')
    secret = contract.new_secret(NOW)
    request = render(contract, [secret])
    options = request._asdict() | {"url": URL, "now": NOW}
    assert verifiers.verify(old, **options, secret=contract.shown_secret(secret))
    for_library = contract.shown_secret(secret, "standard")
    assert verifiers.verify("standard", **options, secret=for_library)
    assert contract.verify(*request, secret.value, now=NOW, url=URL).sent_at
    assert contract.verify(*request, for_library, now=NOW, url=URL, signature="standard").sent_at


def test_removing_the_signature_that_has_the_time_does_not_allow_a_replay():
    contract = load_own(f'extends = "github"\n{ALSO_STANDARD}')
    headers, body = render(contract, [SECRET])
    del headers["webhook-signature"]
    assert reason(contract, headers, body) == "missing_header"
    assert contract.verify(headers, body, SECRET.value, now=NOW, signature="main").id
    assert reason(contract, headers, body, signature="other") == "setup"
