import asyncio

import pytest
from standardwebhooks import Webhook

from arauto.errors import Unavailable
from arauto.service import announcing
from arauto.store import notices as stored_notices
from tests.records.rows import ONE_TRY, new_key, notices, query, staging_key, write_contracts
from tests.support.marks import both_databases

ANA = {"id": "u-1", "email": "ana@acme.test"}


async def operator_endpoint(arauto, url, **options):
    await arauto.call("PUT", "_operator", {}, **options)
    return await arauto.call("POST", "_operator/endpoints", {"url": url}, **options)


@both_databases
async def test_the_creator_and_the_operator_hear_of_pauses_and_exhaustion(start_server, receiver, tmp_path):
    once = ONE_TRY.replace("standard", "svix") + "[pause]\non_410 = true\n"
    folder = write_contracts(tmp_path, once=once, standard='extends = "codewo"')
    arauto = await start_server(contract="codewo", contracts_dir=folder)
    operator = await operator_endpoint(arauto, receiver.url("/operator"))
    await operator_endpoint(arauto, receiver.url("/staging"), key=await staging_key(arauto))
    assert (await arauto.call("PUT", "_operator", {"contract": "codewo"}, expect=422))["field"] == "contract"
    await arauto.call("PUT", "/v1/event-types/endpoint.paused", {"schema": {"required": ["unrelated"]}})
    await arauto.tenant("once")
    await arauto.tenant(id="other")
    failing = await arauto.endpoint(receiver.url(), created_by=ANA, name="ERP")
    receiver.answer(500, 410)
    first = await arauto.publish()
    await arauto.drain()
    await arauto.publish()
    await arauto.drain()
    await arauto.do_chores()

    listed = await notices(arauto)
    assert [n["kind"] for n in listed] == ["delivery.exhausted", "delivery.exhausted", "endpoint.paused"]
    assert all((n["endpoint_id"], n["recipient"]) == (failing["id"], ANA) for n in listed)
    assert (listed[0]["details"]["event_id"], listed[2]["details"]["reason"]) == (first, "gone")
    sent = [Webhook(operator["secret"]).verify(r.body, r.headers) for r in receiver.at("/operator")]
    assert {e["data"]["notice_id"]: (e["type"], e["data"]["tenant_id"]) for e in sent} == {
        n["id"]: (n["kind"], "acme") for n in listed
    }
    assert (len(sent), receiver.at("/staging")) == (3, [])

    assert await notices(arauto, recipient_id="u-1", endpoint_id=failing["id"]) == listed
    await arauto.call("DELETE", failing["path"])
    assert await notices(arauto, endpoint_id=failing["id"]) == listed
    assert await notices(arauto, endpoint_id="another") == []
    assert await notices(arauto, recipient_id="u-2") == await notices(arauto, "other") == []
    assert await notices(arauto, kind="endpoint.paused") == listed[2:]
    read = f"notices/{listed[0]['id']}/read"
    await arauto.call("POST", f"other/{read}", expect=404)
    await arauto.call("POST", f"acme/{read}", key=await new_key(arauto, "read"), expect=403)
    key = await new_key(arauto, "tenant", "acme")
    assert (await arauto.call("POST", f"acme/{read}", key=key))["read_at"]
    assert await notices(arauto, unread=True) == listed[1:]
    await arauto.call("POST", "acme/notices/read", key=key, expect=204)
    assert await notices(arauto, unread=True) == []


@both_databases
async def test_one_event_a_notice_across_a_crash_and_two_nodes(start_server, receiver, tmp_path, monkeypatch):
    settings = {"contracts_dir": write_contracts(tmp_path, once=ONE_TRY), "max_batch_events": 7}
    one, two = await start_server(**settings), await start_server(role="api", **settings)
    await operator_endpoint(one, receiver.url("/operator"))
    await one.tenant("once")
    await one.endpoint(receiver.url())
    receiver.answer(500)

    async def lost(*_):
        raise Unavailable("The node went down between publishing and recording it.")

    with monkeypatch.context() as patch:
        patch.setattr(stored_notices, "announce_at", lost)
        for _ in range(4):
            await one.publish_many(5)
        await one.drain()
        with pytest.raises(Unavailable):
            await announcing.announce(two.node)
        assert len((await one.call("GET", "_operator/events"))["data"]) >= 7
    await asyncio.gather(one.do_chores(), two.do_chores())
    await one.do_chores()
    announced = sorted(request.json["data"]["notice_id"] for request in receiver.at("/operator"))
    assert announced == sorted(notice["id"] for notice in await notices(one))
    assert len(announced) == 20
    assert not await query(one, "SELECT 1 FROM notices WHERE announce_at IS NOT NULL")


async def test_the_operators_own_failing_endpoint_makes_no_loop(arauto, receiver):
    await operator_endpoint(arauto, receiver.url("/operator"))
    await arauto.call("POST", "_operator/endpoints", {"url": receiver.url("/second")})
    await arauto.endpoint(receiver.url())
    receiver.answer(410)
    receiver.answer(500, path="/operator")
    await arauto.publish()
    await arauto.drain()
    for _ in range(12):
        await arauto.do_chores()
        await arauto.advance("27h")
    assert [notice["kind"] for notice in await notices(arauto, "_operator")] == ["endpoint.paused"]
    assert len((await arauto.call("GET", "_operator/events"))["data"]) == len(receiver.at("/second")) == 1
