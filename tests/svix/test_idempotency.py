import asyncio
from contextlib import suppress

import pytest

from arauto.errors import Conflict
from arauto.service import answers
from tests.support.marks import both_databases
from tests.svix.operations import call, message, request, shop

ERP = "/app/shop/endpoint/erp"


async def stored(server):
    return await server.node.database.read(lambda tx: tx.column("SELECT sealed FROM answers"))


@both_databases
async def test_repeats_at_once_on_two_nodes_do_the_work_once(start_server, receiver):
    one, other = await start_server(), await start_server()
    app = await shop(one, receiver)

    async def repeated(path, body=None):
        sent = [request(node, "POST", path, body, key="the same key") for node in (one, other) * 2]
        ((status, _),) = {(each.status_code, each.content) for each in await asyncio.gather(*sent)}
        assert status < 300
        again = await request(other, "POST", path, body, key="the same key")
        assert again.status_code == status
        return again.json() if again.content else None

    await repeated("/app", {"name": "No uid"})
    await repeated("/event-type", {"name": "a.b", "description": ""})
    await repeated("/app/shop/endpoint", {"url": receiver.url("/new"), "eventTypes": ["a.b"]})
    await repeated(f"{ERP}/secret/rotate", {})
    sent = await repeated("/app/shop/msg", message())
    await receiver.wait(1)
    await asyncio.gather(one.drain(), other.drain())
    await repeated(f"/app/shop/msg/{sent['id']}/endpoint/erp/resend")
    await repeated(f"{ERP}/send-example", {"eventType": "a.b"})
    await repeated(f"{ERP}/recover", {"since": "2020-01-01T00:00:00Z"})
    access = await repeated("/auth/app-portal-access/shop", {})
    await receiver.wait(3)
    await asyncio.gather(one.drain(), other.drain())

    assert len((await call(one, "GET", "/app"))["data"]) == 2
    assert len((await call(one, "GET", "/app/shop/endpoint"))["data"]) == 2
    assert [len(each.headers["svix-signature"].split()) for each in receiver.requests] == [2, 2, 2]
    actions = await one.node.database.read(
        lambda tx: tx.column("SELECT action FROM audit WHERE tenant_id = $1", app["id"])
    )
    assert [actions.count(name) for name in ("secret.rotated", "delivery.resent", "endpoint.recovered")] == [
        1
    ] * 3
    kept = await stored(one)
    assert len(kept) == 8
    assert not any(access["token"].encode() in sealed or b"No uid" in sealed for sealed in kept)


@both_databases
async def test_whose_a_key_is_and_how_long_it_holds(arauto, receiver):
    second = await arauto.call("POST", "/v1/keys", {"role": "admin"})
    body = {"name": "Shop"}
    await call(arauto, "POST", "/app", {"name": ""}, key="k", expect=422)
    first = await call(arauto, "POST", "/app", body, key="k")
    await call(arauto, "POST", "/app", {"name": "Other"}, key="k", expect=409)
    assert (await call(arauto, "POST", "/app", body, key="k", token=second["key"]))["id"] != first["id"]
    await arauto.call("DELETE", f"/v1/keys/{second['id']}")
    await call(arauto, "POST", "/app", body, key="k", token=second["key"], expect=401)

    messages = f"/app/{first['id']}/msg"
    sent = await call(arauto, "POST", messages, message(), key="k" * 1000)
    assert sent["eventId"] is None
    assert await call(arauto, "GET", f"{messages}/{sent['id']}") == sent
    await call(arauto, "POST", messages, message(2), key="k" * 1000, expect=409)

    await arauto.advance(answers.KEPT - 1)
    await arauto.do_chores()
    assert await call(arauto, "POST", "/app", body, key="k") == first
    await arauto.advance(1)
    assert (await call(arauto, "POST", "/app", body, key="k"))["id"] != first["id"]
    await arauto.do_chores()
    assert len(await stored(arauto)) == 1
    assert await call(arauto, "POST", messages, message(), key="k" * 1000) == sent


@both_databases
async def test_erasing_leaves_no_copy_in_an_answer_or_an_alias(arauto, receiver):
    await call(arauto, "POST", "/app", {"name": "Other"}, key="other")
    app = await call(arauto, "POST", "/app", {"name": "Shop", "uid": "shop"}, key="k")
    await call(arauto, "POST", "/app/shop/endpoint", {"url": receiver.url(), "uid": "erp"}, key="k")
    await call(arauto, "POST", "/auth/app-portal-access/shop", {}, key="k")
    example = ("POST", f"{ERP}/send-example", {"eventType": "a.b"})
    sent = await call(arauto, *example, key="k")

    async def left():
        return sum(map(bool, await stored(arauto)))

    assert await left() == 5
    await call(arauto, "DELETE", f"/app/shop/msg/{sent['id']}/content")
    await call(arauto, *example, key="k", expect=409)
    assert (await left(), len(receiver.requests)) == (4, 1)

    async def overtaken(event_id):
        async def work():
            return answers.Answer(200, b"late", answers.Subject("production", app["id"], event_id))

        await answers.once(arauto.node, [repr(event_id).encode()], b"", work)

    await overtaken(sent["id"])
    assert await left() == 4
    await arauto.call("DELETE", app["id"])
    await overtaken(None)
    await call(arauto, "POST", "/app", {"name": "Shop", "uid": "shop"}, key="k", expect=409)
    assert await left() == 1
    sql = "SELECT alias FROM tenants UNION SELECT alias FROM endpoints"
    assert await arauto.node.database.read(lambda tx: tx.column(sql)) == [None]


@both_databases
async def test_one_of_many_creates_of_an_event_type_wins(arauto):
    sent = [request(arauto, "POST", "/event-type", {"name": "a.b", "description": str(n)}) for n in range(6)]
    won, *lost = sorted(await asyncio.gather(*sent), key=lambda each: each.status_code)
    assert [(each.status_code, each.json()["code"]) for each in lost] == [(409, "event_type_exists")] * 5
    assert await call(arauto, "GET", "/event-type/a.b") == won.json()


async def test_work_that_was_cut_short_is_not_done_again(arauto):
    runs = []

    async def stop():
        runs.append(1)
        raise asyncio.CancelledError

    with suppress(asyncio.CancelledError):
        await answers.once(arauto.node, [b"k"], b"", stop)
    await arauto.advance("5m")
    with pytest.raises(Conflict, match="may have taken effect"):
        await answers.once(arauto.node, [b"k"], b"", stop)
    assert runs == [1]
