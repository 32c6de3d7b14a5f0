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


async def test_a_page_of_large_payloads_is_cut_short(arauto):
    await call(arauto, "PUT", "/app/shop", {"name": "Shop"})
    for _ in range(10):
        await call(arauto, "POST", "/app/shop/msg", message("x" * 1_000_000), with_content="false")
    first = await call(arauto, "GET", "/app/shop/msg")
    rest = await call(arauto, "GET", "/app/shop/msg", iterator=first["iterator"])
    assert [(len(page["data"]), page["done"]) for page in (first, rest)] == [(9, False), (1, True)]
    assert len((await call(arauto, "GET", "/app/shop/msg", with_content="false"))["data"]) == 10
