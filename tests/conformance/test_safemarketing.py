import re
from uuid import UUID

from tests.support.accounts import shared
from tests.support.api import instant
from tests.support.waiting import until

pytestmark = shared
GROUPS = {
    "lead": "created updated stage_changed deleted converted",
    "form": "step_viewed step_completed field_filled submitted abandoned error custom",
    "meeting": "scheduled rescheduled canceled held no_show",
    "whatsapp": "message_received message_sent",
    "email": "sent",
    "note": "added",
}
LEAD_TYPES = [f"{group}.{name}" for group, names in GROUPS.items() for name in names.split()]


async def test_the_body_has_five_keys_in_order_a_uuid_and_the_stores_code(account):
    body = (await (await account("safemarketing")).send()).json
    assert list(body) == ["id", "type", "createdAt", "storeCode", "data"]
    assert (str(UUID(body["id"])), body["storeCode"]) == (body["id"], "loja-1")


async def test_a_tenant_needs_a_store_code(account):
    a = await account("safemarketing")
    await a.call("PUT", "", {"attributes": {}})
    assert "store_code" in (await a.call("POST", "events", a.sample(), expect=422))["detail"]


async def test_the_headers_name_the_sender_and_the_type(account):
    headers = (await (await account("safemarketing")).send(type="note.added")).headers
    assert headers["user-agent"] == "SafeMarketing-Webhooks/1.0"
    assert headers["x-safemarketing-event"] == "note.added"


async def test_created_at_is_when_the_event_was_accepted_in_utc_with_milliseconds(account):
    a = await account("safemarketing")
    created_at = (await a.send(occurred_at="2026-01-01T00:00:00Z")).json["createdAt"]
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", created_at)
    assert instant(created_at) == a.clock.now()


async def test_each_attempt_has_a_new_uuid_and_t_and_the_same_body(account):
    a = await account("safemarketing")
    a.answer(500, 200)
    start = a.clock.now() // 1000
    await a.publish()
    await a.retry()
    assert a.got[0].body == a.got[1].body
    uuids = [str(UUID(request.headers["x-safemarketing-delivery"])) for request in a.got]
    assert len({*uuids, a.ids[0]}) == 3
    assert [attempt["id"] for attempt in (await a.newest())["attempts"]] == uuids
    for request, t in zip(a.got, (start, start + 60), strict=True):
        assert re.fullmatch(f"t={t},v1=[0-9a-f]{{64}}", request.headers["x-safemarketing-signature"])


async def test_six_attempts_then_it_stays_failed_with_the_reason(account):
    a = await account("safemarketing")
    a.answer(503)
    await a.publish()
    assert await a.exhaust() == [minutes * 60_000 for minutes in (1, 5, 30, 120, 360)]
    await a.advance("1d")
    delivery = await a.newest()
    assert (len(a.got), delivery["state"]) == (6, "failed")
    assert "503" in delivery["attempts"][-1]["error"]


async def test_there_are_22_types_and_no_other(account):
    a = await account("safemarketing")
    names = [type["name"] for type in (await a.call("GET", "event-types"))["data"]]
    assert (len(names), set(names)) == (22, {*LEAD_TYPES, "campaign.finished"})
    await a.call("POST", "events", {"type": "webhook.test", "data": {}}, expect=422)


async def test_an_endpoint_gets_only_the_types_that_were_ticked(account):
    a = await account("safemarketing", event_types=["lead.converted"])
    ids = [await a.publish(type=type) for type in ("lead.created", "lead.converted")]
    assert a.ids == ids[1:]


async def test_a_leads_event_has_its_timeline_entry_to_order_by_and_a_snapshot(account):
    a = await account("safemarketing")
    lead = "id contactName email contactPhone source pipelineId stageId score scoreBand"
    for type in LEAD_TYPES:
        data = (await a.send(type=type)).json["data"]
        assert " ".join(data["event"]) == "id type occurredAt actorType actorId data"
        assert (data["event"]["type"], " ".join(data["lead"])) == (type, lead)


async def test_a_leads_fields_with_no_value_go_as_null(account):
    a = await account("safemarketing")
    event = a.sample("lead.created")
    event["data"]["lead"] = dict.fromkeys(event["data"]["lead"]) | {"id": "1"}
    assert (await a.send(**event)).json["data"] == event["data"]


async def test_a_finished_campaign_has_no_lead_and_may_take_8_mib(account):
    a = await account("safemarketing")
    event = a.sample("campaign.finished")
    campaign = event["data"]["campaign"]
    assert (
        " ".join(event["data"]) + " " + " ".join(campaign)
        == "campaign n campaignId total sent failed results"
    )
    result = campaign["results"][0] | {"errorMessage": "x" * 2**19}
    campaign["results"] = [result] * 15
    assert (await a.send(**event)).json["data"] == event["data"]
    campaign["results"].append(result)
    assert str(8 * 2**20) in (await a.call("POST", "events", event, expect=413))["detail"]


async def test_the_authentication_header_goes_with_every_attempt_and_test(account):
    a = await account("safemarketing", headers={"Authorization": "Bearer t0ken"})
    a.answer(500, 200)
    await a.publish()
    await a.retry()
    await a.act("test")
    assert [request.headers["authorization"] for request in a.got] == ["Bearer t0ken"] * 3


async def test_it_is_one_header_with_both_a_name_and_a_value(account):
    a = await account("safemarketing")
    for headers in ({"X-Key": ""}, {"": "value"}, {"X-One": "1", "X-Two": "2"}):
        assert (await a.refused(headers=headers))["field"] == "headers"


async def test_the_services_own_header_prefix_is_reserved(account):
    a = await account("safemarketing")
    for name in ("X-SafeMarketing-Token", "x-safemarketing-signature"):
        assert "reserved" in (await a.refused(headers={name: "1"}))["detail"]


async def test_the_secret_can_be_read_again_but_a_customer_cannot_choose_it(account):
    a = await account("safemarketing")
    key = (await a.server.call("POST", "/v1/keys", {"role": "tenant", "tenant_id": a.tenant}))["key"]
    assert (await a.read("secret", key=key))["secret"] == a.secret
    assert a.secret.startswith("whsec_")
    await a.call("POST", "endpoints", {"url": a.url, "secret": "whsec_mine"}, key=key, expect=403)
    rotate = f"{a.endpoint['path']}/rotate-secret"
    await a.server.call("POST", rotate, {"secret": "whsec_mine"}, key=key, expect=403)


async def test_a_new_secret_stops_the_old_one_at_once_for_retries_too(account):
    a = await account("safemarketing")
    a.answer(500, 200)
    await a.publish()
    new = (await a.act("rotate-secret"))["secret"]
    await a.publish()
    await a.advance("1m")
    assert [(a.verifies(request, new), a.verifies(request)) for request in a.got[1:]] == [(True, False)] * 2
    assert (await a.read("secret"))["secret"] == new


async def test_an_overlap_is_refused(account):
    a = await account("safemarketing")
    assert (await a.act("rotate-secret", 422, overlap="1h"))["field"] == "overlap"
    assert a.verifies(await a.send())


async def test_a_test_is_webhook_test_with_the_endpoints_id_and_name(account):
    a = await account("safemarketing", name='Planilha "ação"', event_types=["lead.created"])
    await a.act("test")
    (request,) = a.got
    assert request.json["type"] == request.headers["x-safemarketing-event"] == "webhook.test"
    assert list(request.json["data"]) == ["message", "webhookId", "webhookName"]
    assert list(request.json["data"].values())[1:] == [a.endpoint["id"], 'Planilha "ação"']


async def test_an_endpoint_says_how_its_last_delivery_went(account):
    a = await account("safemarketing")
    assert (await a.read())["last_attempt_ok"] is None
    for status, ok in ((200, True), (500, False)):
        a.answer(status)
        await a.advance("1s")
        await a.publish()

        async def shown(ok=ok):
            return (await a.read())["last_attempt_ok"] is ok

        await until(shown)
        assert instant((await a.read())["last_attempt_at"]) == a.clock.now()
