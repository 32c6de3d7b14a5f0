"""Event types, their schemas and their test events."""

import json

import pytest

from arauto.contracts import LOCALES, Validator
from arauto.errors import Invalid
from tests.contracts.rendering import BUILT_IN, admit

NAMES = {
    "codewo": {
        "conversation": "created assigned status_changed closed",
        "contact": "created updated tag_added",
        "order": "created status_changed delivered",
        "quote": "accepted",
    },
    "safemarketing": {
        "lead": "created updated stage_changed deleted converted",
        "form": "step_viewed step_completed field_filled submitted abandoned error custom",
        "meeting": "scheduled rescheduled canceled held no_show",
        "whatsapp": "message_received message_sent",
        "email": "sent",
        "note": "added",
        "campaign": "finished",
    },
    "cortecloud": {"service": "status_changed"},
}
OWNER = {type: contract for contract in BUILT_IN.values() for type in contract.event_types}
ABSENT = object()


def example(type):
    return json.loads(OWNER[type].event_types[type].example)


def publish(type, path, value):
    node = data = example(type)
    *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in parents:
        node = node[step]
    node[last] = value
    if value is ABSENT:
        del node[last]
    return json.loads(admit(OWNER[type], json.dumps(data).encode(), type)) == data


def members(value, schema):
    """Each key in an example, at any depth, with its value and its schema."""
    for item in value if isinstance(value, list) else ():
        yield from members(item, schema["items"])
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield key, inner, schema["properties"][key]
        yield from members(inner, schema["properties"][key])


def sample(contract, type=None, subscribed=None, **options):
    type, data = contract.test_event(
        type, endpoint_id="ep_1", endpoint_name='A "B"', subscribed=subscribed, **options
    )
    return type, json.loads(data)


@pytest.mark.parametrize(("name", "count"), [("codewo", 11), ("safemarketing", 22), ("cortecloud", 1)])
def test_the_types(name, count):
    expected = [f"{noun}.{verb}" for noun, verbs in NAMES[name].items() for verb in verbs.split()]
    assert list(BUILT_IN[name].event_types) == expected
    assert len(expected) == count


@pytest.mark.parametrize("type", OWNER)
def test_a_type_is_described_in_both_languages_and_its_example_fits(type):
    entry = OWNER[type].event_types[type]
    assert all(entry.group[locale] and entry.label[locale] != type for locale in LOCALES)
    assert entry.description["en"] != entry.description["pt-BR"]
    for key, _, schema in members(example(type), entry.schema):
        assert schema["description"] == schema["x-descriptions"]["en"] != schema["x-descriptions"]["pt-BR"], (
            key
        )
    assert admit(OWNER[type], entry.example, type) == entry.example
    assert publish(type, "added_later", {"a": 1})
    with pytest.raises(Invalid, match="is required"):
        admit(OWNER[type], b"{}", type)


def test_the_examples_keep_the_services_oddities():
    nulls = [key for key, value in example("order.created").items() if value is None]
    assert nulls == ["total_cents", "currency", "items_count", "delivery_status"]
    assert example("conversation.closed")["conversation"]["status"] == "resolved"
    assert example("contact.created")["contact"]["status"] is None
    assert example("quote.accepted")["number"] == "ORC-00042"
    assert list(example("campaign.finished")) == ["campaign"]


@pytest.mark.parametrize(
    ("type", "path", "value"),
    [
        ("conversation.closed", "conversation.resolved_at", None),
        ("conversation.created", "conversation.contact", None),
        ("conversation.assigned", "conversation.assigned_to", None),
        ("conversation.assigned", "conversation.assigned_to.added_later", 1),
        ("contact.created", "contact.source", "any text at all"),
        ("contact.created", "contact.email", None),
        ("contact.updated", "changed_fields", ["avatar_url", "assigned_to"]),
        ("order.created", "total_cents", 248000),
        ("order.delivered", "contact_id", None),
        ("quote.accepted", "accepted_by", None),
        ("lead.created", "lead.score", None),
        ("lead.created", "lead.scoreBand", None),
        ("lead.created", "event.data", {"anything": [1]}),
        ("lead.stage_changed", "event.data.fromStageId", None),
        ("lead.stage_changed", "event.data.toStageKind", "won"),
        ("form.field_filled", "event.data.field", "email"),
        ("campaign.finished", "campaign.results.0.externalCustomerId", 7),
        ("service.status_changed", "status", 9999),
        ("service.status_changed", "old_status", -1),
        ("service.status_changed", "service_internal_code", None),
    ],
)
def test_a_schema_allows_what_the_service_may_send(type, path, value):
    assert publish(type, path, value)


@pytest.mark.parametrize(
    ("type", "path", "value", "field"),
    [
        ("conversation.closed", "conversation.status", "closed", "data.conversation.status"),
        ("contact.updated", "changed_fields", ["name", "tags"], "data.changed_fields[1]"),
        ("contact.tag_added", "tag", ABSENT, "data.tag"),
        ("order.delivered", "total_cents", None, "data.total_cents"),
        ("order.created", "total_cents", 24.8, "data.total_cents"),
        ("lead.created", "lead.scoreBand", "tepid", "data.lead.scoreBand"),
        ("lead.stage_changed", "event.data.toStageName", 3, "data.event.data.toStageName"),
        ("campaign.finished", "campaign.results.1.status", "lost", "data.campaign.results[1].status"),
        ("service.status_changed", "service_id", "456", "data.service_id"),
    ],
)
def test_a_refusal_names_the_failing_path(type, path, value, field):
    with pytest.raises(Invalid) as refusal:
        publish(type, path, value)
    assert refusal.value.field == field
    assert field in str(refusal.value)


def test_a_closed_catalog_suggests_the_nearest_type():
    with pytest.raises(Invalid, match=r"nearest is meeting\.canceled"):
        admit(BUILT_IN["safemarketing"], b"{}", "meeting.cancelled")


@pytest.mark.parametrize(
    "schema", [{"type": "thing"}, {"pattern": "("}, {"$ref": "other.json"}, {"$ref": "#/no"}]
)
def test_an_unusable_schema_is_refused(schema):
    with pytest.raises(Invalid) as refusal:
        Validator(schema)
    assert refusal.value.field == "schema"


@pytest.mark.parametrize("type", BUILT_IN["codewo"].event_types)
def test_codewo_tests_with_the_types_own_example_and_ids_of_zero(type):
    contract = BUILT_IN["codewo"]
    sent_type, data = sample(contract, type)
    assert (sent_type, data.pop("_test"), list(data)) == (type, True, list(example(type)))
    fields = members(data, contract.event_types[type].schema)
    assert {value for key, value, _ in fields if key == "id" or key.endswith("_id")} == {0}
    admit(contract, json.dumps(data).encode(), type)


def test_cortecloud_tests_with_no_real_service():
    data = {"service_id": 0, "service_internal_code": None, "status": 6, "old_status": 4, "_test": True}
    assert sample(BUILT_IN["cortecloud"]) == ("service.status_changed", data)


def test_safemarketing_has_a_test_type_that_cannot_be_published():
    type, data = sample(BUILT_IN["safemarketing"], "lead.created")
    assert (type, list(data)) == ("webhook.test", ["message", "webhookId", "webhookName"])
    assert (data["webhookId"], data["webhookName"]) == ("ep_1", 'A "B"')
    with pytest.raises(Invalid):
        admit(BUILT_IN["safemarketing"], b"{}", type)


def test_a_test_defaults_to_a_type_that_the_endpoint_wants():
    assert sample(BUILT_IN["codewo"], subscribed=["order.*"])[0] == "order.created"
    assert sample(BUILT_IN["standard"], subscribed=["a.*", "b.c"], example=b'{"n":1}') == ("b.c", {"n": 1})
    assert sample(BUILT_IN["standard"])[0] == "webhook.test"


@pytest.mark.parametrize("type", OWNER)
def test_the_fields_that_order_events_are_in_the_example(type):
    order = OWNER[type].order_of(type)
    assert (order is None) == type.startswith(("order.", "quote.", "campaign."))
    for path in (order.by, order.per) if order else ():
        node = {"occurred_at": "2026", "data": example(type)}
        for step in path.split("."):
            node = node[step]
        assert node
