"""Seeded properties of cursors and drafts: what is good survives, and the rest is refused, never a crash."""

import json
import tracemalloc
from base64 import urlsafe_b64encode
from contextlib import suppress

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from arauto.api.problems import response_of
from arauto.errors import Invalid, Refusal, TooLarge
from arauto.service.drafts import Draft, publication_of, read_batch, read_draft
from arauto.service.paging import cut, read_cursor, write_cursor

numbers = st.integers(-(2**63) + 1, 2**63 - 1)
storable = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
any_text = st.text(st.characters() | st.sampled_from("\ud800\udc00\udfff\0\uffff\\ud8"), max_size=12)


def documents(text):
    leaves = (
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
    )
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
        max_leaves=6,
    )


@given(
    st.tuples(numbers, st.just(0))
    | st.tuples(storable, st.just(""))
    | st.tuples(st.tuples(numbers, numbers), st.just((0, 0)))
)
def test_a_cursor_reads_back(pair):
    position, start = pair
    cursor = write_cursor(position)
    assert cursor.replace("-", "").replace("_", "").isalnum()
    assert read_cursor(cursor, start) == position


@given(
    any_text
    | (st.binary() | documents(any_text).map(lambda d: json.dumps(d).encode())).map(
        lambda b: urlsafe_b64encode(b).decode()
    )
)
@example(write_cursor(2**63))
@example(write_cursor([1, True]))
@example(urlsafe_b64encode(b"[" * 20_000).decode())
def test_any_cursor_is_refused_or_fit_for_a_query(cursor):
    with suppress(Invalid):
        assert b"\0" not in read_cursor(cursor, "").encode()
    for read, count in ((lambda: [read_cursor(cursor, 0)], 1), (lambda: read_cursor(cursor, (0, 0)), 2)):
        with suppress(Invalid):
            assert [type(part) is int and abs(part) < 2**63 for part in read()] == [True] * count


@given(st.sets(st.integers(1, 10**18), max_size=30), st.integers(1, 10))
def test_pages_give_each_record_once(records, limit):
    seen, cursor = [], ""
    while cursor is not None:
        after = read_cursor(cursor, 0)
        page, cursor = cut(sorted(each for each in records if each > after)[: limit + 1], limit, int)
        seen += page
    assert seen == sorted(records)


@given(documents(storable), st.booleans(), st.sampled_from([None, 2]))
def test_a_drafts_data_keeps_its_bytes(data, escaped, indent):
    text = json.dumps(data, ensure_ascii=escaped, indent=indent).encode()
    event = publication_of(read_draft(b'{"data": %b ,"type":"a","tenant":7}' % text))
    assert (bytes(event.data), event.tenant_id) == (text, "7")


drafts = st.fixed_dictionaries(
    {"type": any_text, "data": documents(any_text)},
    optional=dict.fromkeys(Draft.__struct_fields__[2:], any_text | documents(any_text))
    | {
        "occurred_at": st.builds(
            "{}{}".format, st.datetimes().map(str), st.sampled_from(["", "Z", "-23:59", "+23:59"])
        )
    },
)


@given(
    drafts,
    st.integers(0, 200),
    st.integers(0, 3),
    st.binary(max_size=3) | st.sampled_from([b"NaN", b"\\u", b"1e999"]),
    st.booleans(),
)
def test_any_text_is_a_draft_or_gets_a_refusal_that_can_be_sent(draft, at, length, noise, damaged):
    text = json.dumps(draft).encode()
    text = text[:at] + noise + text[at + length :] if damaged else text
    for read in (
        lambda: publication_of(read_draft(text), "acme"),
        lambda: read_batch(b'{"events":[%b]}' % text, 9),
    ):
        try:
            read()
        except Refusal as refusal:
            assert json.loads(response_of(refusal).body)["status"] in (400, 422)


@given(st.lists(documents(any_text), max_size=4))
@example(["\ud800", "\0\uffffd800", "\\ud800", "😱"])
@example(["\ud800", "\\u0000\\uFFFFd800"])
def test_a_batch_splits_into_its_events_own_texts(events):
    texts = [json.dumps(event).replace("\\uffff", "\\uFFFF").encode() for event in events]
    assert list(map(bytes, read_batch(b'{"events":[%b]}' % b" , ".join(texts), 4))) == texts


@pytest.mark.parametrize("last", [b"null", b'"\\ud800"'])
def test_a_long_batch_is_counted_before_it_is_split(last):
    text = b'{"events":["%b",1,%b]}' % (b"x" * 3_000_000, last)
    assert len(read_batch(text, 3)) == 3
    with pytest.raises(TooLarge):
        read_batch(text, 2)


@pytest.mark.parametrize("name", ["channels", "metadata"])
def test_huge_labels_are_refused_before_they_are_built(name):
    labels = dict.fromkeys(map(str, range(100_000)), "ab")
    text = json.dumps({"type": "a", "data": 1, name: labels if name == "metadata" else list(labels)}).encode()
    tracemalloc.start()
    try:
        with pytest.raises(Invalid) as refused:
            read_draft(text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (refused.value.field, peak < len(text)) == (name, True)


def test_a_long_draft_is_read_as_a_short_one_is():
    wide = "\U0001f600"
    largest = {
        "channels": [wide * 256] * 100,
        "metadata": {chr(ord(wide) + n) * 256: wide * 1024 for n in range(32)},
    }
    event = {"type": "a", "data": "x" * 600_000, "tenant": 7}
    for labels in ({}, largest):
        text = json.dumps(event | labels, indent=8).encode()
        assert read_draft(text) == msgspec.json.decode(text, type=Draft)
    for name, bad in (("channels", ["a"] * 101), ("metadata", {"a": 1}), ("other", 1)):
        with pytest.raises(Invalid) as refused:
            read_draft(json.dumps(event | {name: bad}).encode())
        assert refused.value.field == name
