"""Times every page of the portal and the console over a large history: `python -m bench.portal`."""

import argparse
import asyncio
import re
import secrets
import sys
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import httpx
import uvloop

from arauto.api.server import bind, serving
from arauto.service import portal_links
from arauto.service.access import Caller
from arauto.service.node import Node
from arauto.settings import Settings
from bench.database import Database
from bench.portal_history import TENANT, Seeded, seed
from tests.support.postgres import Cluster

TARGET_MS = 100
_REPEATS = 7


def _portal_paths(seeded: Seeded) -> list[str]:
    busy, paused, failing = seeded.endpoints[:3]
    filters = [
        *(f"state={state}" for state in ("delivered", "failed", "pending", "held", "skipped", "cancelled")),
        *(f"state={state}&type=none" for state in ("delivered", "failed", "pending", "held", "skipped")),
        *(
            "type=lead.created",
            "type=none",
            "until=2020-01-01",
            "since=2999-01-01",
            "state=held&until=2020-01-01",
        ),
        *(f"endpoint={busy}", f"endpoint={busy}&type=none", f"endpoint={paused}&state=delivered"),
        *(f"q={seeded.event_id}", f"q={seeded.delivery_id}", "q=no-such-id"),
        f"q={seeded.event_id}&state=held",
    ]
    return [
        *("", "new-endpoint", "notices", "guide", "activity", "activity?range=month"),
        *(f"endpoints/{busy}{step}" for step in ("", "/edit", "/test", "/rotate", "/recover", "/remove")),
        *(f"endpoints/{paused}", f"endpoints/{paused}/resume", f"endpoints/{failing}?range=month"),
        *("deliveries", f"deliveries/{seeded.delivery_id}", *(f"deliveries?{each}" for each in filters)),
    ]


def _console_paths(seeded: Seeded) -> list[str]:
    searches = (f"search?q={id}" for id in (seeded.event_id, "no-such-id"))
    return ["", "?range=month", "tenants", f"tenants/{TENANT}", *searches, "keys", "audit"]


async def _get(client: httpx.AsyncClient, path: str) -> tuple[float, str]:
    start = perf_counter()
    response = (await client.get(path)).raise_for_status()
    return (perf_counter() - start) * 1000, response.text


async def _time_pages(node: Node, key: str, seeded: Seeded) -> float:
    """The slowest page's median."""
    form = portal_links.PortalLinkForm(role="manage")
    link = await portal_links.create(node, Caller("production", "admin", "bench"), TENANT, form)
    portal = [f"/portal/{path}" for path in _portal_paths(seeded)]
    console = [f"/console/{path}" for path in _console_paths(seeded)]
    medians = []
    async with httpx.AsyncClient(
        base_url=node.settings.base_url, follow_redirects=True, trust_env=False, timeout=60
    ) as client:
        print(
            f"  {(await _get(client, '/portal/'))[0]:6.0f} ms for the first visit, which loads the templates"
        )
        print("  median  fastest  slowest  mean CPU of this process")
        for token, paths in (
            (await portal_links.sign_in(node, key), [*console, "/docs"]),
            (link.token, portal),
        ):
            client.headers["Authorization"] = f"Bearer {token}"
            for path in paths:
                used = process_time()
                times = [(await _get(client, path))[0] for _ in range(_REPEATS)]
                cpu = (process_time() - used) * 1000 / _REPEATS
                medians.append(median(times))
                print(
                    f"  {medians[-1]:6.0f} {min(times):8.0f} {max(times):8.0f} {cpu:4.0f}  {path}", flush=True
                )
        times, onward = [], "/portal/deliveries?type=none"
        while onward:
            took, page = await _get(client, onward)
            times.append(took)
            found = re.search(r'data-follow href="([^"]+)"', page)
            onward = found[1].replace("&amp;", "&") if found else ""
        print(
            f"  {sum(times):6.0f} ms for the {len(times)} pages that search the whole history for a type in vain"
        )
    return max(medians)


async def _measure(location: str, deliveries: int) -> float:
    key = secrets.token_hex(24)
    # With the role `api` nothing is sent, so the backlog stays as it was seeded.
    settings = Settings(
        database=location,
        listen="127.0.0.1:0",
        api_key=key,
        secret_key=key,
        role="api",
        allow_networks="127.0.0.0/8",
    )
    listener, settings = bind(settings)
    async with serving(settings, listener) as node:
        seeded = await seed(node, deliveries)
        if (database := Database(location)).is_postgres:
            await asyncio.to_thread(partial(database.run, "VACUUM ANALYZE"))
        return await _time_pages(node, key, seeded)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.portal", description=__doc__)
    parser.add_argument("--deliveries", type=int, default=1_000_000)
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="both if absent")
    options = parser.parse_args()
    slowest = {}
    for name in [options.database] if options.database else ["sqlite", "postgres"]:
        print(f"{name}, {options.deliveries:,} deliveries, times in ms", flush=True)
        with TemporaryDirectory() if name == "sqlite" else Cluster() as place:
            location = f"{place}/arauto.db" if isinstance(place, str) else place.create_database()
            slowest[name] = uvloop.run(_measure(location, options.deliveries))
    for name, took in slowest.items():
        print(
            f"{name}: the slowest page took {took:.0f} ms; under {TARGET_MS}: {'met' if took < TARGET_MS else 'MISSED'}"
        )
    return int(max(slowest.values()) >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
