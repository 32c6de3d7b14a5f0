"""The request that each built-in contract renders, and who accepts it."""

import json
import re
import time
import uuid
from pathlib import Path

import pytest

from arauto.contracts import Secret
from arauto.errors import Invalid
from arauto.version import VERSION
from tests.contracts.rendering import BUILT_IN, DATA, NOW, URL, load_own, message, render, sent
from tests.support import verifiers

GOLDEN = Path(__file__).parent / "golden"
ULID, UUID = "01M3MA8R8GT3V6W9X2Y5Z8A1BC", "0b8f6a3e-6c1d-4e0a-9d7b-2f1c5a9e8b41"
KSUID = "2nEfCvXk1aB9cD8eF7gH6iJ5kL4"
IDS = {
    "codewo": ULID,
    "cortecloud": "0123456789abcdef" * 4,
    "github": UUID,
    "safemarketing": UUID,
    "shopify": UUID,
    "slack": f"Ev{ULID}",
    "standard": f"msg_{ULID}",
    "stripe": f"evt_{KSUID}",
    "svix": f"msg_{KSUID}",
}
SECRET = Secret("whsec_" + "ZXhhbXBsZSBrZXkh" * 3, "sb_wk_example")
every_contract = pytest.mark.parametrize("name", sorted(BUILT_IN))


def golden_request(name):
    return render(BUILT_IN[name], [SECRET], id=IDS[name], client_key="client key")


def as_text(request):
    lines = "".join(f"{name}: {value}\n" for name, value in request.headers.items())
    lines = re.sub(r"(X-SafeMarketing-Delivery: )[-0-9a-f]{36}", r"\1<uuid>", lines)
    return f"{lines.replace(f'Arauto/{VERSION}', 'Arauto/<version>')}\n{request.body.decode()}\n"


@every_contract
def test_the_request_is_the_golden_one_and_a_receiver_accepts_it(name):
    request = golden_request(name)
    assert as_text(request) == (GOLDEN / f"{name}.txt").read_text(encoding="utf-8")
    assert verifiers.verify(
        name, **request._asdict(), secret=SECRET.value, url=URL, client_key="client key", now=NOW
    )


@every_contract
def test_a_receiver_on_the_wall_clock_accepts_the_request_and_no_altered_one(name):
    contract, now = BUILT_IN[name], int(time.time() * 1000)
    secret = contract.new_secret(now)
    headers, body = render(contract, [secret], now=now)
    right = {"headers": headers, "body": body, "secret": secret.value, "url": URL, "key_id": secret.key_id}
    assert verifiers.verify(name, **right)
    assert not verifiers.verify(name, **right | {"body": body.replace(b"1.10", b"1.11")})
    assert not verifiers.verify(name, **right | {"secret": contract.new_secret(now).value})
    assert not verifiers.verify(name, **right | {"headers": {}})


@pytest.mark.parametrize("name", ["codewo", "safemarketing", "standard", "svix", "stripe", "slack"])
def test_each_attempt_is_signed_afresh(name):
    contract = BUILT_IN[name]
    signer = contract.bind(url=URL, secrets=[SECRET], client_key=None, query_order=None)
    event, later = message(contract), NOW + 301_000
    first, second = (sent(signer.render(event, now))._asdict() for now in (NOW, later))
    assert not verifiers.verify(name, **first, secret=SECRET.value, url=URL, now=later)
    assert verifiers.verify(name, **second, secret=SECRET.value, url=URL, now=later)


def test_stripes_library_builds_an_event():
    import stripe

    headers, body = render(BUILT_IN["stripe"], [SECRET], data=b'{"object":{"id":"in_1"}}')
    event = stripe.Webhook.construct_event(body, headers["Stripe-Signature"], SECRET.value, tolerance=None)
    assert (event.type, event.data.object.id) == ("order.created", "in_1")


@pytest.mark.parametrize("name", ["svix", "github", "shopify"])
def test_the_data_is_the_whole_body(name):
    assert golden_request(name).body == DATA


@pytest.mark.parametrize("name", sorted(set(BUILT_IN) - {"codewo"}))
def test_a_retry_has_the_same_body(name):
    assert render(BUILT_IN[name], [SECRET], id=IDS[name], now=NOW + 30_000).body == golden_request(name).body


@pytest.mark.parametrize(
    ("now", "written"),
    [(NOW + 30_000, "2026-09-28T12:31:53-03:00"), (1_514_808_000_999, "2018-01-01T10:00:00-02:00")],
)
def test_codewo_stamps_each_attempt_in_sao_paulo_time(now, written):
    assert json.loads(render(BUILT_IN["codewo"], [SECRET], now=now).body)["created_at"] == written


def test_safemarketing_gives_each_attempt_a_new_uuid():
    contract = BUILT_IN["safemarketing"]
    signer = contract.bind(url=URL, secrets=[SECRET], client_key=None, query_order=None)
    event = message(contract)
    requests = [signer.render(event, NOW) for _ in range(50)]
    ids = [sent(request).headers["X-SafeMarketing-Delivery"] for request in requests]
    assert ids == [request.attempt_id for request in requests]
    assert len(set(ids)) == 50
    assert {uuid.UUID(id).version for id in ids} == {4}


def test_only_a_test_has_the_test_header():
    assert render(BUILT_IN["standard"], [SECRET], test=True).headers["webhook-test"] == "true"
    assert "webhook-test" not in golden_request("standard").headers


def test_an_attribute_stays_text_in_the_body():
    code = 'a","x":"\\ \n{id} %s ção'
    body = render(BUILT_IN["safemarketing"], [SECRET], attributes=json.dumps({"store_code": code})).body
    assert json.loads(body)["storeCode"] == code
    assert "ção".encode() in body
    assert b"\n" not in body


def test_attributes_take_the_kind_that_the_contract_declares():
    given = {"company_id": " 123 ", "company_internal_code": 7, "plan": ["pro"]}
    checked = {"company_id": 123, "company_internal_code": "7", "plan": ["pro"]}
    assert BUILT_IN["cortecloud"].check_attributes(given) == checked


@pytest.mark.parametrize("value", ["12a", "007", "", 1.5, True, [1], '1,"x":2'])
def test_an_integer_attribute_is_nothing_else(value):
    with pytest.raises(Invalid) as refusal:
        BUILT_IN["cortecloud"].check_attributes({"company_id": value})
    assert refusal.value.field == "attributes.company_id"


@pytest.mark.parametrize("value", ["a\r\nX-Other: 1", "a\n", "ação", "x" * 257])
def test_an_attribute_that_a_header_carries_must_fit_in_one(value):
    contract = load_own('extends = "standard"\ntenant.shop = "text"\nheaders.X-Shop = "{tenant.shop}"')
    assert render(contract, [SECRET], attributes='{"shop":"a b"}').headers["X-Shop"] == "a b"
    with pytest.raises(Invalid, match="header"):
        contract.check_attributes({"shop": value})
    with pytest.raises(Invalid, match="header"):
        contract.require_attributes(json.dumps({"shop": value}))


@pytest.mark.parametrize(
    ("name", "attributes", "missing"),
    [("safemarketing", "{}", "store_code"), ("cortecloud", '{"company_id":1}', "company_internal_code")],
)
def test_a_missing_attribute_is_named(name, attributes, missing):
    with pytest.raises(Invalid, match=missing):
        BUILT_IN[name].require_attributes(attributes)


@every_contract
def test_ids_are_unique_and_in_the_contracts_format(name):
    contract = BUILT_IN[name]
    ids = {contract.fresh_id(NOW) for _ in range(500)}
    assert len(ids) == 500
    assert {len(id) for id in ids} == {len(IDS[name])}
    for id in (*ids, IDS[name]):
        contract.check_id(id)
    for wrong in ("", f"{IDS[name]}\n", f"{IDS[name][:-1]}."):
        with pytest.raises(Invalid):
            contract.check_id(wrong)


def test_a_ulid_and_a_ksuid_hold_their_time():
    def number(text, digits):
        return sum(digits.index(digit) * len(digits) ** n for n, digit in enumerate(reversed(text)))

    assert number(BUILT_IN["codewo"].fresh_id(NOW)[:10], "0123456789ABCDEFGHJKMNPQRSTVWXYZ") == NOW
    base62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
    assert number(BUILT_IN["svix"].fresh_id(NOW)[4:], base62) >> 128 == NOW // 1000 - 1_400_000_000


def test_uuids_of_one_second_start_alike_and_successive_seconds_spread_out():
    new = BUILT_IN["github"].fresh_id
    ids = {new(NOW - NOW % 1000 + ms) for ms in range(1000)}
    assert (len(ids), len({id[:4] for id in ids})) == (1000, 1)
    assert {(uuid.UUID(id).version, uuid.UUID(id).variant) for id in ids} == {(4, uuid.RFC_4122)}
    assert len({new(NOW + 1000 * second)[0] for second in range(30)}) == 16
