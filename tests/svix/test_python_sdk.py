"""The published Python package drives every operation that it has a method for."""

from datetime import timedelta

import pytest
from svix import api
from svix.models import EndpointUpsertIn, EventTypeUpsertIn
from svix.webhooks import Webhook, WebhookVerificationError

from arauto.clock import to_datetime
from tests.support.marks import both_databases
from tests.support.receiver import Answer
from tests.svix.operations import IN_NO_SDK, not_called, refusal, status_of

SCHEMAS = {"1": {"type": "object", "required": ["total"], "examples": [{"total": 7, "currency": "BRL"}]}}


@both_databases
async def test_every_operation(arauto, receiver, svix, connect):
    await svix.health.get()
    await event_types(svix)
    app = await applications(svix)
    endpoint = await endpoints(svix, receiver)
    await messages(arauto, svix, receiver, endpoint)

    access = await svix.authentication.app_portal_access("shop", api.AppPortalAccessIn())
    assert access.url == f"{arauto.url}/portal/#{access.token}"
    portal = connect(arauto, access.token)
    assert [each.id for each in (await portal.endpoint.list(app.id)).data] == [endpoint.id]
    await portal.authentication.logout()
    assert await status_of(portal.endpoint.list(app.id)) == 401

    await svix.endpoint.delete("shop", "erp")
    assert await status_of(svix.endpoint.get("shop", endpoint.id)) == 404
    await svix.application.delete("shop")
    assert await status_of(svix.application.get(app.id)) == 404
    assert (await svix.application.create(api.ApplicationIn(name="Again", uid="shop"))).id != app.id
    assert not_called(svix.calls + portal.calls) == IN_NO_SDK


async def event_types(svix):
    types = svix.event_type
    paid = api.EventTypeIn(name="invoice.paid", description="Paid", schemas=SCHEMAS, group_name="Billing")
    created = await types.create(paid)
    assert (created.schemas, created.group_name, created.archived) == (SCHEMAS, "Billing", False)
    assert (await refusal(types.create(paid))).code == "event_type_exists"
    patched = await types.patch("invoice.paid", api.EventTypePatch(deprecated=True, feature_flags=["beta"]))
    assert (patched.deprecated, patched.feature_flag, patched.description) == (True, "beta", "Paid")
    assert patched.schemas == SCHEMAS
    assert await types.get("invoice.paid") == patched

    await types.upsert("invoice.void", EventTypeUpsertIn(description="Void", schemas=SCHEMAS))
    assert (await types.upsert("invoice.void", EventTypeUpsertIn(description="Gone"))).schemas is None
    await types.delete("invoice.void")
    assert [(each.name, each.schemas) for each in (await types.list()).data] == [("invoice.paid", None)]
    every = await types.list(api.EventTypeListOptions(include_archived=True, with_content=True))
    assert [(each.archived, each.schemas) for each in every.data] == [(False, SCHEMAS), (True, None)]
    assert not (await types.create(api.EventTypeIn(name="invoice.void", description="Back"))).archived
    await types.delete("invoice.void", api.EventTypeDeleteOptions(expunge=True))
    assert await status_of(types.get("invoice.void")) == 404


async def applications(svix):
    apps = svix.application
    form = api.ApplicationIn(name="Loja", uid="loja", throttle_rate=5, metadata={"plan": "pro"})
    app = await apps.create(form)
    assert (app.id[:4], app.uid, app.throttle_rate, app.metadata) == ("app_", "loja", 5, {"plan": "pro"})
    assert await status_of(apps.create(form)) == 409
    assert await apps.get_or_create(form) == await apps.get("loja") == await apps.get(app.id) == app

    patched = await apps.patch("loja", api.ApplicationPatch(metadata={"plan": "free"}))
    assert (patched.name, patched.uid, patched.throttle_rate) == ("Loja", "loja", 5)
    patched = await apps.patch("loja", api.ApplicationPatch(uid=None, throttle_rate=None))
    assert (patched.uid, patched.throttle_rate, patched.metadata) == (None, None, {"plan": "free"})
    assert await status_of(apps.get("loja")) == 404

    app = await apps.upsert(app.id, api.ApplicationIn(name="Shop", uid="shop"))
    assert (app.name, app.uid, app.metadata) == ("Shop", "shop", {})
    assert (await apps.list()).data == [app]
    return app


async def endpoints(svix, receiver):
    endpoints, secret = svix.endpoint, "whsec_" + "e" * 32
    form = api.EndpointIn(
        url=receiver.url("/old"), uid="erp", channels=["br"], secret=secret, throttle_rate=9
    )
    created = await endpoints.create("shop", form)
    assert (created.uid, created.channels, created.throttle_rate) == ("erp", ["br"], 9)
    assert await status_of(endpoints.create("shop", form)) == 409
    assert (await endpoints.get_secret("shop", "erp")).key == secret

    patched = await endpoints.patch("shop", "erp", api.EndpointPatch(disabled=True, description="ERP"))
    assert (patched.disabled, patched.description, patched.channels) == (True, "ERP", ["br"])
    patched = await endpoints.patch("shop", "erp", api.EndpointPatch(channels=None))
    assert (patched.disabled, patched.channels, patched.throttle_rate) == (True, None, 9)
    endpoint = await endpoints.upsert(
        "shop", "erp", EndpointUpsertIn(url=receiver.url(), event_types=["invoice.paid"])
    )
    assert (endpoint.id, endpoint.uid, endpoint.url) == (created.id, "erp", receiver.url())
    assert (endpoint.disabled, endpoint.description, endpoint.throttle_rate) == (False, "", None)
    assert (await endpoints.list("shop")).data == [await endpoints.get("shop", endpoint.id)] == [endpoint]

    headers = {"X-Api-Key": "k-1", "X-Store": "1", "X-Old": "1"}
    await endpoints.set_headers("shop", "erp", api.EndpointHeadersIn(headers=headers))
    patch = api.EndpointHeadersPatchIn(headers={"x-store": "2"}, delete_headers=["x-old"])
    await endpoints.patch_headers("shop", "erp", patch)
    shown = await endpoints.get_headers("shop", "erp")
    assert (shown.headers, list(shown.sensitive)) == ({"x-store": "2"}, ["X-Api-Key"])
    return endpoint


async def messages(arauto, svix, receiver, endpoint):
    attempts, started = svix.message_attempt, to_datetime(arauto.clock.now())
    old_secret = (await svix.endpoint.get_secret("shop", "erp")).key
    secret = (await svix.endpoint.rotate_secret("shop", "erp", api.EndpointSecretRotateIn())).key
    assert old_secret != secret == (await svix.endpoint.get_secret("shop", "erp")).key

    # The payload does not fit the type's schemas, which Svix does not check either.
    receiver.answer(Answer(500, b"busy"), Answer(200, b"thanks"))
    form = api.MessageIn(event_type="invoice.paid", event_id="inv-1", payload={"z": "ação", "a": 1})
    message = await svix.message.create("shop", form, api.MessageCreateOptions(with_content=True))
    await arauto.drain()
    (first,) = receiver.at()
    assert first.body == '{"z":"ação","a":1}'.encode()
    assert (first.headers["svix-id"], first.headers["x-api-key"]) == (message.id, "k-1")
    for family in ("svix-", "webhook-"):
        headers = {name: value for name, value in first.headers.items() if name.startswith(family)}
        Webhook(secret).verify(first.body, headers)
        Webhook(old_secret).verify(first.body, headers)
        with pytest.raises(WebhookVerificationError):
            Webhook(secret).verify(first.body + b" ", headers)
    content = api.MessageGetOptions(with_content=True)
    assert await svix.message.get("shop", "inv-1", content) == message
    assert (await svix.message.list("shop", api.MessageListOptions(with_content=True))).data == [message]

    (waiting,) = (await attempts.list_attempted_messages("shop", "erp")).data
    assert (waiting.status_text, waiting.next_attempt) == ("sending", started + timedelta(seconds=5))
    stats = await svix.endpoint.get_stats("shop", "erp")
    assert (stats.success, stats.fail, stats.pending, stats.sending) == (0, 1, 0, 1)
    await arauto.advance("5s")
    (destination,) = (await attempts.list_attempted_destinations("shop", message.id)).data
    assert (destination.uid, destination.status_text, destination.next_attempt) == ("erp", "success", None)

    await attempts.resend("shop", "inv-1", "erp")
    await arauto.drain()
    found = (
        await attempts.list_by_msg("shop", message.id, api.MessageAttemptListByMsgOptions(with_content=True))
    ).data
    assert [(a.response_status_code, a.response, a.status_text, a.trigger_type) for a in found] == [
        (200, "thanks", "success", 1),
        (200, "thanks", "success", 0),
        (500, "busy", "fail", 0),
    ]
    assert {(a.msg_id, a.endpoint_id, a.url) for a in found} == {(message.id, endpoint.id, receiver.url())}
    assert [a.id for a in (await attempts.list_by_endpoint("shop", "erp")).data] == [a.id for a in found]
    assert await attempts.get("shop", message.id, found[2].id) == found[2]
    await attempts.expunge_content("shop", message.id, found[2].id)
    assert [(await attempts.get("shop", "inv-1", a.id)).response for a in found[1:]] == ["thanks", "EXPUNGED"]

    await svix.message.expunge_content("shop", "inv-1")
    assert (await svix.message.get("shop", message.id, content)).payload == {"expired": True}
    assert await status_of(attempts.resend("shop", message.id, "erp")) == 409

    receiver.answer(500)
    lost = await svix.message.create("shop", api.MessageIn(event_type="invoice.paid", payload={"total": 2}))
    await arauto.drain()
    for _ in range(7):
        await arauto.advance("10h")
    failed = api.MessageAttemptListAttemptedMessagesOptions(status=api.MessageStatus.FAIL)
    assert [each.id for each in (await attempts.list_attempted_messages("shop", "erp", failed)).data] == [
        lost.id
    ]
    receiver.answer(200)
    recovery = await svix.endpoint.recover("shop", "erp", api.RecoverIn(since=started))
    assert (recovery.status, recovery.task) == ("running", "endpoint.recover")
    await arauto.do_chores()
    assert [request.json for request in receiver.at()[11:]] == [{"total": 2}]
    assert (await attempts.list_attempted_messages("shop", "erp", failed)).data == []

    example = await svix.endpoint.send_example("shop", "erp", api.EventExampleIn(event_type="invoice.paid"))
    assert example.payload == receiver.at()[-1].json == SCHEMAS["1"]["examples"][0]
    assert receiver.at()[-1].headers["svix-id"] == example.id
    assert [a.status_text for a in (await attempts.list_by_msg("shop", example.id)).data] == ["success"]
