"""Seeded fuzzing of every parser: right answers, or one of Arauto's own errors.

FUZZ_FACTOR=100 makes the run that many times longer.
"""

import contextlib
import copy
import fnmatch
import json
import os
import random
import tomllib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from arauto.clock import HOUR
from arauto.contracts import Contract, Secret, VerificationError, matches, parse_duration, units
from arauto.contracts.files import BUILT_IN as BUILT_IN_FOLDER
from arauto.contracts.headers import HEADER_VALUE
from arauto.contracts.reader import Mistake, read
from arauto.contracts.spec import Spec
from arauto.errors import Refusal, SetupError
from tests.contracts.rendering import BUILT_IN, DATA, NOW, URL, admit, check_endpoint, load_own, render

FACTOR = int(os.environ.get("FUZZ_FACTOR", "1"))
SECRET = Secret("whsec_" + "abcd" * 12, "key1")
TEXTS = {path.stem: path.read_text(encoding="utf-8") for path in sorted(BUILT_IN_FOLDER.glob("*.toml"))}
CATALOG = """
groups.g.en = "G"
shapes.s.n = { type = "integer", null = true, required = false, en = "N" }
events.a = { group = "g", shape = "s", example = '{"n": 1}', fields.f = { type = "array", one_of = ["x"] } }
events.b = { schema = '{"type": "object"}' }
"""
TABLES = [
    table | tomllib.loads(CATALOG) for table in map(tomllib.loads, TEXTS.values()) if "extends" not in table
]
PLACEHOLDERS = "id type data body body.sha256 signature signatures sent_at sent_at.unix sent_at.unix_ms"
PLACEHOLDERS += " occurred_at attempt_id delivery_number version key_id url url.path tenant.company_id"
MARKS = [*'{}[]",: %\\\n=.1aé', "%s", "null", '"k":']
PIECES = [*(f"{{{name}}}" for name in PLACEHOLDERS.split()), *MARKS]


def seeded(examples):
    return settings(
        max_examples=examples * FACTOR,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def joined(pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@st.composite
def edited(draw, text, insertions):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(insertions) + text[at + draw(st.integers(0, 4)) :]
    return text


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


short_text = st.text(max_size=8)
scalars = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | short_text
json_values = st.recursive(
    st.none() | scalars, lambda inner: st.lists(inner) | st.dictionaries(short_text, inner), max_leaves=8
)
KNOWN_VALUES = [parent[key] for table in TABLES for parent, key in places(table)]
toml_values = scalars | st.dates() | joined(PIECES) | st.sampled_from(KNOWN_VALUES).map(copy.deepcopy)


def assert_works(contract):
    """Whatever loads must render valid requests, which its own verifier reads."""
    attributes = json.dumps(dict.fromkeys(contract.spec.tenant, 1))
    secret = contract.new_secret(NOW)
    secrets = contract.rotate([contract.new_secret(NOW)], secret, NOW, overlap=None, activate_at=None)
    for test in (False, True):
        headers, body = render(contract, secrets, client_key="key", attributes=attributes, test=test)
        assert all(HEADER_VALUE.fullmatch(value) for value in headers.values())
        assert b"\n" not in body
        verified = contract.verify(headers, body, secret.value, now=NOW, url=URL, client_key="key")
        assert verified.data == json.loads(DATA)
    for type in (None, *contract.event_types):
        json.loads(contract.test_event(type, endpoint_id="e", endpoint_name='"', subscribed=None)[1])
        with contextlib.suppress(Refusal):
            admit(contract, DATA, type or "a", attributes)
    contract.next_attempt_at(1, NOW, "1", random.Random(1))


def assert_works_or_is_refused(table):
    try:
        contract = Contract("acme", read(Spec, table), Path("acme.toml"))
    except Mistake:
        return
    assert_works(contract)


@seeded(200)
@given(st.sampled_from(TABLES), st.data())
def test_a_contract_with_any_value_anywhere(table, data):
    table = copy.deepcopy(table)
    for _ in range(data.draw(st.integers(1, 2))):
        spots = list(places(table))
        parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        parent[key] = data.draw(toml_values)
    assert_works_or_is_refused(table)


@seeded(300)
@given(st.sampled_from(TABLES), st.data())
def test_a_contract_with_any_template(table, data):
    table = copy.deepcopy(table)
    spots = [(node, key) for node, key in places(table) if "{" in str(node[key]) and type(node[key]) is str]
    parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    pieces = st.lists(st.sampled_from(PIECES), min_size=1, max_size=2).map("".join)
    parent[key] = data.draw(edited(parent[key], pieces) | pieces.map(parent[key].__add__) | joined(PIECES))
    assert_works_or_is_refused(table)


@seeded(25)
@given(st.sampled_from(["standard", "stripe", "svix"]).flatmap(lambda name: edited(TEXTS[name], short_text)))
def test_a_damaged_file(text):
    try:
        contract = load_own(text)
    except SetupError as error:
        assert "acme.toml: " in str(error)
    else:
        assert_works(contract)


@pytest.mark.parametrize(
    "parse", [parse_duration, units.parse_wait, units.parse_size, units.parse_percentage]
)
@seeded(60)
@given(short_text | joined([*"0159.- smhd%٣", "ms", "min", "..", "MiB", "9" * 15]))
def test_any_text_as_an_amount(parse, text):
    try:
        amount = parse(text)
    except ValueError as error:
        assert str(error).startswith('"'), "the message is ours, and quotes the text"
    else:
        assert (amount[0] if isinstance(amount, tuple) else amount) >= 0


@seeded(50)
@given(st.lists(st.integers(0, 999), min_size=5, max_size=5), st.sampled_from(["", " "]))
def test_a_duration_is_the_sum_of_its_parts(amounts, gap):
    d, h, m, s, ms = amounts
    text = gap.join(map(str, [d, "d", h, "H", m, "m", s, "s", ms, "ms"]))
    assert parse_duration(text) == (((d * 24 + h) * 60 + m) * 60 + s) * 1000 + ms


@seeded(300)
@given(st.sampled_from(sorted(BUILT_IN)), st.data())
def test_any_change_to_a_request_is_refused_or_harmless(name, data):
    contract = BUILT_IN[name]
    headers, body = render(contract, [SECRET], id="id1", client_key="key")
    header = data.draw(st.sampled_from(sorted(set(headers) - {"Content-Type", "User-Agent"})))
    headers[header] = data.draw(edited(headers[header], short_text | joined([*',= "t9', "v1", "v1a,"])))
    body = data.draw(
        st.just(body) | st.binary(max_size=8) | json_values.map(lambda v: json.dumps(v).encode())
    )
    secrets = [SECRET.value, "whpk_" + "A" * 43]
    with contextlib.suppress(VerificationError):
        verified = contract.verify(headers, body, secrets, now=NOW, url=URL, client_key="key")
        assert verified.data == json.loads(DATA)
        assert verified.sent_at in (None, NOW - 123)


@seeded(150)
@given(short_text | edited("Mon, 28 Sep 2026 15:41:23 GMT", joined([*"09:-+,. ", "9" * 20], 3)))
def test_any_retry_after(header):
    assert 15_000 <= BUILT_IN["cortecloud"].next_attempt_at(1, NOW, header, random.Random(1)) - NOW <= HOUR


@seeded(100)
@given(st.dictionaries(short_text, json_values, max_size=4), st.booleans(), st.sampled_from([None, 2, "\t"]))
def test_data_keeps_its_meaning_however_it_is_spelled(value, ascii_only, indent):
    spelled = json.dumps(value, ensure_ascii=ascii_only, indent=indent).replace("/", "\\/")
    expected = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    assert admit(BUILT_IN["standard"], spelled.encode()) == expected.encode()


@seeded(200)
@given(
    edited(
        '{"service_id":456,"status":6,"old_status":4,"t":"a"}',
        joined([*MARKS, "\\u", "d83d", "\\ude31", "e400", "9" * 30, "\udcff"], 3),
    )
)
def test_any_bytes_as_data(text):
    contract, published = BUILT_IN["cortecloud"], text.encode(errors="surrogateescape")
    with contextlib.suppress(Refusal):
        data = admit(contract, published, "service.status_changed")
        assert json.loads(data) == json.loads(published)
        contract.event_id(environment="e", tenant="t", type="a", data=data, occurred_at=NOW, now=NOW)


@seeded(100)
@given(
    joined([*"aA_=&+%;1", "%C3%A7", "%FF", "%00", "%CC%81"], 12),
    st.sampled_from([None, "locale", "codepoint"]),
)
def test_a_query_that_is_accepted_can_be_signed(query, order):
    contract, url = BUILT_IN["cortecloud"], f"{URL}?{query}"
    try:
        check_endpoint(contract, url, query_order=order)
    except Refusal:
        return
    request = render(contract, [SECRET], url=url, query_order=order)
    assert contract.verify(*request, SECRET.value, now=NOW, url=url, query_order=order).id


@seeded(100)
@given(st.sampled_from(sorted(BUILT_IN)), short_text | joined(["whsec_", "whsk_", "A" * 43, *"A=+ é"], 3))
def test_a_secret_that_is_accepted_can_sign(name, value):
    contract = BUILT_IN[name]
    try:
        secret = contract.import_secret(value, "key1" if name == "cortecloud" else None)
    except Refusal:
        return
    assert contract.verify(*render(contract, [secret]), contract.shown_secret(secret), now=NOW, url=URL).data


@seeded(150)
@given(joined([*"ab.*"]), joined([*"ab."]))
def test_patterns_match_as_the_shells_do(pattern, name):
    assert matches([pattern], name) == fnmatch.fnmatchcase(name, pattern)


def depth_of(value):
    inner = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(depth_of, inner), default=0) if isinstance(inner, list) else 0


@seeded(200)
@given(st.recursive(joined('[]{}"\\a'), lambda v: st.lists(v) | st.dictionaries(joined('[]{}"\\'), v)))
def test_the_limit_on_depth_is_exact(value):
    data, depth = json.dumps({"a": value}).encode(), 1 + depth_of(value)
    admit(BUILT_IN["standard"], data, max_depth=depth)
    with pytest.raises(Refusal, match="levels deep"):
        admit(BUILT_IN["standard"], data, max_depth=depth - 1)
