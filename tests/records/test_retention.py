import asyncpg
import pytest

from arauto.clock import DAY, HOUR
from arauto.service import retention
from tests.records.rows import ONE_TRY, counts, notices, query, write_contracts
from tests.support.api import instant
from tests.support.marks import both_databases

pytestmark = both_databases


async def wait(arauto, span):
    await arauto.advance(span)
    await arauto.do_chores()


async def feed(arauto, tenant="acme", **parameters):
    return [event["id"] for event in (await arauto.call("GET", f"{tenant}/events", **parameters))["data"]]


async def test_all_of_history_goes_with_its_contracts_window(start_server, receiver, tmp_path):
    folder = write_contracts(tmp_path, brief=ONE_TRY + '[history]\nkeep = "2d"\n')
    arauto = await start_server(contracts_dir=folder, audit_keep="40d")
    await arauto.tenant("brief")
    await arauto.endpoint(receiver.url("/long"), tenant="long")
    kept = await arauto.endpoint(receiver.url())
    doomed = await arauto.endpoint(receiver.url("/down"))
    receiver.answer(500, path="/down")
    old, lasting = await arauto.publish(idempotency_key="k"), await arauto.publish("long")
    await arauto.drain()
    await arauto.call("POST", f"{kept['path']}/test")
    for endpoint in (kept, doomed):
        await arauto.call("POST", f"{endpoint['path']}/recover", {"since": "2020-01-01T00:00:00Z"})
    await arauto.do_chores()
    await arauto.call("DELETE", doomed["path"])
    cursor = (await arauto.call("GET", "acme/events"))["next_cursor"]
    full = await counts(arauto)
    assert full.keys() >= {"tallies", "recoveries", "notices", "attempts"}

    await wait(arauto, 2 * DAY)
    assert await counts(arauto) == full
    (delivery,) = await arauto.deliveries(endpoint_id=kept["id"], event_id=old)
    await arauto.call("POST", f"acme/deliveries/{delivery['id']}/resend")
    new = await arauto.publish()
    await arauto.drain()
    await wait(arauto, 1)
    assert await feed(arauto) == await feed(arauto, cursor=cursor) == [new]
    assert await feed(arauto, "long") == [lasting]

    await wait(arauto, "3d")
    bare = {"tenants": 2, "endpoints": 2, "schedules": 2}
    assert await counts(arauto) == bare | {"events": 1, "deliveries": 1, "attempts": 1, "tallies": 1}
    await wait(arauto, "27d")
    assert await counts(arauto) == bare
    again = await arauto.publish(idempotency_key="k")
    assert await feed(arauto, cursor=cursor) == [again]
    await wait(arauto, "9d")
    assert [entry["action"] for entry in (await arauto.call("GET", "/v1/audit"))["data"]] == [
        "delivery.resent"
    ]


async def test_pending_deliveries_stay_and_block_nothing(start_server, receiver, tmp_path, clock):
    rules = 'extends = "standard"\n[delivery]\nfirst_attempt_after = "5d"\n[history]\nkeep = "1d"\n'
    arauto = await start_server(contracts_dir=write_contracts(tmp_path, late=rules))
    await arauto.tenant("late")
    waiting = await arauto.endpoint(receiver.url(), event_types=["order.*"])
    clock.instant += 300 * DAY
    misdated = await arauto.publish(type="other")
    clock.instant -= 300 * DAY
    await arauto.publish_many(1100)
    await arauto.publish(type="other")
    await wait(arauto, "2d")
    found = await counts(arauto)
    assert (found["pending"], found["events"]) == (1100, 1101)

    # As if its commit had come too late for the walk through all events.
    await arauto.publish(type="other")
    await query(arauto, "UPDATE bookmarks SET event = 1000000 WHERE walk > 0")
    await wait(arauto, "2d")
    assert (await counts(arauto))["events"] == 1101
    await arauto.call("DELETE", waiting["path"])
    await wait(arauto, "2d")
    assert await feed(arauto) == [misdated]
    assert await counts(arauto) == {"tenants": 1, "events": 1}


@pytest.mark.parametrize("resent", [False, True])
async def test_an_attempt_in_flight_is_no_orphan(start_server, receiver, tmp_path, clock, resent):
    arauto = await start_server(
        contracts_dir=write_contracts(tmp_path, brief=ONE_TRY + '[history]\nkeep = "1s"\n')
    )
    await arauto.tenant("brief")
    endpoint = await arauto.endpoint(receiver.url())
    if resent:
        await arauto.publish()
        await arauto.drain()
        (delivery,) = await arauto.deliveries()
    release = receiver.hold()
    await (arauto.call("POST", f"acme/deliveries/{delivery['id']}/resend") if resent else arauto.publish())
    await receiver.wait(1 + resent)
    await arauto.call("DELETE", endpoint["path"])
    clock.instant += 2000
    while await retention.purge_events(arauto.node) | await retention.visit_tenants(arauto.node):
        pass
    release.set()
    await arauto.drain()
    assert not {"events", "deliveries", "attempts"} & (await counts(arauto)).keys()
    await wait(arauto, "2h")
    assert await counts(arauto) == {"tenants": 1}


async def test_held_deliveries_last_for_the_window_and_are_named_before_they_go(arauto, receiver, clock):
    await arauto.call("PUT", "_operator", {})
    await arauto.call("POST", "_operator/endpoints", {"url": receiver.url("/operator")})
    endpoint = await arauto.endpoint(receiver.url(), state="paused")
    await arauto.publish_many(2)
    await wait(arauto, "2d")
    await arauto.publish()
    await wait(arauto, "20d")
    young = await arauto.publish()
    await wait(arauto, 5 * DAY - HOUR)
    assert await notices(arauto) == []

    await wait(arauto, HOUR)
    (notice,) = await notices(arauto)
    assert (notice["kind"], notice["details"]["count"]) == ("deliveries.expiring", 3)
    assert instant(notice["details"]["expires_at"]) == clock.now() + 3 * DAY
    assert [request.json["data"]["count"] for request in receiver.at("/operator")] == [3]
    await wait(arauto, "3d")
    assert await arauto.states() == ["held"] * 4
    await wait(arauto, HOUR)
    assert await arauto.states() == ["held"] * 2
    await wait(arauto, "2d")
    assert (await arauto.states(), len(await notices(arauto))) == (["held"], 1)

    # No node ran as the window passed, so the notice is late and the delivery waits for it.
    await wait(arauto, "100d")
    assert [notice["details"]["count"] for notice in await notices(arauto)] == [1]
    await wait(arauto, 3 * DAY - HOUR)
    await arauto.call("POST", f"{endpoint['path']}/resume")
    await arauto.drain()
    assert [request.headers["webhook-id"] for request in receiver.at()] == [young]


async def test_under_steady_load_the_database_stops_growing(
    start_server, receiver, tmp_path, database, dialect
):
    folder = write_contracts(tmp_path, brief=ONE_TRY + '[history]\nkeep = "3h"\n')
    arauto = await start_server(contracts_dir=folder)
    await arauto.tenant("brief")
    await arauto.endpoint(receiver.url())
    await arauto.endpoint(receiver.url("/held"), state="paused")
    receiver.answer(lambda request: 500 if request.json["data"]["n"] % 10 == 0 else 200)
    events = [
        {"tenant": "acme", "type": "order.paid", "data": {"n": n, "text": "x" * 1500}} for n in range(60)
    ]

    async def size():
        if dialect == "sqlite":
            return (
                await query(arauto, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            )[0][0]
        # Autovacuum would do this, but on the real clock.
        connection = await asyncpg.connect(database)
        tables = [row[0] for row in await connection.fetch("SELECT relname FROM pg_stat_user_tables")]
        await connection.execute(f"VACUUM (TRUNCATE false) {', '.join(tables)}")
        total = await connection.fetchval(
            "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables"
        )
        await connection.close()
        return total

    sizes, rows = [], []
    for _ in range(20):
        await arauto.call("POST", "/v1/events", {"events": events})
        await arauto.drain()
        await wait(arauto, HOUR)
        sizes.append(await size())
        rows.append(await counts(arauto))
    assert len(receiver.requests) == 20 * 60
    assert rows[9] == rows[19]
    # Ten hours of load late on add less than one hour did at the start.
    assert sizes[19] - sizes[9] < (sizes[2] - sizes[0]) / 2, sizes
