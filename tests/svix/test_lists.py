import random
from datetime import datetime
from functools import partial
from itertools import combinations

from arauto.clock import HOUR
from arauto.store import counts, queue, walks
from arauto.store.opening import open_database
from tests.support.api import iso
from tests.support.marks import both_databases
from tests.svix.operations import call, message, shop


async def walked(server, path, field, **params):
    """Two at a time to the end, and back again, which must give the same."""
    pages = [await call(server, "GET", path, limit=2, **params)]
    while not pages[-1]["done"]:
        pages.append(await call(server, "GET", path, limit=2, iterator=pages[-1]["iterator"], **params))
    page = pages[-1]
    for earlier in pages[-2::-1]:
        page = await call(server, "GET", path, limit=2, iterator=page["prevIterator"], **params)
        assert (page["data"], page["done"]) == (earlier["data"], earlier is pages[0])
    return [item[field] for page in pages for item in page["data"]]


@both_databases
async def test_applications_endpoints_and_event_types(arauto, receiver):
    empty = {"data": [], "iterator": None, "prevIterator": None, "done": True}
    assert await call(arauto, "GET", "/app") == await call(arauto, "GET", "/event-type") == empty
    names = ["e", "b", "a", "d", "c"]
    for name in names:
        await call(arauto, "PUT", f"/app/{name}", {"name": name}, expect=201)
        await call(arauto, "PUT", f"/app/e/endpoint/{name}", {"url": receiver.url()}, expect=201)
        await call(arauto, "PUT", f"/event-type/{name}", {"description": name}, expect=201)
    await call(arauto, "PUT", "/app/e", {"name": "again"}, expect=200)
    await call(arauto, "PUT", "/app/e/endpoint/e", {"url": receiver.url()}, expect=200)
    assert await walked(arauto, "/app", "uid") == names
    assert await walked(arauto, "/app", "uid", order="descending") == names[::-1]
    assert await walked(arauto, "/app/e/endpoint", "uid") == names[::-1]
    assert await walked(arauto, "/app/e/endpoint", "uid", order="ascending") == names
    assert await walked(arauto, "/event-type", "name") == sorted(names)

    sent = await call(arauto, "POST", "/app/e/msg", message())
    await arauto.drain()
    await call(arauto, "DELETE", "/app/e/endpoint/c")
    assert await walked(arauto, f"/app/e/msg/{sent['id']}/endpoint", "uid") == names[:4]
    for path in ("/app", "/event-type", "/app/e/endpoint", "/app/e/msg", "/app/e/attempt/endpoint/a"):
        for name, value in (("iterator", "junk"), ("limit", 251)):
            (fault,) = (await call(arauto, "GET", path, expect=422, **{name: value}))["detail"]
            assert fault["loc"] == ["query", name]


@both_databases
async def test_messages_and_attempts(arauto, receiver):
    app, start = await shop(arauto, receiver), arauto.clock.now()
    receiver.answer(404, 200)
    ids = []
    for n, channels in enumerate((["br"], ["br-sp", "pt"], None, ["pt", "br"], None)):
        body = message(n, eventType=f"t.{n % 3}", channels=channels)
        ids.append((await call(arauto, "POST", "/app/shop/msg", body))["id"])
        await arauto.drain()
        await arauto.advance("500ms")
    ids.append(await arauto.publish(app["id"], type="t.9", metadata={"channels": '"br" \0'}))
    await arauto.drain()

    def those(*numbers):
        return [ids[n] for n in numbers]

    attempts, sendings = "/app/shop/attempt/endpoint/erp", "/app/shop/endpoint/erp/msg"
    for path, field in (("/app/shop/msg", "id"), (sendings, "id"), (attempts, "msgId")):
        assert await walked(arauto, path, field) == ids[::-1]
        assert await walked(arauto, path, field, channel="br") == those(3, 0)
        assert await walked(arauto, path, field, event_types="t.0,t.2") == those(3, 2, 0)
        assert await walked(arauto, path, field, event_types=["t.1", "t.2"]) == those(4, 2, 1)
        assert await walked(arauto, path, field, after=iso(start), before=iso(start + 2000)) == those(3, 2, 1)
        assert await walked(arauto, path, field, before=iso(start + 500).removesuffix("+00:00")) == those(0)
        page = await call(arauto, "GET", path, after=iso(start), limit=2)
        assert ([item[field] for item in page["data"]], page["done"]) == (those(2, 1), False)
    for status, numbers in enumerate([(5, 4, 3, 2, 1), (), (), (0,)]):
        assert await walked(arauto, sendings, "id", status=status) == those(*numbers)

    newest = await call(arauto, "GET", attempts)
    await arauto.advance("5s")
    (retry,) = (await call(arauto, "GET", attempts, iterator=newest["prevIterator"]))["data"]
    assert (retry["msgId"], retry["status"]) == (ids[0], 0)
    assert await walked(arauto, attempts, "msgId") == those(0, 5, 4, 3, 2, 1, 0)
    assert await walked(arauto, attempts, "msgId", status_code_class=400) == those(0)
    assert await walked(arauto, attempts, "msgId", status_code_class=200) == those(0, 5, 4, 3, 2, 1)
    of_first = f"/app/shop/attempt/msg/{ids[0]}"
    for params, codes in [
        ({"endpoint_id": "erp"}, [200, 404]),
        ({"status": 0}, [200]),
        ({"status": 1}, []),
        ({"status": 2}, [404]),
        ({"status_code_class": 400}, [404]),
        ({"status_code_class": 0}, []),
    ]:
        assert await walked(arauto, of_first, "responseStatusCode", **params) == codes
    assert await walked(arauto, of_first, "response", with_content="false") == ["{}", "{}"]
    await call(arauto, "GET", f"/app/shop/msg/{ids[1]}/attempt/{retry['id']}", expect=404)
    stats = await call(arauto, "GET", "/app/shop/endpoint/erp/stats", until=iso(start + 500))
    assert stats == {"success": 1, "fail": 1, "pending": 0, "sending": 0, "canceled": 0}


@both_databases
async def test_prompt_late_and_failed_attempts_are_merged_in_order_of_time(arauto, receiver):
    app, rng = await shop(arauto, receiver), random.Random(8)
    receiver.answer(*(rng.choice((200, 200, 404)) for _ in range(30)), 200)
    ids = []
    for _ in range(14):
        ids.append((await call(arauto, "POST", "/app/shop/msg", message()))["id"])
        await arauto.drain()
        await arauto.advance(rng.choice(("1s", "20s", "59s", "6m")))
        await arauto.drain()
    await call(arauto, "POST", f"/app/shop/msg/{ids[0]}/endpoint/erp/resend")
    await arauto.drain()
    await arauto.publish(app["id"])
    await arauto.drain()

    ids = [each["id"] for each in (await call(arauto, "GET", "/app/shop/msg"))["data"]]
    every = [one for id in ids for one in (await call(arauto, "GET", f"/app/shop/attempt/msg/{id}"))["data"]]
    every.sort(
        key=lambda one: (datetime.fromisoformat(one["timestamp"]), *map(int, one["id"].split("_")[1:]))
    )
    assert len(every) == len(receiver.requests) > 16
    path, stats = "/app/shop/attempt/endpoint/erp", await call(arauto, "GET", "/app/shop/endpoint/erp/stats")
    assert await walked(arauto, path, "id") == [one["id"] for one in every[::-1]]
    for status, name in ((0, "success"), (2, "fail")):
        those = [one["id"] for one in every[::-1] if one["status"] == status]
        assert await walked(arauto, path, "id", status=status) == those
        assert stats[name] == len(those)


@both_databases
async def test_statistics_from_hourly_counts_equal_those_from_attempts(arauto, receiver, monkeypatch):
    await shop(arauto, receiver)
    receiver.answer(404, 200, 200, 404, 200)
    await arauto.advance(f"{HOUR - arauto.clock.now() % HOUR}ms")
    start = arauto.clock.now()
    for step in ("1h", "59m", "59999ms", "1ms", "1h", "30s"):
        await call(arauto, "POST", "/app/shop/msg", message())
        await arauto.drain()
        await arauto.advance(step)
    ends = [start + offset for offset in (0, 1, HOUR, 2 * HOUR - 1, 2 * HOUR, 9 * HOUR)]

    async def stats():
        path = "/app/shop/endpoint/erp/stats"
        return [await call(arauto, "GET", path, since=iso(a), until=iso(b)) for a, b in combinations(ends, 2)]

    counted = await stats()
    assert {"success": 6, "fail": 2, "pending": 0, "sending": 0, "canceled": 0} in counted
    monkeypatch.setattr(counts, "MOST_COUNTED", 0)
    assert await stats() == counted
    await arauto.node.database.write(lambda tx: tx.run("DELETE FROM attempts"))
    # Those of the first two hours. The third ended too lately for its counts to be trusted.
    assert max(each["success"] for each in await stats()) == 4


async def test_a_page_of_attempts_does_not_read_the_history(tmp_path):
    count, steps = 5_000, []
    database = await open_database(str(tmp_path / "arauto.db"), None)

    async def fill(tx):
        made = [(n, 1, n, "a", n * 10_000, None, None, None) for n in range(count)]
        await tx.run(queue.INSERT_DELIVERIES, made)
        # Every tenth fails, and the others overtake one another.
        rest = ("", None, None, None, None, "", "")
        tried = [
            (n, 0, 0, n * 10_000 + n % 7 * 9_000, 1, n % 10 > 0, 200, *rest, None if n % 10 else 1)
            for n in range(count)
        ]
        await tx.run(queue.INSERT_ATTEMPTS, tried)
        return sorted((row[3], row[0], 0, 0) for row in tried)

    async def read(tx, window):
        steps.clear()
        tx.cursor.connection.set_progress_handler(lambda: bool(steps.append(1)), 100)
        try:
            return await walks._endpoint_positions(tx, 1, walks.Sieve(), window)
        finally:
            tx.cursor.connection.set_progress_handler(None)

    try:
        every = await database.write(fill)
        for order, ascending in ((every, True), (every[::-1], False)):
            for skipped in (0, 2_500, 2_503, count - 5):
                window = walks.Window(order[skipped - 1] if skipped else None, ascending, 10)
                assert await database.read(partial(read, window=window)) == order[skipped : skipped + 10]
                assert 0 < len(steps) * 100 < count
    finally:
        await database.close()


async def test_a_page_of_large_payloads_is_cut_short(arauto):
    await call(arauto, "PUT", "/app/shop", {"name": "Shop"})
    for _ in range(10):
        await call(arauto, "POST", "/app/shop/msg", message("x" * 1_000_000), with_content="false")
    first = await call(arauto, "GET", "/app/shop/msg")
    rest = await call(arauto, "GET", "/app/shop/msg", iterator=first["iterator"])
    assert [(len(page["data"]), page["done"]) for page in (first, rest)] == [(9, False), (1, True)]
    assert len((await call(arauto, "GET", "/app/shop/msg", with_content="false"))["data"]) == 10
