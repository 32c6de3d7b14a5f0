"""The calls that set up and publish, in Arauto's API, Outpost's and Svix's."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from bench.samples import Sample


class Call(NamedTuple):
    method: str
    path: str
    body: dict[str, Any]


class Dialect(ABC):
    def catalog(self, sample: Sample) -> list[Call]:
        """What makes the server check the events against a schema. The peers are spared that work."""
        return []

    @abstractmethod
    def tenant(self, tenant: str, sample: Sample) -> Call: ...

    @abstractmethod
    def endpoint(self, tenant: str, url: str, sample: Sample) -> Call: ...

    @abstractmethod
    def publish(self, tenant: str, sample: Sample) -> Call: ...


class Arauto(Dialect):
    def catalog(self, sample: Sample) -> list[Call]:
        if sample.type in sample.contract.event_types:
            return []
        return [Call("PUT", f"/v1/event-types/{sample.type}", {"schema": sample.schema})]

    def tenant(self, tenant: str, sample: Sample) -> Call:
        body = {"contract": sample.contract.name, "attributes": sample.attributes}
        return Call("PUT", f"/v1/tenants/{tenant}", body)

    def endpoint(self, tenant: str, url: str, sample: Sample) -> Call:
        return Call("POST", f"/v1/tenants/{tenant}/endpoints", {"url": url, "event_types": [sample.type]})

    def publish(self, tenant: str, sample: Sample) -> Call:
        return Call("POST", f"/v1/tenants/{tenant}/events", sample.event)

    @staticmethod
    def batch(tenants: Sequence[str], sample: Sample) -> Call:
        return Call("POST", "/v1/events", {"events": [{"tenant": each, **sample.event} for each in tenants]})


class Outpost(Dialect):
    def tenant(self, tenant: str, sample: Sample) -> Call:
        return Call("PUT", f"/api/v1/tenants/{tenant}", {})

    def endpoint(self, tenant: str, url: str, sample: Sample) -> Call:
        body = {"type": "webhook", "topics": ["*"], "config": {"url": url}}
        return Call("POST", f"/api/v1/tenants/{tenant}/destinations", body)

    def publish(self, tenant: str, sample: Sample) -> Call:
        body = {"tenant_id": tenant, "topic": sample.type, "data": sample.data}
        return Call("POST", "/api/v1/publish", body)


class Svix(Dialect):
    def tenant(self, tenant: str, sample: Sample) -> Call:
        return Call("POST", "/api/v1/app", {"name": tenant, "uid": tenant})

    def endpoint(self, tenant: str, url: str, sample: Sample) -> Call:
        return Call("POST", f"/api/v1/app/{tenant}/endpoint", {"url": url})

    def publish(self, tenant: str, sample: Sample) -> Call:
        body = {"eventType": sample.type, "payload": sample.data}
        return Call("POST", f"/api/v1/app/{tenant}/msg?with_content=false", body)


DIALECTS: dict[str, Dialect] = {"arauto": Arauto(), "outpost": Outpost(), "svix": Svix()}
