"""Those who act on the nodes during a soak. Each `async` method is one turn."""

import asyncio
import random
import signal
from collections import defaultdict
from math import inf
from time import monotonic, time
from typing import Any

import httpx

from bench import BenchError
from bench.soak.customers import GRACE_S, HISTORY_S, Customers, Endpoint
from bench.soak.ledger import Entry, Expected, Ledger
from tests.support.api import built_in, iso
from tests.support.process import Process

EVENTS_PER_TURN = 3
_PATIENCE_S = 60


class Actors:
    """`survivor` is never stopped, so that a leak has the whole run to show in it."""

    def __init__(
        self, survivor: Process, victim: Process, customers: Customers, ledger: Ledger, rng: random.Random
    ) -> None:
        self._survivor = survivor
        self._victim = victim
        self._customers = customers
        self._ledger = ledger
        self._rng = rng

    async def publish(self) -> None:
        events = [self._new_event() for _ in range(EVENTS_PER_TURN)]
        if self._rng.random() < 0.7:
            results = (await self._call("POST", "/v1/events", {"events": events}))["results"]
        else:
            paths = [f"/v1/tenants/{event.pop('tenant')}/events" for event in events]
            results = [await self._call("POST", *pair) for pair in zip(paths, events, strict=True)]
        for event, result in zip(events, results, strict=True):
            if "id" not in result:
                raise BenchError(f"A good event was refused: {result}")
            self._ledger.accepted(event["data"]["n"], result["id"])

    def _new_event(self) -> dict[str, Any]:
        tenant, endpoints = self._rng.choice(list(self._customers.tenants.items()))
        type = self._rng.choice(endpoints).type
        event = self._survivor.sample(tenant, type)
        expected = {each.id: Expected(each.refusals(self._rng)) for each in endpoints if each.type == type}
        self._ledger.open(Entry(tenant, event["data"], time(), expected))
        return event | {"tenant": tenant, "idempotency_key": str(event["data"]["n"])}

    async def rotate(self) -> None:
        endpoint = self._any_endpoint()
        async with endpoint.in_use:
            await self._manage(endpoint, "rotate-secret", endpoint.new_secret())
            endpoint.retire_old_secrets()
        self._ledger.counts["rotations"] += 1

    async def pause(self, longest_s: float) -> None:
        endpoint = self._any_endpoint()
        async with endpoint.in_use:
            await self._manage(endpoint, "pause")
            endpoint.silent_from = monotonic() + GRACE_S
            await asyncio.sleep(self._rng.uniform(0, longest_s))
            await self._resume(endpoint)
        self._ledger.counts["pauses by hand"] += 1

    async def _resume(self, endpoint: Endpoint) -> None:
        """What a contract holds must come by itself. What it skips is recovered."""
        endpoint.silent_from = inf
        await self._manage(endpoint, "resume")
        entries = self._ledger.unsettled(endpoint.tenant)
        if entries and not built_in()[endpoint.contract].holds_while_paused:
            await self._manage(endpoint, "recover", {"since": _before(entries[0])})
            self._ledger.counts["recoveries"] += 1

    async def stop_a_node(self, longest_s: float) -> None:
        if self._rng.random() < 0.8:
            self._victim.kill()
            self._ledger.counts["kills"] += 1
        else:
            self._victim.signal(signal.SIGTERM)
            if status := await self._victim.wait():
                self._ledger.violation(f"A node that was asked to stop ended with status {status}")
            self._ledger.counts["graceful stops"] += 1
        await asyncio.sleep(self._rng.uniform(0, longest_s))
        await self._victim.start()

    async def audit(self) -> None:
        for tenant in self._customers.tenants:
            if entries := [entry for entry in self._ledger.unsettled(tenant) if entry.id]:
                path = f"/v1/tenants/{tenant}/deliveries"
                page = await self._call("GET", path, since=_before(entries[0]), limit=1000)
                if page["next_cursor"]:
                    raise BenchError(f"Over 1,000 deliveries of {tenant} are unaccounted for.")
                history = defaultdict(list)
                for delivery in page["data"]:
                    history[delivery["event_id"]].append(delivery)
                for entry in entries:
                    self._ledger.audit(entry, history[entry.id])
                if any(delivery["state"] in ("held", "skipped", "cancelled") for delivery in page["data"]):
                    await self._undo_automatic_pauses(tenant)
        # Retention may take the evidence soon after this.
        self._ledger.give_up_on(time() - HISTORY_S * 0.9)

    async def _failed_attempts(self, endpoint: Endpoint) -> list[str]:
        path, seen = f"/v1/tenants/{endpoint.tenant}/deliveries", []
        for delivery in (await self._call("GET", path, endpoint_id=endpoint.id, limit=30))["data"]:
            for attempt in (await self._call("GET", f"{path}/{delivery['id']}"))["attempts"]:
                if attempt["error"]:
                    seen.append(f"{attempt['at']} after {attempt['duration_ms']} ms: {attempt['error']}")
        return sorted(seen)

    async def _undo_automatic_pauses(self, tenant: str) -> None:
        for view in (await self._call("GET", f"/v1/tenants/{tenant}/endpoints"))["data"]:
            endpoint = self._customers.endpoints[view["id"]]
            if view["pause_reason"] not in (None, "manual") and not endpoint.in_use.locked():
                self._ledger.counts["automatic pauses"] += 1
                if not endpoint.flaky:
                    seen = await self._failed_attempts(endpoint)
                    self._ledger.violation(f"{endpoint.id} was paused, though it never refused: {seen}")
                async with endpoint.in_use:
                    await self._resume(endpoint)

    def _any_endpoint(self) -> Endpoint:
        return self._rng.choice(list(self._customers.endpoints.values()))

    async def _manage(self, endpoint: Endpoint, action: str, body: object = None) -> None:
        await self._call("POST", f"/v1/tenants/{endpoint.path}/{action}", body)

    async def _call(self, method: str, path: str, body: object = None, **params: Any) -> Any:
        """As a client behind a load balancer would: to either node, and again until one has answered."""
        deadline = monotonic() + _PATIENCE_S
        while monotonic() < deadline:
            node = self._rng.choice((self._survivor, self._victim))
            try:
                response = await node.http.request(method, path, json=body, params=params)
            except httpx.TransportError:
                continue
            if response.is_success:
                return response.json()
            if response.status_code != 503:
                raise BenchError(f"{method} {path}: {response.status_code} {response.text}")
            self._ledger.counts["answers of 503"] += 1
            await asyncio.sleep(int(response.headers["Retry-After"]))
        raise BenchError(f"No node answered {method} {path} within {_PATIENCE_S} s.")


def _before(entry: Entry) -> str:
    return iso(int(entry.opened_at - 1) * 1000)
