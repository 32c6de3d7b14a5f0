"""What each contract lets an endpoint be."""

import pytest

from arauto.errors import Invalid
from tests.contracts.rendering import BUILT_IN, check_endpoint, load_own


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        (
            "standard",
            {"headers": {"Authorization": "Bearer a b", "X-Team": "1"}, "event_types": ["a.*", "b"]},
        ),
        ("safemarketing", {"headers": {"Authorization": "Bearer a"}, "event_types": ["form.*"]}),
        ("cortecloud", {"client_key": "minha chave", "event_types": ["service.status_changed"]}),
    ],
)
def test_allowed(name, fields):
    assert check_endpoint(BUILT_IN[name], **fields) is None


@pytest.mark.parametrize(
    ("name", "field", "value", "cause"),
    [
        ("codewo", "headers", {"X-A": "1"}, "no headers"),
        ("cortecloud", "headers", {"X-A": "1"}, "no headers"),
        ("safemarketing", "headers", {"X-A": "1", "X-B": "2"}, "allows 1"),
        ("safemarketing", "headers", {"x-safemarketing-other": "1"}, "reserved"),
        ("safemarketing", "headers", {"X-A": " "}, "needs a value"),
        ("safemarketing", "headers", {"": "1"}, "not a header name"),
        ("standard", "headers", {"Webhook-Signature": "1"}, "reserved"),
        ("standard", "headers", {"webhook-test": "1"}, "reserved"),
        ("standard", "headers", {"Host": "1"}, "reserved"),
        ("standard", "headers", {"content-type": "1"}, "reserved"),
        ("standard", "headers", {"X-A": "1", "x-a": "2"}, "twice"),
        ("standard", "headers", {"X-A": "1\r\nX-B: 2"}, "line break"),
        ("standard", "headers", {"X-A": "1\n"}, "line break"),
        ("standard", "headers", {"X-A\n": "1"}, "not a header name"),
        ("standard", "event_types", [], "at least one"),
        ("standard", "event_types", ["a b"], "not an event type"),
        ("codewo", "event_types", ["order.creatd"], "nearest is order.created"),
        ("codewo", "event_types", ["invoice.*"], "no event type"),
        ("standard", "client_key", "key", "no client key"),
        ("cortecloud", "client_key", " ", "1 to 1024"),
        ("standard", "query_order", "locale", "does not sort"),
        ("cortecloud", "query_order", "alphabetical", "locale or codepoint"),
    ],
)
def test_refused(name, field, value, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        check_endpoint(BUILT_IN[name], **{field: value})
    assert refusal.value.field == field


@pytest.mark.parametrize("parent", ["standard", "codewo"])
def test_one_event_type_per_endpoint(parent):
    contract = load_own(f'extends = "{parent}"\nendpoints.one_event_type = true')
    check_endpoint(contract, event_types=["order.created"])
    for types in (None, ["order.*"], ["order.created", "order.delivered"]):
        with pytest.raises(Invalid, match="exactly one"):
            check_endpoint(contract, event_types=types)
