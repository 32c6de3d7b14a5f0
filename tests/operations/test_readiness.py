import pytest

from arauto.errors import Unavailable
from arauto.store import nodes, premises, queue
from arauto.telemetry import watch
from tests.operations.scraping import scrape
from tests.support.marks import on_postgres
from tests.support.receiver import Answer
from tests.support.waiting import until

METRICS_KEY = "a-key-for-the-metrics-only"


async def readiness(arauto, status):
    async def reached():
        return (response := await arauto.http.get("/readyz")).status_code == status and response

    return (await until(reached)).json()


@on_postgres
async def test_a_database_that_is_down_fails_readiness_but_not_a_scrape(start_server, cluster, database):
    arauto = await start_server(metrics_key=METRICS_KEY)
    await arauto.call("GET", "/readyz")
    name = database.rpartition("/")[2]
    cluster.query(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    cluster.query(f"SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '{name}'")
    for _ in range(5):
        refusal = await arauto.call("GET", "/readyz", expect=503)
        assert refusal["detail"] == "The database cannot be reached."
    await arauto.call("GET", "/healthz")
    figures = await scrape(arauto, METRICS_KEY)
    assert figures["database_up"] == 0 and "backlog:pending" not in figures
    cluster.query(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await readiness(arauto, 200)


@pytest.mark.parametrize(
    ("module", "query", "cause"),
    [
        (premises, "lock_and_check", "committed"),
        (queue, "heads", "is being started"),
        (nodes, "renew", "lease"),
    ],
    ids=["commit", "read", "lease"],
)
async def test_our_own_stall_fails_readiness(start_server, receiver, monkeypatch, module, query, cause):
    monkeypatch.setattr(watch, "STALL_SECONDS", 0.3)
    arauto = await start_server(lease="500ms" if cause == "lease" else "1h")
    await arauto.endpoint(receiver.url())
    receiver.answer(500, 200)
    await arauto.publish()
    await arauto.drain()

    async def fail(*_, **__):
        raise Unavailable("The disk is full.")

    async def is_blamed():
        return cause in (await readiness(arauto, 503))["detail"]

    with monkeypatch.context() as fault:
        fault.setattr(module, query, fail)
        arauto.clock.instant += 60_000
        await until(is_blamed)
        assert (await scrape(arauto))["stalled"] == 1
    await readiness(arauto, 200)
    await receiver.wait(2)


async def test_a_receivers_backlog_is_no_stall(start_server, receiver, monkeypatch):
    arauto = await start_server(max_in_flight=16)
    released = [receiver.hold(path=f"/{name}") for name in ("capped", "hanging")]
    receiver.answer(500, path="/ordered")
    receiver.answer(Answer(429, headers={"Retry-After": "60"}), path="/busy")
    kinds = {"limited": {"rate_limit": 0.01}, "ordered": {"ordered": True}, "busy": {}}
    for name, options in kinds.items():
        await arauto.endpoint(receiver.url(f"/{name}"), tenant=name, **options)
        await arauto.publish_many(20, name)
    paused = await arauto.endpoint(receiver.url(), tenant="paused")
    await arauto.call("POST", f"{paused['path']}/pause")
    await arauto.publish_many(20, "paused")
    await arauto.drain()
    await arauto.endpoint(receiver.url("/capped"), tenant="capped", max_concurrency=1)
    await arauto.publish_many(20, "capped")
    await receiver.wait(path="/capped")
    for _ in range(6):
        await arauto.endpoint(receiver.url("/hanging"), tenant="hanging")
    await arauto.publish_many(20, "hanging")
    await receiver.wait(11, path="/hanging")
    assert any(lane.waiting and not lane.busy for lane in arauto.node.scheduler.lanes.values())

    # However slow the machine, a stall is seen at every look, so one look that sees none disproves it.
    looks, trouble = [], watch.Watch._trouble
    monkeypatch.setattr(watch.Watch, "_trouble", lambda self: looks.append(trouble(self)) or looks[-1])
    await until(lambda: looks[-10:] == [None] * 10, 8)
    await arauto.call("GET", "/readyz")
    assert (await scrape(arauto))["backlog:pending"] >= 190
    for each in released:
        each.set()
