"""Steady publishing over whichever nodes are up, which remembers what was accepted."""

import asyncio
import itertools
from collections import Counter, defaultdict
from contextlib import suppress

import httpx

from tests.support.waiting import until


class Load:
    def __init__(self, nodes, tenants):
        self.nodes = list(nodes)
        self.accepted = defaultdict(list)
        self.statuses = Counter()
        self._tenants = tenants
        self._turn = itertools.count()
        self._tried = {}

    async def __aenter__(self):
        self._running = True
        self._tasks = asyncio.gather(*map(self._publish, self._tenants))
        return self

    async def __aexit__(self, *_):
        self._running = False
        await self._tasks

    @property
    def ids(self):
        return {id for ids in self.accepted.values() for id in ids}

    async def more(self, count=40):
        goal = len(self.ids) + count
        await until(lambda: len(self.ids) >= goal, 60)

    async def _publish(self, tenant):
        """One event at a time, each tried until it is accepted, so a tenant's publish order is known."""
        for _ in range(20_000):
            if not self._running and not self._unsure(tenant):
                return
            n = len(self.accepted[tenant])
            event = {"type": "a", "data": {"n": n}, "idempotency_key": str(n)}
            node = self.nodes[next(self._turn) % len(self.nodes)]
            self._tried[tenant] = n
            with suppress(httpx.TransportError):
                response = await node.http.post(f"/v1/tenants/{tenant}/events", json=event, timeout=3)
                self.statuses[response.status_code] += 1
                if response.status_code == 202:
                    self.accepted[tenant].append(response.json()["id"])
            await asyncio.sleep(0.03)

    def _unsure(self, tenant):
        return self._tried.get(tenant) == len(self.accepted[tenant])
