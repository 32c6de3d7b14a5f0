"""The feed, the history and Svix's lists, over a month of one tenant's deliveries and over ten times as many."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

import httpx

from arauto.service.running import run_node
from bench.database import Database
from bench.dialects import DIALECTS
from bench.interfaces.figures import Figure, seconds_of
from bench.interfaces.inputs import SIZES, order, sample
from bench.interfaces.rig import Rig, settings_beside
from bench.node import Node
from bench.portal_history import TENANT, Seeded, seed

_REPEATS = 5
_T, _A = f"/v1/tenants/{TENANT}", f"/api/v1/app/{TENANT}"


def _paths(seeded: Seeded) -> dict[str, str]:
    busy = seeded.endpoints[0]
    hour, fortnight = (f"{datetime.now(UTC) - timedelta(hours=ago):%FT%TZ}" for ago in (1, 14 * 24))
    return {
        "feed": f"{_T}/events",
        "feed, 1,000": f"{_T}/events?limit=1000",
        "feed, since an hour ago": f"{_T}/events?since={hour}",
        "feed, absent type": f"{_T}/events?type=none",
        "deliveries": f"{_T}/deliveries",
        "deliveries, 1,000": f"{_T}/deliveries?limit=1000",
        "deliveries, failed": f"{_T}/deliveries?state=failed",
        "deliveries, held": f"{_T}/deliveries?state=held",
        "deliveries, held, a fortnight ago": f"{_T}/deliveries?state=held&until={fortnight}",
        "deliveries, delivered": f"{_T}/deliveries?state=delivered",
        "deliveries, a fortnight ago": f"{_T}/deliveries?until={fortnight}",
        "deliveries of an event": f"{_T}/deliveries?event_id={seeded.event_id}",
        "deliveries of a type": f"{_T}/deliveries?type=lead.created",
        "deliveries, absent type": f"{_T}/deliveries?type=none",
        "one delivery": f"{_T}/deliveries/{seeded.delivery_id}",
        "Svix messages": f"{_A}/msg",
        "Svix messages, 250": f"{_A}/msg?limit=250",
        "Svix messages, after an hour ago": f"{_A}/msg?after={hour}",
        "Svix messages, absent type": f"{_A}/msg?event_types=none",
        "Svix messages, absent channel": f"{_A}/msg?channel=none",
        "Svix endpoint's messages": f"{_A}/endpoint/{busy}/msg",
        "Svix endpoint's messages, failed": f"{_A}/endpoint/{busy}/msg?status=2",
        "Svix endpoint's messages, none pending": f"{_A}/endpoint/{busy}/msg?status=1",
        "Svix attempts": f"{_A}/attempt/endpoint/{busy}",
        "Svix attempts, failed": f"{_A}/attempt/endpoint/{busy}?status=2",
        "Svix attempts, no 4xx": f"{_A}/attempt/endpoint/{busy}?status_code_class=400",
        "Svix attempts of a message": f"{_A}/attempt/msg/{seeded.event_id}",
        "Svix statistics": f"{_A}/endpoint/{busy}/stats",
    }


async def _seed(node: Node, deliveries: int) -> Seeded:
    async with run_node(settings_beside(node)) as beside:
        return await seed(beside, deliveries)


def _reader(node: Node) -> httpx.Client:
    headers = {"Authorization": f"Bearer {node.key}"}
    return httpx.Client(base_url=node.url, headers=headers, trust_env=False, timeout=60)


def _get(http: httpx.Client, path: str) -> None:
    http.get(path).raise_for_status()


def pages(rig: Rig) -> Iterator[Figure]:
    usual: dict[str, Figure] = {}
    for deliveries in (rig.deliveries // 10, rig.deliveries):
        # With the role `api` nothing is sent, so the backlog stays as it was seeded.
        with rig.server("--role", "api") as (node, client), _reader(node) as http:
            paths = _paths(asyncio.run(_seed(node, deliveries)))
            if (database := Database(node.database)).is_postgres:
                database.run("VACUUM ANALYZE")
            idle = {}
            for name, path in paths.items():
                took = 1e3 * seconds_of(partial(_get, http, path), _REPEATS)
                idle[name] = Figure(f"{name}, in {deliveries:,}", took, "ms", usual.get(name))
                yield idle[name]
            if usual:
                client.put_tenant("busy")
                call = DIALECTS["arauto"].publish("busy", sample())
                for name in ("feed", "feed, 1,000", "deliveries, 1,000"):
                    took = 1e3 * rig.repeat_during_flood(node, call, partial(_get, http, paths[name]))
                    yield Figure(f"{name}, under a flood of publishes", took, "ms", idle[name])
            usual = idle


def payloads(rig: Rig) -> Iterator[Figure]:
    usual: dict[str, Figure] = {}
    with rig.server("--role", "api") as (node, client), _reader(node) as http:
        for size in SIZES:
            tenant = f"shop-{size}"
            client.put_tenant(tenant)
            client.create_endpoint(tenant, node.url.replace("http", "https"))
            client.publish_many([{"tenant": tenant, "type": "order.paid", "data": order(size)}] * 300)
            for name, path in {
                "feed": f"/v1/tenants/{tenant}/events",
                "deliveries": f"/v1/tenants/{tenant}/deliveries",
                "Svix messages": f"/api/v1/app/{tenant}/msg",
                "Svix messages, no content": f"/api/v1/app/{tenant}/msg?with_content=false",
            }.items():
                took = 1e3 * seconds_of(partial(_get, http, path), _REPEATS)
                figure = Figure(f"{name}, 50 × {size} KB", took, "ms", usual.get(name))
                usual.setdefault(name, figure)
                yield figure
