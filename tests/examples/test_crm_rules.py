"""One test for each rule on when an event fires. Every event is also held to the contract's catalog."""

import json
import sqlite3
from contextlib import closing

import pytest

from examples.crm import contacts, conversations, deals, orders, quotes
from examples.crm.account import Account
from tests.support.api import built_in

CHANNELS = ["whatsapp", "whatsapp_web", "instagram", "facebook", "telegram", "email", "webchat", "sms"]
LINES = {"Armário": 230_000, "Frete": 18_000}


@pytest.fixture
def crm():
    account = Account(":memory:", "acme")
    with closing(account.database), account.transaction():
        yield account


@pytest.fixture
def fired(crm):
    """Asserts that exactly these types fired since the last call, and returns the data of each."""
    contract = built_in()["codewo"]

    def fired(*types):
        rows = crm.find("SELECT type, data FROM arauto_outbox ORDER BY id")
        crm.find("DELETE FROM arauto_outbox")
        assert [row["type"] for row in rows] == list(types)
        for row in rows:
            contract.admit(row["type"], row["data"].encode(), "{}", max_bytes=10_000, max_depth=8)
            assert_same_fields(json.loads(row["data"]), json.loads(contract.event_types[row["type"]].example))
        return [json.loads(row["data"]) for row in rows]

    return fired


def assert_same_fields(data, example):
    assert list(data) == list(example)
    for name, value in data.items():
        if isinstance(value, dict) and example[name]:
            assert_same_fields(value, example[name])


@pytest.fixture
def contact(crm, fired):
    id = contacts.create(crm, "Cliente", phone="+5500")
    fired("contact.created")
    return id


@pytest.fixture
def talk(crm, fired, contact):
    id = conversations.start(crm, contact, "whatsapp", "inbox")
    fired("conversation.created")
    return id


@pytest.fixture
def team(crm):
    return crm.insert("assignees", name="Vendas", type="team")


@pytest.fixture
def tags(crm):
    return [crm.insert("tags", name=name, color="#000") for name in ("vip", "feira")]


@pytest.fixture
def order(crm, fired):
    id = orders.create(crm, "manual", LINES)
    fired("order.created")
    return id


@pytest.fixture
def quote(crm, contact):
    return quotes.create(crm, contact, LINES, {"Montagem": 500, "Pintura": 70})


class TestConversationCreated:
    @pytest.mark.parametrize("channel", CHANNELS)
    def test_fires_once_on_any_channel_and_names_it(self, crm, fired, channel):
        for _ in range(2):
            conversations.receive(crm, channel, "address", "Cliente", "Olá")
        assert fired("contact.created", "conversation.created")[1]["conversation"]["channel_type"] == channel

    def test_comes_without_contact_created_for_someone_known(self, crm, fired, contact):
        conversations.receive(crm, "sms", "+5500", "Cliente", "Olá")
        assert fired("conversation.created")[0]["conversation"]["contact"]["id"] == contact

    @pytest.mark.parametrize("by", ["inbox", "broadcast", "agenda"])
    def test_fires_when_the_team_opens_it(self, crm, fired, contact, by):
        conversations.start(crm, contact, "email", by)
        fired("conversation.created")

    @pytest.mark.parametrize("by", ["call", "forward", "automation"])
    def test_does_not_fire_for_these_but_later_events_do(self, crm, fired, contact, team, by):
        id = conversations.start(crm, contact, "whatsapp", by)
        fired()
        for change in {"assigned_to": team}, {"status": "pending"}, {"status": "resolved"}:
            conversations.update(crm, id, **change)
        fired("conversation.assigned", "conversation.status_changed", "conversation.closed")


class TestConversationAssigned:
    @pytest.mark.parametrize("type", ["user", "team", "ai_agent"])
    def test_fires_for_each_kind_of_assignee(self, crm, fired, talk, type):
        id = crm.insert("assignees", name="Plantão", type=type)
        conversations.update(crm, talk, assigned_to=id)
        [data] = fired("conversation.assigned")
        assert data["conversation"]["assigned_to"] == {"id": id, "name": "Plantão", "type": type}

    def test_fires_with_null_when_the_assignee_is_removed(self, crm, fired, talk, team):
        for assignee in team, None:
            conversations.update(crm, talk, assigned_to=assignee)
        assert fired(*["conversation.assigned"] * 2)[1]["conversation"]["assigned_to"] is None

    def test_does_not_fire_for_the_same_assignee(self, crm, fired, talk, team):
        conversations.update(crm, talk, assigned_to=team)
        conversations.update(crm, talk, assigned_to=team, status="pending")
        fired("conversation.assigned", "conversation.status_changed")

    def test_comes_alone_with_a_status_changed_at_once(self, crm, fired, talk, team):
        conversations.update(crm, talk, assigned_to=team, status="in_progress")
        assert fired("conversation.assigned")[0]["conversation"]["status"] == "in_progress"

    def test_does_not_swallow_a_resolution(self, crm, fired, talk, team):
        conversations.update(crm, talk, assigned_to=team, status="resolved")
        fired("conversation.assigned", "conversation.closed")


class TestConversationStatusChanged:
    def test_fires_for_every_status_but_resolved(self, crm, fired, talk):
        for status in "pending", "in_progress", "snoozed", "spam", "open":
            conversations.update(crm, talk, status=status)
            assert fired("conversation.status_changed")[0]["conversation"]["status"] == status

    def test_fires_on_reopening(self, crm, fired, talk):
        for status in "resolved", "open":
            conversations.update(crm, talk, status=status)
        assert (
            fired("conversation.closed", "conversation.status_changed")[1]["conversation"]["resolved_at"]
            is None
        )

    def test_does_not_fire_for_the_same_status_or_a_priority(self, crm, fired, talk):
        conversations.update(crm, talk, status="open", priority="urgent")
        fired()


class TestConversationClosed:
    def test_fires_once_with_the_status_resolved_and_its_time(self, crm, fired, talk):
        for _ in range(2):
            conversations.update(crm, talk, status="resolved")
        conversation = fired("conversation.closed")[0]["conversation"]
        assert conversation["status"] == "resolved" and conversation["resolved_at"]

    def test_has_no_time_when_a_broadcast_opens_it_resolved(self, crm, fired, contact):
        conversations.start(crm, contact, "whatsapp", "broadcast", status="resolved")
        assert fired("conversation.created", "conversation.closed")[1]["conversation"]["resolved_at"] is None

    def test_has_no_time_when_the_number_leaves_a_group(self, crm, fired):
        conversations.leave_group(crm, conversations.start(crm, None, "whatsapp_web", "customer"))
        conversation = fired("conversation.created", "conversation.closed")[1]["conversation"]
        assert (conversation["status"], conversation["resolved_at"], conversation["contact"]) == (
            "resolved",
            None,
            None,
        )


class TestContactCreated:
    def test_from_a_first_message_has_the_channel_and_a_null_status(self, crm, fired):
        conversations.receive(crm, "instagram", "+5501", "Cliente", "Olá")
        contact = fired("contact.created", "conversation.created")[0]["contact"]
        assert (contact["source"], contact["status"]) == ("instagram", None)
        assert crm.get("contacts", contact["id"])["status"] == "active"

    @pytest.mark.parametrize("status", [None, "inactive"])
    def test_from_the_api_has_the_status_as_given(self, crm, fired, status):
        id = contacts.create(crm, "Cliente", status=status)
        contact = fired("contact.created")[0]["contact"]
        assert (contact["source"], contact["status"]) == ("api", status)
        assert crm.get("contacts", id)["status"] == (status or "active")

    def test_leaves_out_the_attribution_and_custom_fields(self, crm, fired):
        contacts.create(crm, "Cliente", attribution="hidden", custom_fields="hidden")
        assert "hidden" not in str(fired("contact.created"))

    def test_with_an_owner_is_followed_by_an_update(self, crm, fired):
        contacts.create(crm, "Cliente", assigned_to=9)
        assert fired("contact.created", "contact.updated")[1]["changed_fields"] == ["assigned_to"]


class TestContactUpdated:
    @pytest.mark.parametrize(
        "field", ["name", "email", "phone", "company_name", "status", "source", "avatar_url", "assigned_to"]
    )
    def test_fires_for_each_of_eight_fields(self, crm, fired, contact, field):
        contacts.update(crm, contact, **{field: "blocked"})
        assert fired("contact.updated")[0]["changed_fields"] == [field]

    def test_lists_only_what_changed_in_one_event(self, crm, fired, contact):
        contacts.update(
            crm, contact, phone="+5502", name="Cliente", email="a@example.com", custom_fields="{}"
        )
        assert fired("contact.updated")[0]["changed_fields"] == ["email", "phone"]

    def test_leaves_the_owner_and_the_photo_out_of_the_contact(self, crm, fired, contact):
        contacts.update(crm, contact, assigned_to=9, avatar_url="photo.png")
        assert not {"assigned_to", "avatar_url"} & set(fired("contact.updated")[0]["contact"])

    def test_does_not_fire_for_custom_fields_or_the_same_value(self, crm, fired, contact):
        contacts.update(crm, contact, custom_fields='{"cpf": 1}', name="Cliente")
        fired()


class TestContactTagAdded:
    def test_fires_for_each_tag_with_the_list_that_includes_it(self, crm, fired, contact, tags):
        contacts.add_tags(crm, contact, *tags)
        first, second = fired("contact.tag_added", "contact.tag_added")
        assert [first["tag"]["name"], second["tag"]["name"]] == ["vip", "feira"]
        assert (first["contact"]["tags"], second["contact"]["tags"]) == (
            [first["tag"]],
            [first["tag"], second["tag"]],
        )

    def test_does_not_fire_for_a_tag_that_is_there(self, crm, fired, contact, tags):
        contacts.add_tags(crm, contact, tags[0], tags[0])
        fired("contact.tag_added")

    def test_does_not_fire_for_tags_inherited_in_a_merge(self, crm, fired, contact, tags):
        contacts.add_tags(crm, absorbed := contacts.create(crm, "Duplicado"), *tags)
        contacts.add_tags(crm, contact, tags[0])
        fired("contact.created", *["contact.tag_added"] * 3)
        contacts.merge(crm, contact, absorbed)
        fired()
        assert len(contacts.view(crm, contact)["tags"]) == 2

    def test_removing_a_tag_fires_nothing(self, crm, fired, contact, tags):
        contacts.add_tags(crm, contact, tags[0])
        contacts.remove_tag(crm, contact, tags[0])
        fired("contact.tag_added")
        assert contacts.view(crm, contact)["tags"] == []


class TestOrderCreated:
    def test_fires_by_each_of_seven_ways(self, crm, fired):
        for way in "deal", "quote", "conversation", "manual", "api", "integration", "recurrence":
            orders.create(crm, way, LINES)
        sources = [data["source"] for data in fired(*["order.created"] * 7)]
        assert sources == [
            "crm",
            "quote",
            "conversation",
            "manual",
            "integration",
            "integration",
            "recurrence",
        ]

    def test_has_no_totals_though_later_events_do(self, crm, fired):
        id = orders.create(crm, "manual", LINES)
        orders.set_status(crm, id, "confirmed")
        orders.set_delivery(crm, id, "delivered")
        events = fired("order.created", "order.status_changed", "order.delivered")
        assert [
            [data[name] for name in ("total_cents", "items_count", "currency", "delivery_status")]
            for data in events
        ] == [
            [None, None, None, None],
            [248_000, 2, "BRL", "pending"],
            [248_000, 2, "BRL", "delivered"],
        ]


class TestOrderStatusChanged:
    @pytest.mark.parametrize(
        ("old", "new", "fires"),
        [
            ("draft", "confirmed", True),
            ("confirmed", "cancelled", True),
            ("confirmed", "draft", True),
            ("cancelled", "confirmed", True),
            ("draft", "cancelled", False),
            ("cancelled", "draft", False),
            ("confirmed", "confirmed", False),
        ],
    )
    def test_fires_when_it_starts_or_stops_counting_as_a_sale(self, crm, fired, old, new, fires):
        orders.set_status(crm, orders.create(crm, "manual", LINES, status=old), new)
        events = fired("order.created", *["order.status_changed"] * fires)
        assert events[-1]["status"] == (new if fires else old)

    def test_does_not_fire_for_a_stage_on_the_board(self, crm, fired, order):
        orders.move(crm, order, "cutting")
        fired()

    def test_cancelling_on_screen_cancels_the_delivery_too(self, crm, fired, order):
        orders.set_status(crm, order, "confirmed")
        orders.cancel_on_screen(crm, order)
        data = fired(*["order.status_changed"] * 2)[1]
        assert (data["status"], data["delivery_status"]) == ("cancelled", "cancelled")


class TestOrderDelivered:
    def test_fires_only_on_becoming_delivered(self, crm, fired, order):
        for status in "preparing", "ready", "shipped", "in_transit", "delivered", "delivered":
            orders.set_delivery(crm, order, status)
        fired("order.delivered")

    @pytest.mark.parametrize("stage", ["delivered", "picked_up"])
    def test_fires_from_a_stage_and_on_pickup(self, crm, fired, order, stage):
        orders.move(crm, order, stage)
        fired("order.delivered")

    def test_fires_again_after_leaving_and_coming_back(self, crm, fired, order):
        for status in "delivered", "in_transit", "delivered":
            orders.set_delivery(crm, order, status)
        fired("order.delivered", "order.delivered")


class TestQuoteAccepted:
    @pytest.mark.parametrize("through", ["link", "team"])
    def test_is_the_same_by_link_or_by_the_team(self, crm, fired, contact, quote, through):
        order = quotes.accept(crm, quote, through)
        assert fired("order.created", "quote.accepted")[1] == {
            "quote_id": quote,
            "number": "ORC-00001",
            "version": 1,
            "order_id": order,
            "total_cents": 248_000,
            "contact_id": contact,
            "accepted_by": None,
        }

    def test_its_order_is_created_with_the_source_quote(self, crm, fired, quote):
        quotes.accept(crm, quote, "link")
        order, accepted = fired("order.created", "quote.accepted")
        assert (order["source"], order["id"]) == ("quote", accepted["order_id"])

    def test_accepting_again_makes_no_order_and_no_event(self, crm, fired, quote):
        assert quotes.accept(crm, quote, "link") == quotes.accept(crm, quote, "team")
        fired("order.created", "quote.accepted")

    def test_has_the_revision_and_the_customers_choices(self, crm, fired, quote):
        quotes.revise(crm, quote, {"Armário": 1000})
        quotes.accept(crm, quote, "link", by="Cliente", chosen=["Pintura"])
        data = fired("order.created", "quote.accepted")[1]
        assert [data[name] for name in ("number", "version", "total_cents", "accepted_by")] == [
            "ORC-00001",
            2,
            1070,
            "Cliente",
        ]


class TestWhatHasNoEvent:
    def test_messages(self, crm, fired, talk):
        conversations.add_message(crm, talk, "Bom dia")
        assert conversations.receive(crm, "sms", "+5500", "Cliente", "Bom dia") == talk
        fired()
        assert conversations.view(crm, talk)["channel_type"] == "sms"

    def test_deals_until_one_becomes_an_order(self, crm, fired, contact):
        deal = deals.create(crm, contact, LINES)
        for stage in "proposal", "lost":
            deals.move(crm, deal, stage)
        fired()
        for _ in range(2):
            deals.move(crm, deal, "won")
        assert fired("order.created")[0]["source"] == "crm"

    def test_a_quote_before_it_is_accepted(self, crm, fired, quote):
        for status in "sent", "opened", "expiring", "refused":
            quotes.mark(crm, quote, status)
        fired()

    def test_payments(self, crm, fired, order):
        for _ in range(2):
            orders.pay(crm, order, 124_000)
        fired()

    def test_an_integrations_first_load_but_not_what_follows(self, crm, fired):
        crm.database.commit()
        with crm.transaction(importing=True):
            order = orders.create(crm, "integration", LINES, contacts.create(crm, "Antigo"))
        fired()
        with crm.transaction():
            orders.set_status(crm, order, "confirmed")
        fired("order.status_changed")

    def test_a_change_that_is_rolled_back(self, crm, fired, quote):
        crm.database.commit()
        with pytest.raises(sqlite3.IntegrityError), crm.transaction():
            quotes.accept(crm, quote, "neither link nor team")
        fired()
        assert not crm.find("SELECT * FROM orders")
