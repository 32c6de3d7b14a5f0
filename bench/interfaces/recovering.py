"""Recovering what an endpoint missed, against publishing the same events to it."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from arauto.client import Client
from bench.dialects import DIALECTS
from bench.interfaces.figures import Figure, seconds_of
from bench.interfaces.inputs import order, sample
from bench.interfaces.rig import Rig, require
from bench.receiver import run_receiver

_BACKLOGS = ((2_000, 1), (20_000, 1), (500, 100))
_LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
_TIMEOUT_S = 300


def recover(rig: Rig) -> Iterator[Figure]:
    with run_receiver(rig.folder, rig.authority) as receiver, rig.server() as (node, client):
        for count, size in _BACKLOGS:
            tenant, name = f"shop-{count}", f"{count:,} × {size} KB"
            events = [{"tenant": tenant, "type": "order.paid", "data": order(size)}] * count
            client.put_tenant(tenant)
            client.create_endpoint(tenant, receiver.url("ok", 1))
            receiver.forget()
            start = time.time()
            ids = {published.id.encode() for published in client.publish_many(events)}
            live = count / (receiver.await_arrivals(ids, 1).last_at - start)
            yield (published := Figure(f"published, {name}", live, "arrivals/s"))

            endpoint = client.create_endpoint(tenant, receiver.url("ok", 2)).id
            receiver.forget()
            start = time.time()
            client.recover_endpoint(tenant, endpoint, since=_LONG_AGO)
            rate = count / (receiver.await_arrivals(ids, 1).last_at - start)
            yield Figure(f"recovered, {name}", rate, "arrivals/s", published)

        count = _BACKLOGS[1][0]
        tenant = f"shop-{count}"
        endpoint = next(client.list_endpoints(tenant)).id
        search = partial(_search, client, tenant, endpoint)
        yield (
            idle := Figure(f"searched, {count:,} with none missed", count / seconds_of(search), "events/s")
        )
        client.put_tenant("busy")
        took = rig.repeat_during_flood(node, DIALECTS["arauto"].publish("busy", sample()), search, seconds=8)
        yield Figure("the same under a flood of publishes", count / took, "events/s", idle)


def _search(client: Client, tenant: str, endpoint: str) -> None:
    recovery = client.recover_endpoint(tenant, endpoint, since=_LONG_AGO)
    deadline = time.monotonic() + _TIMEOUT_S
    while recovery.state == "running" and time.monotonic() < deadline:
        time.sleep(0.02)
        recovery = client.get_recovery(tenant, endpoint, recovery.id)
    require(recovery.state == "done" and not recovery.queued, f"A recovery ended as {recovery}.")
