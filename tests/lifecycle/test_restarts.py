"""Work that takes many steps is finished by whichever process comes next."""

from arauto.ledger import lifecycle, requeue
from arauto.service import recovering
from tests.support.api import iso
from tests.support.marks import both_databases
from tests.support.waiting import until

pytestmark = both_databases


async def test_a_recovery_goes_on_from_where_it_stopped(start_server, receiver, monkeypatch):
    monkeypatch.setattr(requeue, "_EVENTS_PER_STEP", 10)
    # An API node does no background work, so the one step below is the only one.
    first = await start_server(role="api")
    await first.tenant()
    ids = await first.publish_many(35)
    path = (await first.endpoint(receiver.url()))["path"]
    recovery = await first.call("POST", f"{path}/recover", {"since": iso(0)})
    path += f"/recoveries/{recovery['id']}"
    await recovering.advance(first.node)
    assert (await first.call("GET", path))["scanned"] == 10
    await first.stop()

    second = await start_server()
    await receiver.wait(35)
    await second.drain()
    assert sorted(request.headers["webhook-id"] for request in receiver.requests) == sorted(ids)
    assert [(await second.call("GET", path))[name] for name in ("state", "queued")] == ["done", 35]


async def test_a_cancellation_goes_on_and_sends_nothing(start_server, receiver, monkeypatch):
    monkeypatch.setattr(lifecycle, "STEP", 10)
    first = await start_server(role="api")
    await first.tenant("codewo")
    path = (await first.endpoint(receiver.url()))["path"]
    await first.publish_many(35)
    await first.call("POST", f"{path}/pause")
    await first.stop()

    second = await start_server()

    async def cleared():
        return len(await second.deliveries(state="cancelled")) == 35

    await until(cleared)
    await second.call("POST", f"{path}/resume")
    await second.drain()
    assert not receiver.requests
