from datetime import timedelta, timezone

from arauto.clock import to_datetime
from arauto.service import browsing
from arauto.service.access import Caller
from arauto.service.deliveries import Filters
from arauto.service.keys import FIRST_ENVIRONMENT
from tests.support.accounts import shared
from tests.support.api import iso

pytestmark = shared


async def pages(a, path, **filters):
    found, cursor = [], ""
    while cursor is not None:
        page = await a.call("GET", path, cursor=cursor, **filters)
        found.append([item["id"] for item in page["data"]])
        cursor = page["next_cursor"]
    return found


async def test_each_state_has_its_filter(account):
    a = await account("cancelling")
    ids = {"delivered": await a.publish()}
    a.answer(500)
    ids["failed"] = await a.publish()
    await a.exhaust()
    ids["cancelled"] = await a.publish()
    await a.act("pause")
    ids["skipped"] = await a.publish()
    await a.act("resume")
    ids["pending"] = await a.publish()
    for state, id in ids.items():
        assert [(d["state"], d["event_id"]) for d in await a.deliveries(state=state)] == [(state, id)]
        assert [d["state"] for d in await a.deliveries(state=state, event_id=id)] == [state]
    assert (
        await a.deliveries(state="held") == await a.deliveries(state="pending", event_id=ids["failed"]) == []
    )


async def test_deliveries_are_filtered_by_endpoint_event_type_and_time(account):
    a = await account()
    await a.another()
    ids, times = [], []
    for type in ("a.one", "a.two", "a.one"):
        await a.advance(1)
        times.append(iso(a.clock.now()))
        ids.append(await a.publish(type=type))

    async def events(**filters):
        return [delivery["event_id"] for delivery in await a.deliveries(**filters)]

    assert len(await a.server.deliveries(a.tenant, event_id=ids[0])) == 2
    assert await events() == await events(type="", event_id=" ") == ids[::-1]
    assert await events(type="a.one") == await events(type=" a.one ") == [ids[2], ids[0]]
    assert await events(since=times[1], until=times[1]) == await events(event_id=f"{ids[1]} ") == [ids[1]]
    assert await events(type="a.one", since=times[1]) == [ids[2]]

    typed = Filters(endpoint_id=f" {a.endpoint['id']} ", event_id=" ", type=" a.one ")
    page = await browsing.page(
        a.server.node, Caller(FIRST_ENVIRONMENT, "admin", "test"), a.tenant, typed, None, 10
    )
    assert [delivery.event_id for delivery in page.data] == [ids[2], ids[0]]


async def test_a_resends_id_finds_its_events_deliveries(account):
    a = await account("codewo")
    await a.publish()
    again = await a.resend(await a.newest())
    assert len(await a.deliveries(event_id=again["message_id"])) == 2


async def test_pages_across_endpoints_miss_and_repeat_nothing(account):
    a = await account()
    await a.another(state="paused")
    await a.another(state="paused")
    await a.publish_many(4)
    await a.drain()
    for filters, sizes in (({}, [5, 5, 2]), ({"state": "held"}, [5, 3]), ({"state": "delivered"}, [4])):
        found = await pages(a, "deliveries", limit=5, **filters)
        numbers = [int(id) for page in found for id in page]
        assert ([len(page) for page in found], numbers) == (sizes, sorted(set(numbers), reverse=True))
    assert [len(page) for page in await pages(a, "endpoints", limit=2)] == [2, 1]


async def test_a_page_is_not_moved_by_new_deliveries(account):
    a = await account()
    ids = await a.publish_many(4)
    cursor = (await a.call("GET", "deliveries", limit=2))["next_cursor"]
    await a.publish()
    page = await a.call("GET", "deliveries", limit=2, cursor=cursor)
    assert ([d["event_id"] for d in page["data"]], page["next_cursor"]) == ([ids[1], ids[0]], None)


async def test_the_feeds_last_cursor_gives_what_is_published_later(account):
    a = await account()
    ids, seen, cursor = await a.publish_many(3), [], ""
    for more in (True, False, False):
        page = await a.call("GET", "events", limit=2, cursor=cursor)
        seen, cursor = seen + [event["id"] for event in page["data"]], page["next_cursor"]
        assert page["has_more"] is more
    later = await a.publish(type="a.later")
    assert seen == ids
    for filters in ({"cursor": cursor}, {"type": " a.later "}):
        assert [event["id"] for event in (await a.call("GET", "events", **filters))["data"]] == [later]


async def test_a_time_is_read_as_typed_or_refused(account):
    a = await account()
    await a.publish()
    await a.advance(2000 - a.clock.now() % 1000)
    await a.publish()
    east = to_datetime(a.clock.now()).astimezone(timezone(timedelta(hours=2)))
    utc = iso(a.clock.now()).replace("+00:00", "Z")
    same = [
        east.isoformat(),
        east.isoformat("+"),
        east.isoformat(timespec="milliseconds"),
        utc.lower(),
        f"+{utc}+",
    ]
    for path in ("events", "deliveries"):
        for typed in same:
            answer = await a.server.http.get(f"/v1/tenants/{a.tenant}/{path}?since={typed}")
            assert len(answer.json()["data"]) == 1, typed
    for typed in ("20270105", "2027", "2027-01-05", "2027-01-05T10:00:00", "05/01/2027", "yesterday", ""):
        assert (await a.call("GET", "deliveries", since=typed, expect=422))["field"] == "since"
        assert (await a.act("recover", 422, since=typed))["field"] == "since"
    assert (await a.act("recover", 422, since=20270105))["field"] == "since"


async def test_a_blank_filter_is_absent_and_spaces_around_one_do_not_count(account):
    a = await account()
    a.answer(410)
    await a.publish()
    for path, name, value in (
        ("deliveries", "endpoint_id", a.endpoint["id"]),
        ("notices", "endpoint_id", a.endpoint["id"]),
        ("audit", "action", "endpoint.paused"),
        ("audit", "subject", a.endpoint["id"]),
    ):
        assert await a.call("GET", path, **{name: ""}) == await a.call("GET", path)
        assert (await a.call("GET", path, **{name: f" {value} "}))["data"]


async def test_a_bad_filter_cursor_or_id_is_named(account):
    a, b = await account(), await account()
    for name, value in (
        ("state", "FAILED"),
        ("state", ["failed", "cancelled"]),
        ("limit", 0),
        ("limit", 1001),
        ("cursor", "x"),
        ("cursor", "MQ"),
    ):
        assert (await a.call("GET", "deliveries", expect=422, **{name: value}))["field"] == name
    event, delivery = await b.publish(), await b.newest()
    for path in (f"events/{event}", f"deliveries/{delivery['id']}", "deliveries/x", f"deliveries/{10**30}"):
        await a.call("GET", path, expect=404)
    await a.resend(delivery, 404)
