"""An event's data reaches the wire as it was published."""

import msgspec
import pytest

from arauto.contracts import Validator
from arauto.errors import Invalid, TooLarge
from tests.contracts.rendering import BUILT_IN, NOW, admit, load_own, render

STANDARD = BUILT_IN["standard"]
ANY_OBJECT = Validator({"type": "object"})
UNCHANGED = [
    '{"z":1,"a":2}',
    '{"n":7615917337495251231,"p":1.10}',
    '{"n":123456789012345678901234567890,"e":1E+2,"z":-0.0,"huge":1e400}',
    '{"t":"ação 😱 a/b"}',
    r'{"a":"\u0000"}',
    r'{"a":"\"\\ \n\t\u001f"}',
    r'{"path":"C:\\u00e7\\/"}',
    '{"t":"{id} %s %(body)s  two  spaces"}',
]
REWRITTEN = [
    (r'{"t":"a\u00e7\u00E3o \ud83d\ude31 a\/b"}', '{"t":"ação 😱 a/b"}'),
    (r'{"\u00e7":"\u0022\u005c\\\u00e7"}', r'{"ç":"\"\\\\ç"}'),
    ('{\r\n  "a": [ 1,\r\n\t2.50 ],\r\n  "b": "x y"\r\n}\r\n', '{"a":[1,2.50],"b":"x y"}'),
]


@pytest.mark.parametrize("validator", [None, ANY_OBJECT])
@pytest.mark.parametrize(("published", "on_the_wire"), [*((text, text) for text in UNCHANGED), *REWRITTEN])
def test_data_is_put_on_one_unescaped_line_and_otherwise_kept(published, on_the_wire, validator):
    data = admit(STANDARD, msgspec.Raw(published.encode()), validator=validator)
    assert data == on_the_wire.encode()
    for contract in BUILT_IN.values():
        assert data in render(contract, [contract.new_secret(NOW)], data=data).body


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (rb'{"a":"\ud83d"}', "lone surrogate"),
        (rb'{"a":"x\ude31y"}', "lone surrogate"),
        (rb'{"\ud83d\u0041":1}', "lone surrogate"),
        (b'{"a":"\xff\xfe"}', "UTF-8"),
        (b'{"a":"\xed\xa0\xbd"}', "UTF-8"),
        (b'{"a":NaN}', "not valid JSON"),
        (b'{"a":-Infinity}', "not valid JSON"),
        (b'{"a":"line\nbreak"}', "not valid JSON"),
        (b'{"a":1},"type":"other"', "not valid JSON"),
        (b"", "not valid JSON"),
        (b"[1]", "object"),
        (b"null", "object"),
    ],
)
def test_bad_data_is_refused_with_the_cause(data, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        admit(STANDARD, data)
    assert refusal.value.field == "data"


def test_a_contract_may_take_any_json_value():
    assert admit(load_own('extends = "standard"\nbody.data = "any"'), b"[1, null]") == b"[1,null]"


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def test_depth_is_limited_and_brackets_in_text_do_not_count():
    for data in (nested(64), b'{"a":"\\"%b"}' % (b"[" * 99), b'{"a":[%b[]]}' % (b"[]," * 99)):
        assert admit(STANDARD, data) == data
    for depth in (65, 100_000):
        with pytest.raises(Invalid, match="64 levels"):
            admit(STANDARD, nested(depth))


def test_size_is_that_of_the_line_and_a_contract_may_raise_the_limit():
    assert admit(STANDARD, b'{ "a": 123 }', max_bytes=9) == b'{"a":123}'
    with pytest.raises(TooLarge, match="limit is 9"):
        admit(STANDARD, b'{"a":1234}', max_bytes=9)
    campaign = b'{"campaign":{"campaignId":"%b"}}'
    admit(BUILT_IN["safemarketing"], campaign % (b"x" * 8_000_000), "campaign.finished")
    with pytest.raises(TooLarge, match="8388608"):
        admit(BUILT_IN["safemarketing"], campaign % (b"x" * 2**23), "campaign.finished")


@pytest.mark.parametrize("type", ["", "a\r\nX-Other: 1", "a\n", 'a"b', "a b", "ação", "a.*", "x" * 256])
def test_a_type_that_could_break_a_header_or_the_body_is_refused(type):
    with pytest.raises(Invalid) as refusal:
        admit(STANDARD, b"{}", type)
    assert refusal.value.field == "type"
