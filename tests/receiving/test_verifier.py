import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from standardwebhooks import Webhook

import arauto.receive
from arauto.clock import MINUTE, SECOND
from arauto.errors import SetupError
from arauto.receive import VerificationError, Verifier, load_contract, verify
from tests.receiving.forgeries import variations
from tests.receiving.signing import CONTRACTS, FOLDER, URL, ManualClock, sign

AT = ManualClock().at


def check(request, **options):
    secrets = {request.key_id: request.secret} if request.key_id else request.secret
    options = {"url": request.url, "client_key": request.client_key} | options
    return verify(CONTRACTS[request.contract], request.headers, request.body, secrets, **options)


def reason(request, **options):
    try:
        check(request, **options)
    except VerificationError as error:
        return error.reason
    return None


def test_the_public_names():
    assert arauto.receive.__all__ == [
        "Backlog",
        "Event",
        "Inbox",
        "VerificationError",
        "Verifier",
        "load_contract",
        "verify",
    ]


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    names = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return {*names.split()}


HEAVY = {
    "fastapi",
    "starlette",
    "uvicorn",
    "uvloop",
    "pycurl",
    "aiodns",
    "apsw",
    "asyncpg",
    "pydantic",
    "jinja2",
    "httpx",
}


def test_a_receiver_loads_no_server_library():
    loaded = loaded_by("from arauto.receive import *; Verifier('codewo', 's'); Inbox('unused.db', 'codewo')")
    assert "arauto.receive.inbox" in loaded
    assert not loaded & {*HEAVY, "typer", "jsonschema_rs", "arauto.store", "arauto.settings"}


def test_the_commands_load_nothing_until_they_run():
    loaded = loaded_by("from arauto.cli.commands import check, contract, guide, listen, verify")
    assert not loaded & {*HEAVY, "arauto.contracts", "asyncio"}


@pytest.mark.parametrize("name", CONTRACTS)
def test_only_genuine_requests_pass(name):
    for algorithm in CONTRACTS[name].algorithms:
        signed = sign(name, secrets=[CONTRACTS[name].new_secret(0, algorithm)])
        wrong = [how for how, request, genuine in variations(signed) if (reason(request) is None) != genuine]
        assert wrong == []


def test_the_event_has_what_the_request_carried():
    request = sign("codewo", at=AT, type="order.created", data=b'{"id":7}', id="01M3MA8R8GT3V6W9X2Y5Z8A1BC")
    event = check(request, clock=ManualClock())
    assert (event.id, event.type, event.data) == ("01M3MA8R8GT3V6W9X2Y5Z8A1BC", "order.created", {"id": 7})
    assert (event.raw, event.body) == (request.body, json.loads(request.body))
    assert (event.sent_at, event.test) == (datetime(2027, 1, 15, 8, tzinfo=UTC), False)


@pytest.mark.parametrize("name", sorted(CONTRACTS.keys() - {"odd", "edwards"}))
def test_a_test_event_is_told_from_a_real_one(name):
    type, data = CONTRACTS[name].test_event(None, endpoint_id="ep", endpoint_name="n", subscribed=None)
    assert check(sign(name, type=type, data=data, test=True)).test
    assert not check(sign(name)).test


def test_a_request_signed_by_the_standard_s_own_library_passes():
    secret, now = CONTRACTS["standard"].new_secret(0).value, datetime.now(UTC)
    body = '{"type": "a.b", "data": {"n": "ç"}}'
    headers = {
        "Webhook-Id": "msg_1",
        "Webhook-Timestamp": int(now.timestamp()),
        "Webhook-Signature": Webhook(secret).sign("msg_1", now, body),
    }
    assert verify("standard", headers, body, secret).data == {"n": "ç"}


@pytest.mark.parametrize(
    ("age", "expected"),
    [
        (5 * MINUTE, None),
        (5 * MINUTE + SECOND, "too_old"),
        (-5 * MINUTE, None),
        (-5 * MINUTE - SECOND, "too_new"),
    ],
)
def test_the_window_is_five_minutes_either_way(age, expected):
    assert reason(sign("codewo", at=AT - age), clock=ManualClock()) == expected


def test_headers_and_bodies_come_in_the_forms_that_frameworks_use():
    request = sign("codewo")
    verifier = Verifier("codewo", [None, "", "whsec_previous", f" {request.secret}\n".encode()])
    forms = [
        [(name.lower().encode(), value.encode()) for name, value in request.headers.items()],
        {name: [value] for name, value in request.headers.items()},
        request.headers | {"X-Other": None},
    ]
    bodies = [bytearray(request.body), memoryview(request.body), request.body.decode()]
    for headers, body in zip(forms, bodies, strict=True):
        assert verifier.verify(headers, body).raw == request.body


def test_a_mapping_of_secrets_is_read_at_each_request():
    request, secrets = sign("cortecloud"), {}
    verifier = Verifier("cortecloud", secrets, url=URL)
    with pytest.raises(VerificationError, match="key id"):
        verifier.verify(request.headers, request.body)
    secrets[request.key_id] = request.secret
    assert verifier.verify(request.headers, request.body).type == "service.status_changed"


@pytest.mark.parametrize(
    ("name", "secrets", "options", "words"),
    [
        ("codewo", "", {}, "No secret"),
        ("codewo", None, {}, "No secret"),
        ("codewo", [" ", None], {}, "No secret"),
        ("codewo", "s", {"client_key": "k"}, "no client key"),
        ("codewo", "s", {"signature": "other"}, "no signature"),
        ("cortecloud", "s", {}, "signs the URL"),
        ("cortecloud", "s", {"url": URL, "client_key": ""}, "client key is empty"),
        ("cortecloud", "s", {"url": "https://hooks.example/?b=1&A=2&a=3"}, "query_order"),
    ],
)
def test_a_mistake_in_the_setup_is_raised_before_any_request(name, secrets, options, words):
    with pytest.raises(VerificationError, match=words) as caught:
        Verifier(name, secrets, **options)
    assert caught.value.reason == "setup"


def test_a_parsed_body_is_refused_with_the_reason():
    request = sign("codewo")
    with pytest.raises(VerificationError, match="as it arrived"):
        verify("codewo", request.headers, json.loads(request.body), request.secret)


@settings(max_examples=150)
@given(st.sampled_from(sorted(CONTRACTS)), st.data())
def test_a_malformed_header_raises_nothing_else(name, data):
    request = sign(name, at=AT)
    header = data.draw(st.sampled_from(sorted(request.headers)))
    value, cut = request.headers[header], data.draw(st.integers(0, 120))
    junk = data.draw(
        st.text(st.characters(codec=None), max_size=20) | st.sampled_from(["9" * 5000, "\0", "٣"])
    )
    changed = data.draw(st.sampled_from([junk, value[:cut] + junk, value[:cut] + junk + value[cut:]]))
    assert reason(request.with_header(header, changed), clock=ManualClock()) != "setup"


def test_a_contract_s_file_may_lie_beside_other_toml_files(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[project]")
    (tmp_path / "base.toml").write_text('extends = "standard"\ntitle = "Base"')
    (tmp_path / "acme.toml").write_text('extends = "base"')
    assert load_contract(tmp_path / "acme.toml").title == "Base"


def test_a_contract_is_found_by_name_folder_or_path(monkeypatch):
    assert load_contract(" Codewo ").name == "codewo"
    assert load_contract(FOLDER / "odd.toml").title == "Odd"
    with pytest.raises(SetupError, match='Did you mean "codewo"'):
        load_contract("codwo")
    with pytest.raises(SetupError, match="does not exist"):
        load_contract("elsewhere/codewo.toml")
    monkeypatch.setenv("ARAUTO_CONTRACTS_DIR", str(FOLDER))
    assert load_contract("edwards").title == "Edwards"
