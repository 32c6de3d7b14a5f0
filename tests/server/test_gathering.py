"""Single publishes that arrive in one turn of the loop are each answered as if they had come alone."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from arauto.api import front, gathering
from arauto.errors import Unavailable
from arauto.store import database as stores
from arauto.store import tenants
from tests.server.test_connections import BODY, answer, connect, head
from tests.support.marks import both_databases
from tests.support.waiting import until


def request(arauto, body=BODY, *more, tenant="acme", key=None):
    text = head(arauto, *more, line=f"POST /v1/tenants/{tenant}/events HTTP/1.1", length=len(body)) + body
    return text.replace(arauto.key.encode(), (key or arauto.key).encode())


async def at_once(arauto, requests):
    async with AsyncExitStack() as stack:
        *streams, last = [await stack.enter_async_context(connect(arauto)) for _ in range(len(requests) + 1)]
        # Connections are accepted in order.
        last[1].write(head(arauto, line="GET /healthz HTTP/1.1", length=0))
        await last[0].readline()
        for (_, writer), text in zip(streams, requests, strict=True):
            writer.write(text)
        return await asyncio.gather(*(answer(reader) for reader, _ in streams))


async def known_key(arauto, **fields):
    key = await arauto.call("POST", "/v1/keys", {"role": "publish"} | fields)
    assert (await at_once(arauto, [request(arauto, key=key["key"])]))[0][0] == 202
    return key


def sizes_of_groups(monkeypatch):
    sizes, store = [], gathering.store
    monkeypatch.setattr(gathering, "store", lambda *given: sizes.append(len(given[2])) or store(*given))
    return sizes


@both_databases
async def test_each_gets_the_id_of_its_own_event(arauto, monkeypatch):
    await arauto.tenant()
    await arauto.publish()
    sizes = sizes_of_groups(monkeypatch)
    bodies = [b'{"type":"a","data":{"n":%d}}' % n for n in range(150)]
    answers = await at_once(arauto, [request(arauto, body) for body in bodies])
    stored = {
        event["id"]: event["data"] for event in (await arauto.call("GET", "acme/events", limit=200))["data"]
    }
    assert [stored[body["id"]] for _, body in answers] == [{"n": n} for n in range(150)]
    assert sizes == [128, 22]


@both_databases
async def test_a_refusal_stays_with_its_request(arauto):
    await arauto.tenant()
    await arauto.tenant("standard", "other")
    own = (await known_key(arauto, tenant_id="acme"))["key"]
    await arauto.publish()
    cases = [
        (request(arauto), 202),
        (request(arauto, b"{"), 400),
        (request(arauto, b'{"type":"a b","data":{}}'), 422),
        (request(arauto, tenant="nobody"), 404),
        (request(arauto, BODY, "Idempotency-Key: k"), 202),
        (request(arauto, BODY, "Idempotency-Key: k"), 202),
        (request(arauto, b'{"type":"b","data":{}}', "Idempotency-Key: k"), 409),
        (request(arauto, key=own), 202),
        (request(arauto, key=own, tenant="other"), 403),
        (request(arauto, b'{"type":"a","data":{},"id":"mine"}', key=own), 403),
        (request(arauto, key="ark_wrong"), 401),
        (request(arauto).replace(b"Authorization", b"Other"), 401),
    ]
    answers = await at_once(arauto, [text for text, _ in cases])
    statuses = [status for status, _ in answers]
    # Of the three with one idempotency key, any may come first.
    assert sorted(statuses[4:7]) in ([202, 202, 409], [202, 409, 409])
    assert statuses[:4] + statuses[7:] == [status for _, status in cases[:4] + cases[7:]]
    assert len((await arauto.call("GET", "acme/events"))["data"]) == 5


@both_databases
async def test_a_key_that_another_node_revoked_publishes_nothing(start_server):
    arauto, other = await start_server(), await start_server()
    await arauto.tenant()
    key = await known_key(arauto)
    await arauto.publish()
    await other.call("DELETE", f"/v1/keys/{key['id']}")
    answers = await at_once(arauto, [request(arauto, key=key["key"]), request(arauto)] * 3)
    assert [status for status, _ in answers] == [401, 202] * 3
    assert len((await arauto.call("GET", "acme/events"))["data"]) == 5


async def test_a_key_that_may_not_publish_is_refused_once_it_is_known(arauto):
    await arauto.tenant()
    await arauto.publish()
    key = (await arauto.call("POST", "/v1/keys", {"role": "read"}))["key"]
    for _ in range(2):
        assert [status for status, _ in await at_once(arauto, [request(arauto, key=key)] * 2)] == [403, 403]


async def test_the_rate_limit_counts_each(start_server):
    arauto = await start_server(publish_rate_limit=5)
    await arauto.tenant()
    await arauto.publish()
    answers = await at_once(arauto, [request(arauto)] * 10)
    assert Counter(status for status, _ in answers) == {202: 4, 429: 6}


async def test_a_flood_of_wrong_keys_or_tenants_does_not_stop_a_publisher(arauto, monkeypatch):
    await arauto.tenant()
    key = (await known_key(arauto))["key"]
    monkeypatch.setattr(stores, "MOST_WAITING", 16)
    kinds = ["good", "key", "tenant"] * 50
    texts = {
        "good": request(arauto, key=key),
        "key": request(arauto, key="ark_wrong"),
        "tenant": request(arauto, key=key, tenant="nobody"),
    }
    answers = await at_once(arauto, [texts[kind] for kind in kinds])
    seen = {(kind, status) for kind, (status, _) in zip(kinds, answers, strict=True)}
    assert {("good", 202), ("key", 503), ("tenant", 503)} <= seen
    assert seen - {("key", 401), ("tenant", 404)} == {("good", 202), ("key", 503), ("tenant", 503)}


async def test_a_second_commit_that_fails_concerns_only_the_tenant_that_needed_it(start_server, monkeypatch):
    arauto, other = await start_server(), await start_server()
    for tenant in ("acme", "anew"):
        await arauto.tenant("standard", tenant)
        await arauto.publish(tenant)
    publish, commits = arauto.node.writer.publish, []

    def only_once(admitted, key_pk):
        commits.append(len(admitted))
        if len(commits) > 1:
            raise Unavailable("The queue is full.")
        return publish(admitted, key_pk)

    # Without its poll, the node learns of the deletion from the commit.
    async with arauto.node.worker._polling:
        await other.call("DELETE", "anew")
        await other.tenant("standard", "anew")
        monkeypatch.setattr(arauto.node.writer, "publish", only_once)
        answers = await at_once(arauto, [request(arauto), request(arauto, tenant="anew")])
    assert ([status for status, _ in answers], commits) == ([202, 503], [2, 1])


async def test_large_batches_leave_turns_of_the_loop_between_them(arauto, monkeypatch):
    await arauto.tenant()
    await arauto.publish()
    loop, read, order = asyncio.get_running_loop(), front.read_batch, []

    def noted(*given):
        order.append("batch")
        loop.call_soon(order.append, "turn")
        return read(*given)

    monkeypatch.setattr(front, "read_batch", noted)
    body = b'{"events":[{"tenant":"acme","type":"a","data":{"a":"%b"}}]}' % (b"x" * 33_000)
    answers = await at_once(
        arauto, [head(arauto, line="POST /v1/events HTTP/1.1", length=len(body)) + body] * 5
    )
    assert ([status for status, _ in answers], order) == ([202] * 5, ["batch", "turn"] * 5)


@both_databases
async def test_tenants_that_are_not_cached_are_read_together(start_server, monkeypatch):
    first, names = await start_server(), [f"t{n}" for n in range(6)]
    for name in names:
        await first.tenant(id=name)
    arauto, reads, named = await start_server(), [], tenants.named
    await arauto.publish("t0")
    monkeypatch.setattr(tenants, "named", lambda tx, names: reads.append(len(names)) or named(tx, names))

    answers = await at_once(arauto, [request(arauto, tenant=name) for name in ("t1", "nobody", "t2")])
    assert [status for status, _ in answers] == [202, 404, 202]
    order = ["t3", "t0", "nobody", "t4", "t3", "t1", "a\0b"]
    events = [{"tenant": name, "type": "a", "data": {"n": n}} for n, name in enumerate(order)]
    results = (await arauto.call("POST", "/v1/events", {"events": events}))["results"]
    assert [each["error"]["status"] for each in results if "error" in each] == [404, 404]
    assert reads == [3, 3]
    assert [event["data"]["n"] for event in (await arauto.call("GET", "t3/events"))["data"]] == [0, 4]


@pytest.mark.parametrize("path", ["/v1/tenants/acme/events", "/api/v1/app/acme/msg"])
async def test_large_events_wait_their_turn_and_small_ones_pass(arauto, path):
    await arauto.tenant()
    type, data = ("type", "data") if path.startswith("/v1") else ("eventType", "payload")

    def publish(size):
        return arauto.call("POST", path, {type: "a", data: {"text": "x" * size}}, expect=202)

    turn = arauto.node.large_turn
    async with turn:
        large = asyncio.create_task(publish(40_000))
        await until(lambda: turn._waiters)
        small = await publish(1_000)
    ids = [small["id"], (await large)["id"]]
    assert [event["id"] for event in (await arauto.call("GET", "acme/events"))["data"]] == ids
