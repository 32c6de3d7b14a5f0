import os
import signal

from arauto.service.keys import create_for_environment
from arauto.store import backlog
from arauto.telemetry import readings
from tests.operations.scraping import fetch, scrape
from tests.support.marks import both_databases
from tests.support.receiver import Answer
from tests.support.waiting import until

METRICS_KEY = "a-key-for-the-metrics-only"


@both_databases
async def test_events_and_attempts_are_counted(arauto, receiver):
    await arauto.endpoint(receiver.url())
    receiver.answer(500, Answer(302, headers={"Location": "/elsewhere"}), 200)
    await arauto.publish_many(4)
    for _ in range(2):
        await arauto.publish(idempotency_key="once", data={})
    await arauto.call("POST", "acme/events", arauto.sample() | {"idempotency_key": "once"}, expect=409)
    await arauto.drain()
    released = receiver.hold()
    await arauto.publish()
    await receiver.wait(6)
    figures = await scrape(arauto)
    wanted = {
        "events_accepted_total": 6,
        "events_duplicate_total": 1,
        "attempts_total:success": 3,
        "attempts_total:status": 1,
        "attempts_total:redirect": 1,
        "attempts_total:timeout": 0,
        "publish_duration_seconds_count": 6,
        "attempt_duration_seconds_count": 5,
        "attempts_in_flight": 1,
        "endpoints_leased": 1,
        "backlog:pending": 3,
        "workers": 1,
        "processes": 1,
        "database_up": 1,
        "stalled": 0,
    }
    assert {name: figures[name] for name in wanted} == wanted
    assert figures["commit_duration_seconds_count"] >= 4
    assert "acme" not in (await fetch(arauto, "/metrics")).text
    deliveries = [await arauto.call("GET", f"acme/deliveries/{d['id']}") for d in await arauto.deliveries()]
    durations = [attempt["duration_ms"] for delivery in deliveries for attempt in delivery["attempts"]]
    assert figures["attempt_duration_seconds_sum"] == sum(durations) / 1000
    for name, count in figures.items():
        if name.startswith("attempt_duration_seconds_bucket:"):
            assert count == sum(each / 1000 <= float(name.partition(":")[2]) for each in durations)
    released.set()


@both_databases
async def test_the_oldest_due_delivery_is_one_that_could_be_sent(start_server, receiver):
    arauto = await start_server(role="api")

    async def ages():
        figures = await scrape(arauto)
        names = ("oldest_due_delivery_age_seconds", "oldest_unleased_delivery_age_seconds")
        return [figures[name] for name in (*names, "backlog:pending", "backlog:held")]

    assert await ages() == [0, 0, 0, 0]
    paused = await arauto.endpoint(receiver.url(), tenant="paused")
    await arauto.call("POST", f"{paused['path']}/pause")
    await arauto.publish_many(2, "paused")
    await arauto.advance("10m")
    await arauto.endpoint(receiver.url(), ordered=True)
    await arauto.publish_many(3)
    await arauto.advance("90s")
    assert await ages() == [90, 90, 3, 2]

    released = receiver.hold(500)
    worker = await start_server(role="worker")
    await receiver.wait()
    assert await ages() == [90, 0, 3, 2]
    released.set()
    await worker.drain()
    assert await ages() == [0, 0, 3, 2]


async def test_no_key_sees_another_environments_figures(start_server, clock):
    arauto = await start_server(metrics_key=METRICS_KEY)
    await arauto.tenant()

    async def status(key):
        return (await fetch(arauto, "/metrics", key)).status_code

    assert (await arauto.http.get("/metrics", headers={"Authorization": ""})).status_code == 401
    assert [await status(key) for key in ("nonsense", arauto.key, METRICS_KEY)] == [401, 200, 200]
    for role, tenant, wanted in [("read", None, 200), ("read", "acme", 403), ("publish", None, 403)]:
        made = await arauto.call("POST", "/v1/keys", {"role": role, "tenant_id": tenant})
        assert await status(made["key"]) == wanted
    await arauto.call("GET", "acme", key=METRICS_KEY, expect=401)
    staging = (await create_for_environment(arauto.node.database, "staging", "test", clock.now())).key
    assert await status(staging) == 403
    await arauto.call("PUT", "other", key=staging)
    assert [await status(key) for key in (staging, arauto.key, METRICS_KEY)] == [403, 403, 200]


async def test_frequent_scrapes_share_one_survey(arauto, monkeypatch):
    moment, surveys, survey = [0.0], [], backlog.survey

    async def slow_survey(tx, now):
        surveys.append(now)
        moment[0] += 0.1
        return await survey(tx, now)

    monkeypatch.setattr(backlog, "survey", slow_survey)
    monkeypatch.setattr(readings, "_LONGEST_REUSE_SECONDS", 60)
    for module in ("telemetry.readings", "delivery.flights"):
        monkeypatch.setattr(f"arauto.{module}.monotonic", lambda: moment[0])
    for step, count in [(0, 1), (4.9, 1), (0.2, 2)]:
        moment[0] += step
        await scrape(arauto)
        assert len(surveys) == count


async def test_every_process_reports_for_all_and_a_death_loses_no_count(start_process, receiver):
    arauto = await start_process(processes=2, drain_delay="1h")
    await until(lambda: "listening" in arauto.log)
    await arauto.endpoint(receiver.url())
    arauto.http.headers["Connection"] = "close"
    for _ in range(20):
        await arauto.publish()

    async def totals():
        figures = await scrape(arauto)
        return [figures[name] for name in ("events_accepted_total", "attempts_total:success", "processes")]

    async def is_done():
        return await totals() == [20, 20, 2]

    await until(is_done)
    assert all([await is_done() for _ in range(8)])
    for child in (first := arauto.children()):
        os.kill(child, signal.SIGKILL)
        await until(lambda: len(arauto.children() - {child}) == 2)  # noqa: B023
    assert not first & arauto.children()
    assert await is_done()

    arauto.signal(signal.SIGTERM)
    await until(lambda: arauto.log.count("Finishing") == 2)
    assert "shutting down" in (await arauto.call("GET", "/readyz", expect=503))["detail"]
    await arauto.publish()
