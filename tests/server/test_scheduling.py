import asyncio

import pytest

from arauto.clock import Clock
from arauto.delivery import dispatcher, scheduler
from tests.support.marks import both_databases
from tests.support.receiver import Answer
from tests.support.waiting import until


def numbers(requests):
    return [request.json["data"]["n"] for request in requests]


@both_databases
@pytest.mark.parametrize(
    ("contract", "own", "cap"), [("standard", 3, 3), ("cortecloud", None, 5), ("standard", None, 32)]
)
async def test_the_window_grows_to_the_cap_and_no_further(arauto, receiver, contract, own, cap):
    await arauto.tenant(contract)
    await arauto.endpoint(receiver.url(), max_concurrency=own)
    gate = asyncio.Semaphore(0)

    async def when_let_through(_):
        await gate.acquire()
        return 200

    receiver.answer(when_let_through)
    await arauto.publish_many(120)
    for answered in range(1, 41):
        await until(lambda: receiver.in_flight["/hook"])
        gate.release()
        await until(lambda: len(receiver.requests) >= answered + min(cap, 4 + answered))  # noqa: B023
    assert receiver.in_flight["/hook"] == cap
    for _ in range(80):
        gate.release()
    await arauto.drain()
    assert (receiver.most_in_flight["/hook"], len(receiver.requests)) == (cap, 120)


@both_databases
async def test_a_failing_delivery_blocks_an_ordered_endpoint_until_it_ends(arauto, receiver):
    await arauto.tenant("safemarketing")
    await arauto.endpoint(receiver.url(), ordered=True)
    failures = {2: 1, 4: 99}

    def answer(request):
        n = request.json["data"]["n"]
        failures[n] = failures.get(n, 0) - 1
        return 500 if failures[n] >= 0 else 200

    receiver.answer(answer)
    await arauto.publish_many(5)
    await arauto.drain()
    await arauto.publish()
    await arauto.advance("59s")
    assert numbers(receiver.requests) == [1, 2]
    for wait in ("1s", "1m", "5m", "30m", "2h", "6h"):
        await arauto.advance(wait)
    assert numbers(receiver.requests) == [1, 2, 2, 3, *[4] * 6, 5, 6]
    assert receiver.most_in_flight["/hook"] == 1


@both_databases
async def test_a_rate_limit_spaces_attempts_and_outlasts_a_restart(start_server, receiver):
    arauto = await start_server()
    await arauto.endpoint(receiver.url(), rate_limit=0.5)
    await arauto.publish_many(4)
    await arauto.advance(0)
    await arauto.advance(1999)
    assert len(receiver.requests) == 1
    await arauto.stop()
    arauto = await start_server()
    await arauto.drain()
    assert len(receiver.requests) == 1
    await arauto.advance(100)
    assert len(receiver.requests) == 2
    await arauto.advance("1h")
    assert len(receiver.requests) == 3


@both_databases
@pytest.mark.parametrize(("leased", "limit"), [(True, None), (False, 100)])
async def test_a_raised_rate_limit_ends_the_wait_of_the_old_one(start_server, receiver, leased, limit):
    arauto = await start_server()
    endpoint = await arauto.endpoint(receiver.url(), rate_limit=0.001)
    await arauto.publish()
    await arauto.drain()
    if not leased:
        await arauto.stop()
        arauto = await start_server()
    await arauto.call("PATCH", endpoint["path"], {"rate_limit": limit})
    await arauto.publish()
    await arauto.advance("1s")
    assert len(receiver.requests) == 2


async def test_timers_start_attempts_with_no_publish_to_prompt_them(start_server, receiver, tmp_path):
    (tmp_path / "quick.toml").write_text(
        'extends = "standard"\n[delivery]\nwaits = ["200ms", "1500ms"]\njitter = "0%"\n'
    )
    arauto = await start_server(clock=Clock(), contracts_dir=tmp_path)
    await arauto.tenant("quick")
    await arauto.endpoint(receiver.url())
    receiver.answer(500, 500, 200)
    await arauto.publish()
    first, second, third = await receiver.wait(3)
    assert second.at - first.at >= 0.195 and third.at - second.at >= 1.495


@pytest.mark.parametrize(("contract", "sent_meanwhile"), [("standard", 0), ("cortecloud", 1)])
async def test_a_429_holds_the_whole_endpoint_where_the_contract_says_so(
    arauto, receiver, contract, sent_meanwhile
):
    await arauto.tenant(contract)
    await arauto.endpoint(receiver.url())
    receiver.answer(Answer(429, headers={"Retry-After": "120"}), 200)
    await arauto.publish()
    await arauto.drain()
    await arauto.publish()
    await arauto.advance("119s")
    assert len(receiver.requests) == 1 + sent_meanwhile
    await arauto.advance("1s")
    assert await arauto.states() == ["delivered", "delivered"]


@both_databases
async def test_one_tenants_hanging_endpoints_leave_slots_for_the_others(start_server, receiver):
    arauto = await start_server(max_in_flight=16)
    released = receiver.hold(path="/hang")
    for _ in range(10):
        await arauto.endpoint(receiver.url("/hang"), tenant="flooded")
    await arauto.endpoint(receiver.url(), tenant="healthy")
    await arauto.publish_many(200, "flooded")
    await receiver.wait(12, path="/hang")
    await arauto.publish_many(50, "healthy")
    await receiver.wait(50)
    assert len(receiver.at("/hang")) == 12
    released.set()
    await arauto.drain()
    assert len(receiver.at("/hang")) == 2000


async def test_scarce_slots_go_round_by_tenant_and_then_by_endpoint(start_server, receiver):
    arauto = await start_server(max_in_flight=4)
    gate = asyncio.Event()

    async def once_both_wait(_):
        await gate.wait()
        return 200

    paths = {"many": [f"/many{n}" for n in range(8)], "one": ["/one"]}
    for tenant, own in paths.items():
        for path in own:
            receiver.answer(once_both_wait, path=path)
            await arauto.endpoint(receiver.url(path), tenant=tenant)
        await arauto.publish_many(60, tenant)
    await receiver.wait(1, path="/one")
    gate.set()
    await arauto.drain()
    first = [request.target for request in receiver.requests[:100]]
    assert first.count("/one") >= 40
    assert all(first.count(path) >= 3 for path in paths["many"])


async def test_a_filter_chooses_events_by_their_data(arauto, receiver):
    filter = "amount >= `100` && contains(['pix', 'card'], method) && !(items[?gift])"
    await arauto.endpoint(receiver.url(), filter=filter)
    await arauto.endpoint(receiver.url("/eu"), channels=["eu"])
    wanted = {"amount": 100, "method": "pix", "items": [{"gift": False}]}
    too_costly_to_judge = wanted | {"items": [{"gift": True}] * 20_000}
    for data in (
        wanted,
        wanted | {"amount": 99},
        wanted | {"amount": "x"},
        wanted | {"items": [{"gift": True}]},
        too_costly_to_judge,
    ):
        await arauto.publish(data=data)
        await arauto.drain()
    await arauto.publish(data={}, channels=["us", "eu"])
    await arauto.drain()
    assert [request.json["data"] for request in receiver.at()] == [wanted, too_costly_to_judge]
    assert [request.json["data"] for request in receiver.at("/eu")] == [{}]
    for bad, cause in [
        ("amount >", "not valid JMESPath"),
        ("[@, @] | [@, @]", "not build"),
        ("{a: @}", "not build"),
        ("join('', a)", "may call only"),
        ("length(a, b)", "takes 1"),
        ("a" * 501, "500"),
        ("(" * 240 + "a" + ")" * 239, "not valid JMESPath"),
    ]:
        problem = await arauto.call(
            "POST", "acme/endpoints", {"url": receiver.url(), "filter": bad}, expect=422
        )
        assert problem["field"] == "filter" and cause in problem["detail"]


async def test_endpoints_that_may_hang_start_one_by_one_beside_healthy_ones(arauto, receiver, monkeypatch):
    monkeypatch.setattr(dispatcher, "_FEW", 2)
    monkeypatch.setattr(dispatcher, "_HEALTHY_SECONDS", 600)
    monkeypatch.setattr(dispatcher, "_DOUBTFUL_SECONDS", 600)
    released = receiver.hold(path="/hang")
    for _ in range(6):
        await arauto.endpoint(receiver.url("/hang"), tenant="silent")
    await arauto.endpoint(receiver.url(), tenant="healthy")
    await arauto.publish("healthy")
    await arauto.drain()
    await arauto.publish("silent")
    await receiver.wait(2, path="/hang")
    await arauto.publish_many(20, "healthy")
    await receiver.wait(21)
    assert len(receiver.at("/hang")) == 2
    arauto.node.scheduler.dispatcher._start_doubtful()
    await receiver.wait(3, path="/hang")
    released.set()
    await arauto.drain()
    assert await arauto.states("silent") == ["delivered"] * 6


async def test_idle_endpoints_make_way_when_a_node_has_no_place_for_more(arauto, receiver, monkeypatch):
    for name, value in (("_MOST_LANES", 5), ("_LINGER_SECONDS", 3600), ("_LINGER_CROWDED_SECONDS", 0)):
        monkeypatch.setattr(scheduler, name, value)
    for n in range(8):
        await arauto.endpoint(receiver.url(), f"tenant-{n}")
        await arauto.publish(f"tenant-{n}")
        await receiver.wait(n + 1)
        arauto.node.scheduler.tend_all()
    assert len(receiver.requests) == 8
