import pytest

from arauto.errors import SetupError
from arauto.service import erasure
from arauto.settings import read_settings
from tests.records.rows import counts, new_key, query
from tests.support.marks import both_databases
from tests.support.receiver import Answer
from tests.support.waiting import until


@both_databases
async def test_an_erased_event_is_not_sent_and_leaves_no_echo(start_server, receiver):
    arauto, other = await start_server(), await start_server(role="api")
    await arauto.endpoint(receiver.url("/echo"))
    await arauto.endpoint(receiver.url("/moved"))
    await arauto.endpoint(receiver.url("/held"), state="paused")
    await arauto.endpoint(receiver.url("/slow"), max_concurrency=1)
    receiver.answer(lambda request: Answer(500, request.body), path="/echo")
    receiver.answer(Answer(302, headers={"Location": "/?who=Marta"}), path="/moved")
    release = receiver.hold(Answer(200, b"thanks, Marta"), path="/slow")
    flying, waiting = [await arauto.publish(data={"who": "Marta"}) for _ in range(2)]
    await receiver.wait(path="/slow")
    await until(lambda: attempts_reach(arauto, 4))
    assert any(
        job.message.id == waiting for lane in arauto.node.scheduler.lanes.values() for job in lane.ready
    )

    await arauto.call(
        "DELETE", f"acme/events/{flying}/data", key=await new_key(arauto, "tenant", "acme"), expect=403
    )
    await arauto.call("DELETE", "acme/events/nothing/data", expect=404)
    for id in (flying, waiting, waiting):
        erased = await other.call("DELETE", f"acme/events/{id}/data")
        assert (erased["erased"], erased["data"]) == (True, None)
    assert "Marta" not in str(await query(arauto, "SELECT * FROM attempts"))
    await arauto.node.worker.poll()
    release.set()
    await arauto.drain()
    await arauto.do_chores()
    assert await arauto.states() == ["cancelled"] * 3 + ["delivered"] + ["cancelled"] * 4
    assert "Marta" not in str([await query(arauto, f"SELECT * FROM {t}") for t in ("attempts", "events")])

    delivery = (await arauto.deliveries())[0]
    await arauto.call("POST", f"acme/deliveries/{delivery['id']}/resend", expect=409)
    await arauto.advance("1h")
    await arauto.do_chores()
    assert len(receiver.requests) == 5
    assert not (await counts(arauto)).keys() & {"pending", "erased_events"}
    assert len((await arauto.call("GET", "acme/audit", action="event.erased"))["data"]) == 2


async def attempts_reach(arauto, count):
    return len(await query(arauto, "SELECT 1 FROM attempts")) >= count


async def test_erasing_the_head_of_an_ordered_endpoint_frees_the_rest(arauto, receiver):
    await arauto.endpoint(receiver.url(), ordered=True)
    receiver.answer(500, 200)
    head, _ = await arauto.publish_many(2)
    await arauto.drain()
    await arauto.call("DELETE", f"acme/events/{head}/data")
    await arauto.drain()
    assert await arauto.states() == ["cancelled", "delivered"]


@both_databases
async def test_a_deleted_tenant_is_gone_at_once_and_purged_after_a_restart(start_server, receiver, clock):
    worker, api = await start_server(), await start_server(role="api")
    await api.endpoint(receiver.url("/kept"), tenant="kept")
    await api.publish("kept")
    await worker.drain()
    await worker.stop()
    before = await counts(api)

    worker = await start_server()
    live = await api.endpoint(receiver.url(), created_by={"email": "ana@acme.test"})
    await api.endpoint(receiver.url("/gone"))
    receiver.answer(500)
    receiver.answer(410, path="/gone")
    old_event = await api.publish()
    await api.call("POST", f"{live['path']}/recover", {"since": "2020-01-01T00:00:00Z"})
    await worker.do_chores()
    await worker.stop()
    await api.publish_many(1100)
    keys = [await new_key(api, role, "acme") for role in ("tenant", "read", "publish")]
    await api.call("POST", "acme/events", api.sample(), key=keys[2])

    await api.call("DELETE", "acme", key=keys[0], expect=403)
    await api.call("DELETE", "acme", expect=204)
    for method, path in [
        ("GET", "acme"),
        ("DELETE", "acme"),
        ("GET", "acme/events"),
        ("GET", "acme/notices"),
    ]:
        await api.call(method, path, expect=404)
    await api.call("POST", "acme/events", api.sample(), expect=404)
    assert [tenant["id"] for tenant in (await api.call("GET", "/v1/tenants"))["data"]] == ["kept"]
    assert (await api.call("GET", "/v1/lookup", id=old_event))["data"] == []

    await api.call("PUT", "acme", {}, expect=201)
    for path in ("endpoints", "events", "deliveries", "notices"):
        assert (await api.call("GET", f"acme/{path}"))["data"] == []
    assert [entry["action"] for entry in (await api.call("GET", "acme/audit"))["data"]] == ["tenant.created"]
    await api.call("GET", "acme", key=keys[0], expect=401)
    await api.call("GET", "acme", key=keys[1], expect=401)
    await api.call("POST", "acme/events", api.sample(), key=keys[2], expect=401)

    assert await erasure.purge_tenants(api.node)
    assert 1 < (await counts(api))["events"] < 1100
    sent = len(receiver.requests)
    worker = await start_server()
    await worker.do_chores()
    assert (await counts(api))["events"] == 1
    await worker.advance(erasure.TOMBSTONE)
    await worker.do_chores()
    assert await counts(api) == before | {"tenants": 2}
    assert len(receiver.requests) == sent
    log = (await api.call("GET", "/v1/audit"))["data"]
    assert [(e["action"], e["subject"]) for e in log if e["tenant_id"] != "kept"] == [
        ("tenant.created", "acme"),
        ("tenant.deleted", "acme"),
    ]


async def test_a_node_drops_what_it_holds_of_a_deleted_tenant(arauto, receiver):
    await arauto.endpoint(receiver.url(), max_concurrency=1)
    release = receiver.hold()
    await arauto.publish_many(5)
    await receiver.wait()
    await arauto.call("DELETE", "acme")
    await erasure.purge_tenants(arauto.node)
    release.set()
    await arauto.drain()
    assert len(receiver.requests) == 1
    assert "attempts" not in await counts(arauto)


@both_databases
async def test_delivery_numbers_start_above_an_old_systems_and_never_go_back(start_server, receiver):
    for above in (2**52, 5):
        arauto = await start_server(delivery_numbers_above=above)
        await arauto.tenant("cortecloud")
        if not receiver.requests:
            await arauto.endpoint(receiver.url())
        event = arauto.sample()
        await arauto.publish(data=event["data"] | {"service_id": above})
        await arauto.drain()
        await arauto.stop()
    assert [int(request.headers["x-webhook-delivery"]) for request in receiver.requests] == [
        2**52 + 1,
        2**52 + 2,
    ]
    with pytest.raises(SetupError, match="ARAUTO_DELIVERY_NUMBERS_ABOVE"):
        read_settings(delivery_numbers_above=2**53)
