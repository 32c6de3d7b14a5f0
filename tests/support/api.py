"""Arauto's HTTP API, with short cuts for what most tests set up."""

import json
from datetime import UTC, datetime
from functools import cache

import httpx

from arauto.client.connecting import reset_as_connect_error
from arauto.clock import MINUTE, Clock, to_datetime
from arauto.contracts import load_contracts

API_KEY = "an-admin-key-for-the-tests"
SECRET_KEY = "a secret key for the tests, of 32 characters or more"
ATTRIBUTES = {"store_code": "loja-1", "company_id": 7, "company_internal_code": "C-7"}

built_in = cache(lambda: load_contracts(None))


def iso(instant):
    return to_datetime(instant).isoformat()


def instant(text):
    return round(datetime.fromisoformat(text).astimezone(UTC).timestamp() * 1000)


class _Client(httpx.AsyncClient):
    async def send(self, request, **options):
        with reset_as_connect_error(request):
            return await super().send(request, **options)


class Api:
    def __init__(self, url, clock=None):
        self.url = url
        self.key = API_KEY
        self.clock = clock or Clock()
        self.http = _Client(
            base_url=url,
            headers={"Authorization": f"Bearer {API_KEY}"},
            timeout=60,
            verify=False,
            trust_env=False,
        )
        self._contracts = {}
        self._samples = 0

    async def call(self, method, path, body=None, *, expect=None, key=None, **params):
        """The answer's JSON. Its status must be `expect`, or else 2xx. A relative path is under /v1/tenants/."""
        response = await self.http.request(
            method,
            path if path.startswith("/") else f"/v1/tenants/{path}",
            json=body,
            params=params or None,
            headers={"Authorization": f"Bearer {key}"} if key else None,
        )
        assert response.status_code == expect if expect else response.is_success, (
            response.status_code,
            response.text,
        )
        return response.json() if response.content else None

    async def tenant(self, contract="standard", id="acme", **fields):
        self._contracts[id] = contract
        return await self.call("PUT", id, {"contract": contract, "attributes": ATTRIBUTES, **fields})

    async def endpoint(self, url, tenant="acme", **fields):
        """The answer, with `path` added for later calls. Creates the tenant if this object has not."""
        if tenant not in self._contracts:
            await self.tenant(id=tenant)
        endpoint = await self.call("POST", f"{tenant}/endpoints", {"url": url, **fields}, expect=201)
        return endpoint | {"path": f"{tenant}/endpoints/{endpoint['id']}"}

    def sample(self, tenant="acme", type=None):
        """An event that the tenant's contract takes, due at once and unlike any earlier sample."""
        self._samples += 1
        contract = built_in().get(self._contracts.get(tenant))
        if contract is None or not contract.closed_catalog:
            return {"type": type or "order.created", "data": {"n": self._samples}}
        type = type or next(iter(contract.event_types))
        event = {"type": type, "data": json.loads(contract.event_types[type].example) | {"n": self._samples}}
        if contract.derived_ids:
            event["occurred_at"] = iso(self.clock.now() - MINUTE)
            event["data"]["service_id"] = self._samples
        return event

    async def publish(self, tenant="acme", **fields):
        """The event's id."""
        event = self.sample(tenant, fields.get("type")) | fields
        return (await self.call("POST", f"{tenant}/events", event, expect=202))["id"]

    async def publish_many(self, count, tenant="acme"):
        ids = []
        for start in range(0, count, 1000):
            events = [self.sample(tenant) | {"tenant": tenant} for _ in range(min(1000, count - start))]
            ids += [
                result["id"]
                for result in (await self.call("POST", "/v1/events", {"events": events}))["results"]
            ]
        return ids

    async def deliveries(self, tenant="acme", **filters):
        """All of them, newest first."""
        found, cursor = [], ""
        while cursor is not None:
            page = await self.call("GET", f"{tenant}/deliveries", limit=1000, cursor=cursor, **filters)
            found, cursor = found + page["data"], page["next_cursor"]
        return found

    async def states(self, tenant="acme", **filters):
        """Oldest first."""
        return [delivery["state"] for delivery in reversed(await self.deliveries(tenant, **filters))]
