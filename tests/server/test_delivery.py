import pytest

from tests.support.api import built_in, instant, iso
from tests.support.marks import both_databases
from tests.support.receiver import Receiver
from tests.support.verifiers import verify
from tests.support.waiting import until

pytestmark = both_databases


@pytest.mark.parametrize("contract", sorted(built_in()))
async def test_an_event_arrives_signed(arauto, receiver, contract):
    await arauto.tenant(contract)
    endpoint = await arauto.endpoint(receiver.url("/hook?central=01&x=a+b"))
    event_id = await arauto.publish()
    await arauto.drain()

    (request,) = receiver.requests
    given = {
        "headers": request.headers,
        "secret": endpoint["secret"],
        "url": endpoint["url"],
        "key_id": endpoint["key_id"],
    }
    assert verify(contract, body=request.body, **given)
    assert not verify(contract, body=request.body.replace(b'"n":1', b'"n":2'), **given)
    (delivery,) = await arauto.deliveries()
    assert (delivery["event_id"], delivery["state"], delivery["attempt_count"]) == (event_id, "delivered", 1)
    (attempt,) = (await arauto.call("GET", f"acme/deliveries/{delivery['id']}"))["attempts"]
    assert attempt["status_code"] == 200
    assert attempt["request"]["body"].encode() == request.body


S, M, H = 1000, 60_000, 3_600_000
SCHEDULES = {
    "codewo": [(wait, wait) for wait in (30 * S, 5 * M, 30 * M, 2 * H)],
    "safemarketing": [(wait, wait) for wait in (M, 5 * M, 30 * M, 2 * H, 6 * H)],
    "cortecloud": [(15 * S, 30 * S), (30 * S, M), (M, 2 * M), (2 * M, 4 * M), (4 * M, 8 * M)],
    "standard": [
        (w * 0.9, w * 1.1) for w in (5 * S, 5 * M, 30 * M, 2 * H, 5 * H, 10 * H, 14 * H, 20 * H, 24 * H)
    ],
}


@pytest.mark.parametrize("contract", SCHEDULES)
async def test_the_whole_retry_schedule(arauto, receiver, clock, contract):
    await arauto.tenant(contract)
    await arauto.endpoint(receiver.url())
    receiver.answer(500)
    await arauto.publish()
    await arauto.drain()
    for made, (low, high) in enumerate(SCHEDULES[contract], 1):
        (delivery,) = await arauto.deliveries()
        wait = instant(delivery["next_attempt_at"]) - clock.now()
        assert low <= wait <= high
        await arauto.advance(wait - 1)
        assert len(receiver.requests) == made
        await arauto.advance(1)
        assert len(receiver.requests) == made + 1
    await arauto.advance("2d")
    (delivery,) = await arauto.deliveries()
    assert (delivery["state"], delivery["next_attempt_at"]) == ("failed", None)
    assert delivery["attempt_count"] == len(receiver.requests) == len(SCHEDULES[contract]) + 1


async def test_an_event_goes_to_each_endpoint_that_wants_its_type(arauto, receiver):
    for path, types in {"/all": None, "/orders": ["order.*"], "/paid": ["order.paid", "user.gone"]}.items():
        await arauto.endpoint(receiver.url(path), event_types=types)
    await arauto.endpoint(receiver.url("/other"), tenant="other")
    for type in ("order.created", "order.paid", "user.created"):
        await arauto.publish(type=type)
    await arauto.drain()
    assert sorted((r.target, r.json["type"]) for r in receiver.requests) == [
        ("/all", "order.created"),
        ("/all", "order.paid"),
        ("/all", "user.created"),
        ("/orders", "order.created"),
        ("/orders", "order.paid"),
        ("/paid", "order.paid"),
    ]


async def test_a_backlog_larger_than_memory_holds_arrives_once_each(arauto, receiver):
    await arauto.endpoint(receiver.url())
    ids = await arauto.publish_many(2500)
    await arauto.drain()
    assert sorted(request.headers["webhook-id"] for request in receiver.requests) == sorted(ids)
    assert receiver.most_in_flight["/hook"] <= 32
    assert await arauto.states() == ["delivered"] * 2500


async def test_a_delivery_kept_on_an_old_origin_gets_no_credentials(
    start_server, receiver, authority, tmp_path
):
    (tmp_path / "keeps.toml").write_text('extends = "standard"\n[delivery]\nafter_url_change = "old_url"\n')
    arauto = await start_server(contracts_dir=tmp_path)
    await arauto.tenant("keeps")
    endpoint = await arauto.endpoint(receiver.url(), state="paused")
    await arauto.publish()
    async with Receiver(authority) as moved:
        await arauto.call(
            "PATCH", endpoint["path"], {"url": moved.url(), "headers": {"X-Token": "for the new one"}}
        )
        await arauto.call("POST", f"{endpoint['path']}/resume")
        await arauto.publish()
        await arauto.drain()
    assert [request.headers.get("x-token") for request in receiver.requests + moved.requests] == [
        None,
        "for the new one",
    ]


@pytest.mark.parametrize(
    ("earlier", "options", "cause"),
    [("cortecloud", {}, "key id"), ("codewo", {"algorithm": "ed25519"}, "ed25519"), ("codewo", {}, None)],
)
async def test_an_event_of_an_earlier_contract_needs_a_secret_that_suits_it(
    arauto, receiver, caplog, earlier, options, cause
):
    await arauto.tenant(earlier)
    await arauto.publish()
    await arauto.tenant("standard")
    endpoint = await arauto.endpoint(receiver.url(), **options)
    await arauto.call("POST", f"{endpoint['path']}/recover", {"since": iso(0)})
    await arauto.do_chores()
    await arauto.drain()
    (delivery,) = await arauto.deliveries()
    (attempt,) = (await arauto.call("GET", f"acme/deliveries/{delivery['id']}"))["attempts"]
    if cause:
        assert (delivery["state"], receiver.requests) == ("failed", [])
        assert f"has the contract {earlier}" in attempt["error"] and cause in attempt["error"]
        assert cause in caplog.text
        caplog.clear()
    else:
        assert (delivery["state"], len(receiver.requests)) == ("delivered", 1)


async def test_an_earlier_contract_signs_with_the_newest_secret_and_needs_no_key_id(arauto, receiver):
    for name, later, options in (("a", "cortecloud", {}), ("b", "standard", {"algorithm": "ed25519"})):
        await arauto.tenant("github", name)
        type = next(iter(built_in()["cortecloud"].event_types))
        await arauto.publish(name, type=type)
        await arauto.tenant(later, name)
        endpoint = await arauto.endpoint(receiver.url(f"/{name}"), name, event_types=[type], **options)
        if options:
            endpoint |= await arauto.call("POST", f"{endpoint['path']}/rotate-secret", {"algorithm": "hmac"})
        await arauto.call("POST", f"{endpoint['path']}/recover", {"since": iso(0)})
        await arauto.do_chores()
        await arauto.drain()
        (request,) = receiver.at(f"/{name}")
        built_in()["github"].verify(request.headers, request.body, endpoint["secret"], now=arauto.clock.now())


async def test_an_unsuited_secret_that_was_replaced_meanwhile_fails_nothing(
    arauto, receiver, caplog, monkeypatch
):
    await arauto.tenant("codewo")
    await arauto.publish()
    await arauto.tenant("standard")
    endpoint, results = await arauto.endpoint(receiver.url(), algorithm="ed25519"), []
    with monkeypatch.context() as patched:
        patched.setattr(arauto.node.writer, "settle", results.append)
        await arauto.call("POST", f"{endpoint['path']}/recover", {"since": iso(0)})
        await until(lambda: results)
    await arauto.call("POST", f"{endpoint['path']}/rotate-secret", {"algorithm": "hmac"})
    arauto.node.writer.settle(*results)
    await arauto.drain()
    await arauto.advance("1h")
    assert await arauto.states() == ["delivered"]
    caplog.clear()
