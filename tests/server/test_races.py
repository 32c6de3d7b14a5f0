"""Each race that the design names, forced or run often enough to happen."""

import asyncio
import random

from arauto.delivery import scheduler
from arauto.store import nodes
from tests.support.marks import both_databases
from tests.support.waiting import until

pytestmark = both_databases


async def test_a_publish_that_commits_while_its_endpoint_is_being_marked_idle(
    start_server, receiver, monkeypatch
):
    monkeypatch.setattr(scheduler, "_LINGER_SECONDS", 0)
    worker, api = await start_server(), await start_server(role="api")
    await api.endpoint(receiver.url())
    chance = random.Random(1)

    async def release_after(seconds):
        await asyncio.sleep(seconds)
        worker.node.scheduler.tend_all()

    for sent in range(1, 41):
        await asyncio.gather(chance.choice([worker, api]).publish(), release_after(chance.random() / 200))
        await worker.drain()
        assert len(receiver.requests) == sent


async def test_a_late_workers_result_changes_nothing(start_server, receiver):
    late = await start_server(lease="10m")
    await late.endpoint(receiver.url())
    released = receiver.hold(then=410)
    await late.publish()
    await receiver.wait()
    receiver.answer(200)
    lease = late.node.worker.lease.number
    await late.node.database.write(lambda tx: nodes.end(tx, lease))
    successor = await start_server()
    await successor.drain()
    released.set()
    await until(lambda: late.node.worker.lease.number != lease)
    (delivery,) = await successor.deliveries()
    assert (delivery["state"], delivery["attempt_count"]) == ("delivered", 1)
    assert [endpoint["state"] for endpoint in (await successor.call("GET", "acme/endpoints"))["data"]] == [
        "active"
    ]


async def test_fan_out_and_settling_on_two_nodes_do_not_deadlock(start_server, receiver, caplog):
    first, second = await start_server(), await start_server()
    tenants = [f"t{n}" for n in range(6)]
    endpoints = [await first.endpoint(receiver.url(), tenant=tenant) for tenant in tenants * 2]
    chance = random.Random(2)
    receiver.answer(lambda _: chance.choice([200, 500]))

    async def work(node):
        for _ in range(15):
            events = [node.sample() | {"tenant": tenant} for tenant in chance.sample(tenants, 6)]
            await node.call("POST", "/v1/events", {"events": events})
            await node.call("PATCH", chance.choice(endpoints)["path"], {"name": str(chance.random())})

    await asyncio.gather(*map(work, [first, second] * 2))
    await receiver.wait(4 * 15 * 12)
    await first.drain()
    await second.drain()
    assert len(receiver.requests) == 4 * 15 * 12
    assert "deadlock" not in caplog.text


async def test_a_change_on_one_node_governs_the_next_publish_on_another(start_server, receiver):
    changer, publisher = await start_server(role="api"), await start_server(role="api")
    await changer.tenant("codewo")
    key = await changer.call("POST", "/v1/keys", {"role": "publish"})

    async def publish():
        id = (await publisher.call("POST", "acme/events", changer.sample(), key=key["key"]))["id"]
        return await changer.states(event_id=id)

    for _ in range(5):
        assert await publish() == []
        endpoint = await changer.endpoint(receiver.url())
        assert await publish() == ["pending"]
        await changer.call("POST", f"{endpoint['path']}/pause")
        assert await publish() == ["skipped"]
        await changer.call("DELETE", endpoint["path"])
    await changer.call("DELETE", f"/v1/keys/{key['id']}")
    await publisher.call("POST", "acme/events", changer.sample(), key=key["key"], expect=401)


async def test_a_tenant_that_is_created_again_takes_the_next_publish_on_another_node(start_server, receiver):
    changer, publisher = await start_server(role="api"), await start_server(role="api")
    for tenant in ("acme", "kept", "gone"):
        await changer.tenant(id=tenant)
        await publisher.publish(tenant)
    async with publisher.node.worker._polling:
        for tenant in ("acme", "gone"):
            await changer.call("DELETE", tenant)
        await changer.tenant()
        await changer.endpoint(receiver.url())
        events = [changer.sample() | {"tenant": tenant} for tenant in ("acme", "kept", "gone", "acme")]
        results = (await publisher.call("POST", "/v1/events", {"events": events}))["results"]
    assert ["id" in result for result in results] == [True, True, False, True]
    feed = (await changer.call("GET", "acme/events"))["data"]
    assert [event["id"] for event in feed] == [results[0]["id"], results[3]["id"]]
    assert await changer.states() == ["pending"] * 2
    assert len((await changer.call("GET", "kept/events"))["data"]) == 2


async def test_a_feed_cursor_misses_nothing_that_commits_out_of_order(start_server):
    first, second = await start_server(role="api"), await start_server(role="api")
    await first.tenant()

    async def publish(node):
        return [await node.publish() for _ in range(30)]

    publishing = asyncio.gather(*map(publish, [first, second] * 3))
    seen, cursor, last_page = [], "", False
    while not last_page:
        last_page = publishing.done()
        page = await first.call("GET", "acme/events", cursor=cursor, limit=1000)
        seen, cursor = seen + [event["id"] for event in page["data"]], page["next_cursor"]
    assert sorted(seen) == sorted(id for ids in await publishing for id in ids)


async def test_a_result_that_lands_after_a_pause_or_a_deletion(arauto, receiver):
    await arauto.tenant("codewo")
    paths = {"/paused-ok": 200, "/paused-bad": 500, "/deleted-ok": 200, "/deleted-bad": 500}
    endpoints = {path: await arauto.endpoint(receiver.url(path)) for path in paths}
    gates = [receiver.hold(status, path=path) for path, status in paths.items()]
    await arauto.publish()
    await until(lambda: len(receiver.requests) == 4)
    for path, endpoint in endpoints.items():
        await arauto.call(
            *(("POST", endpoint["path"] + "/pause") if "paused" in path else ("DELETE", endpoint["path"]))
        )
    assert await arauto.states() == ["cancelled"] * 4
    for gate in gates:
        gate.set()
    await arauto.drain()
    await arauto.advance("1d")
    assert await arauto.states() == ["delivered", "cancelled"] * 2
    assert len(receiver.requests) == 4
