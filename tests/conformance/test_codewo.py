import re
from datetime import datetime

from tests.support.accounts import catalog, shared
from tests.support.api import instant

pytestmark = shared
ULID = "[0-7][0-9A-HJKMNP-TV-Z]{25}"
CONVERSATIONS = [f"conversation.{name}" for name in ("created", "assigned", "status_changed", "closed")]
CONTACTS = ["contact.created", "contact.updated", "contact.tag_added"]
ORDERS = ["order.created", "order.status_changed", "order.delivered"]
TYPES = [*CONVERSATIONS, *CONTACTS, *ORDERS, "quote.accepted"]


def signatures(request):
    return re.findall("v1=([0-9a-f]{64})", request.headers["x-codewo-signature"])


async def examples(a, types):
    return [(await a.send(type=type)).json["data"] for type in types]


async def test_the_body_has_four_keys_in_order_and_a_ulid(account):
    a = await account("codewo")
    id = await a.publish()
    assert list(a.got[0].json) == ["id", "type", "created_at", "data"]
    assert re.fullmatch(ULID, id)
    assert a.ids == [id]


async def test_the_headers_name_the_sender_and_repeat_the_type_and_id(account):
    request = await (await account("codewo")).send(type="order.created")
    assert request.headers["user-agent"] == "Codewo-Webhooks/1.0"
    assert request.headers["x-codewo-event"] == request.json["type"] == "order.created"
    assert request.headers["x-codewo-delivery"] == request.json["id"]


async def test_created_at_and_t_are_each_attempts_own_time_and_the_id_and_data_stay(account):
    a = await account("codewo")
    a.answer(500, 200)
    start = a.clock.now() // 1000
    await a.publish(occurred_at="2026-01-01T00:00:00Z")
    await a.retry()
    first, second = a.got
    for request, second_sent in ((first, start), (second, start + 30)):
        assert re.fullmatch(r"[\d-]{10}T[\d:]{8}-03:00", request.json["created_at"])
        assert instant(request.json["created_at"]) == second_sent * 1000
        assert request.headers["x-codewo-signature"] == f"t={second_sent},v1={signatures(request)[0]}"
    assert first.json["data"] == second.json["data"]
    assert first.headers["x-codewo-delivery"] == second.headers["x-codewo-delivery"]


async def test_no_tenant_attribute_is_needed(account):
    a = await account("codewo")
    await a.call("PUT", "", {"attributes": {}})
    assert a.verifies(await a.send())


async def test_there_are_eleven_types_and_no_other(account):
    a = await account("codewo")
    assert sorted(type["name"] for type in (await a.call("GET", "event-types"))["data"]) == sorted(TYPES)
    problem = await a.call("POST", "events", {"type": "order.deliverd", "data": {}}, expect=422)
    assert "order.delivered" in problem["detail"]
    assert (await a.refused(event_types=["message.received"]))["field"] == "event_types"


async def test_an_endpoint_gets_the_types_that_it_chose_once_each(account):
    a = await account("codewo", event_types=["order.created", "order.*", "contact.updated"])
    for type in TYPES:
        await a.publish(type=type)
    assert [request.json["type"] for request in a.got] == ["contact.updated", *ORDERS]


async def test_a_conversation_comes_inside_an_object(account):
    fields = "id status priority channel_type contact assigned_to created_at last_message_at resolved_at"
    for data in await examples(await account("codewo"), CONVERSATIONS):
        assert " ".join(data["conversation"]) == fields


async def test_a_contact_comes_inside_an_object_with_what_changed_beside_it(account):
    created, updated, tagged = await examples(await account("codewo"), CONTACTS)
    fields = "id name email phone company_name status source tags created_at updated_at"
    assert [" ".join(data["contact"]) for data in (created, updated, tagged)] == [fields] * 3
    assert created["contact"]["status"] is None
    assert updated["changed_fields"]
    assert tagged["tag"] in tagged["contact"]["tags"]


async def test_a_sales_fields_are_at_the_root_and_a_new_order_has_no_totals(account):
    *orders, quote = await examples(await account("codewo"), [*ORDERS, "quote.accepted"])
    fields = "id number status source sold_at total_cents currency items_count contact_id delivery_status n"
    assert [" ".join(order) for order in orders] == [fields] * 3
    assert [orders[0][name] for name in ("total_cents", "items_count", "delivery_status")] == [None] * 3
    assert all(isinstance(order["total_cents"], int) for order in orders[1:])
    assert " ".join(quote) == "quote_id number version order_id total_cents contact_id accepted_by n"


async def test_a_closed_conversation_is_resolved_and_may_lack_its_time_contact_and_assignee(account):
    a = await account("codewo")
    event = a.sample("conversation.closed")
    conversation = event["data"]["conversation"]
    assert conversation["status"] == "resolved"
    conversation |= {"resolved_at": None, "contact": None, "assigned_to": None, "a_new_field": 1}
    assert (await a.send(**event)).json["data"] == event["data"]
    conversation["status"] = "closed"
    assert "conversation.status" in (await a.call("POST", "events", event, expect=422))["field"]


async def test_a_receiver_can_order_contacts_and_conversations_by_their_own_times(account):
    contact, conversation = await examples(await account("codewo"), [CONTACTS[1], CONVERSATIONS[0]])
    assert datetime.fromisoformat(contact["contact"]["updated_at"]).tzinfo
    assert datetime.fromisoformat(conversation["conversation"]["last_message_at"]).tzinfo


async def test_five_attempts_whose_failure_pauses_the_endpoint_and_tells_its_creator(account):
    a = await account("codewo", created_by={"id": 7, "email": "creator@example.com"})
    a.answer(500)
    await a.publish()
    assert await a.exhaust() == [30_000, 300_000, 1_800_000, 7_200_000]
    endpoint = await a.read()
    assert (len(a.got), await a.states()) == (5, ["failed"])
    assert (endpoint["state"], endpoint["pause_reason"]) == ("paused", "failures")
    (notice,) = (await a.call("GET", "notices", kind="endpoint.paused"))["data"]
    assert notice["recipient"] == {"id": "7", "email": "creator@example.com"}


async def test_five_different_events_failing_in_a_row_pause_it_too(account):
    a = await account("codewo")
    a.answer(500)
    for _ in range(5):
        assert (await a.read())["state"] == "active"
        await a.publish()
    await a.publish()
    await a.advance("3h")
    assert (len(a.got), await a.states()) == (5, ["cancelled"] * 5 + ["skipped"])


async def test_a_success_zeroes_the_count(account):
    a = await account("codewo")
    a.answer(*[500] * 4, 200, 500)
    for failures in (1, 2, 3, 4, 0, 1, 2, 3, 4):
        await a.publish()
        endpoint = await a.read()
        assert (endpoint["failures"], endpoint["state"]) == (failures, "active")


async def test_a_success_zeroes_the_count_though_the_endpoint_is_edited_meanwhile(account):
    a = await account("codewo")
    a.answer(500)
    for _ in range(4):
        await a.publish()
    released = a.hold()
    await a.publish_many(1)
    await a.wait(5)
    await a.change(name="Renamed")
    released.set()
    await a.drain()
    a.answer(500)
    await a.publish()
    assert [(await a.read())[name] for name in ("failures", "state")] == [1, "active"]


async def test_a_resume_zeroes_the_count(account):
    a = await account("codewo")
    a.answer(500)
    for _ in range(5):
        await a.publish()
    assert (await a.act("resume"))["failures"] == 0
    for _ in range(4):
        await a.publish()
    assert ((await a.read())["state"], len(a.got)) == ("active", 9)


async def test_an_event_may_run_out_of_attempts_without_a_pause_and_then_be_resent(account):
    a = await account("codewo")
    a.answer(lambda request: 500 if request.json["type"] == "order.created" else 200)
    id = await a.publish(type="order.created")
    for wait in ("30s", "5m", "30m", "2h", "1d"):
        await a.publish()
        await a.advance(wait)
    (failed,) = await a.deliveries(state="failed")
    assert (a.ids.count(id), (await a.read())["state"]) == (5, "active")
    a.answer(200)
    await a.resend(failed)
    assert (a.got[-1].json["data"], a.got[-1].status) == (a.got[0].json["data"], 200)


async def test_a_resend_is_a_new_delivery_with_a_new_id(account):
    a = await account("codewo")
    id = await a.publish()
    again = await a.resend(await a.newest())
    assert a.ids == [id, again["message_id"]] == [request.headers["x-codewo-delivery"] for request in a.got]
    assert again["event_id"] == id != again["message_id"]
    assert re.fullmatch(ULID, again["message_id"])
    assert await a.states() == ["delivered"] * 2


async def test_recover_passes_over_an_event_that_arrived_or_is_pending_under_another_id(account):
    a = await account("codewo")
    await a.act("pause")
    ids = [await a.publish() for _ in range(3)]
    await a.act("resume")
    a.answer(200, 500, 200)
    for delivery in (await a.deliveries())[1:]:
        await a.resend(delivery)
    assert ((await a.recover())["queued"], a.ids[2:]) == (1, ids[2:])


async def test_a_test_has_a_new_id_and_the_chosen_types_shape_with_ids_of_zero(account):
    a = await account("codewo")
    for type in TYPES:
        await a.act("test", type=type)
        request, example = a.got[-1], a.sample(type)["data"]
        assert (request.json["type"], request.json["data"]["_test"]) == (type, True)
        assert list(request.json["data"])[:-1] == list(example)[:-1]
        assert set(re.findall(rb'"(?:\w+_)?id":(\w+)', request.body)) == {b"0"}
    assert len(set(a.ids)) == 11 == len(catalog("codewo"))


async def test_the_secret_has_48_characters_and_is_shown_once(account):
    a = await account("codewo")
    assert re.fullmatch(r"whsec_\w{48}", a.secret)
    await a.read("secret", expect=403)
    await a.publish()
    shown = [await a.read(), await a.call("GET", "endpoints"), await a.newest(), await a.call("GET", "audit")]
    assert a.secret not in str(shown)


async def test_the_secret_is_stored_encrypted(account):
    a = await account("codewo")
    rows = await a.server.node.database.read(lambda tx: tx.all("SELECT * FROM endpoints"))
    assert a.path in str(rows)
    assert a.secret[6:] not in str(rows)


async def test_both_secrets_sign_for_24_hours_the_new_one_first(account):
    a = await account("codewo")
    new = (await a.act("rotate-secret"))["secret"]
    await a.advance(24 * 3_600_000 - 1)
    request = await a.send()
    stamp, first, second = request.headers["x-codewo-signature"].split(",")
    for signature, secret in ((first, new), (second, a.secret)):
        request.headers["x-codewo-signature"] = f"{stamp},{signature}"
        assert a.verifies(request, secret)
    await a.advance(1)
    request = await a.send()
    assert (len(signatures(request)), a.verifies(request, new), a.verifies(request)) == (1, True, False)


async def test_rotated_again_meanwhile_every_unexpired_secret_signs(account):
    a = await account("codewo")
    secrets = [a.secret, (await a.act("rotate-secret"))["secret"]]
    await a.advance("12h")
    secrets.append((await a.act("rotate-secret"))["secret"])
    for signing in ([True, True, True], [False, True, True], [False, False, True]):
        request = await a.send()
        assert [a.verifies(request, secret) for secret in secrets] == signing
        await a.advance("12h")


async def test_an_endpoint_has_no_headers_of_its_own(account):
    assert (await (await account("codewo")).refused(headers={"X-Token": "t"}))["field"] == "headers"
