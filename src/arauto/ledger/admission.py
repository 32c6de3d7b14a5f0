"""Checks a published event against its tenant's contract, and chooses the endpoints that get it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from arauto.contracts import Contract, matches
from arauto.contracts.payloads import parse
from arauto.errors import Refusal
from arauto.ledger import filters
from arauto.ledger.directory import Directory, no_tenant
from arauto.store.events import PUBLISHED, Extra
from arauto.store.records import Endpoint, Tenant

_CACHED_TYPES = 256


class Publication(msgspec.Struct, gc=False):
    """An event on its way in. The fields from `accepted_at` on are filled by admission and by the commit."""

    tenant_id: str
    type: str
    # As published until admission, and from then on as it goes on the wire.
    data: Any
    occurred_at: int | None = None
    idempotency_key: str | None = None
    given_id: str | None = None
    extra: Extra | None = None
    # Set if `tenant_id` is a guess from this alias. Unless the tenant has it at the commit, it is not found.
    alias: str | None = None
    accepted_at: int = 0
    id: str = ""
    kind: int = PUBLISHED
    duplicate: bool = False
    refusal: Refusal | None = None


Admitted = tuple[Publication, Tenant, Contract, Sequence[Endpoint]]


class Admission:
    def __init__(self, directory: Directory, *, max_bytes: int, max_depth: int) -> None:
        self._directory = directory
        self._max_bytes = max_bytes
        self._max_depth = max_depth

    def admit(self, event: Publication, tenant: Tenant) -> Admitted:
        if tenant.erased or (event.alias and event.alias != tenant.alias):
            raise no_tenant(tenant.id)
        directory, type = self._directory, event.type
        contract = directory.contract(tenant.contract)
        validator = None
        if directory.validators and not contract.closed_catalog:
            validator = directory.validators.get((tenant.environment, type))
        event.data = data = contract.admit(
            type,
            event.data,
            tenant.attributes,
            max_bytes=self._max_bytes,
            max_depth=self._max_depth,
            validator=validator,
        )
        if event.given_id is None:
            event.id = contract.event_id(
                environment=tenant.environment,
                tenant=tenant.id,
                type=type,
                data=data,
                occurred_at=event.occurred_at,
                now=event.accepted_at,
            )
        else:
            contract.check_id(event.given_id)
            event.id = event.given_id
        endpoints, choosy = tenant.subscribers.get(type) or _subscribers(tenant, type)
        return event, tenant, contract, wanting(endpoints, data, event.extra) if choosy else endpoints


def _subscribers(tenant: Tenant, type: str) -> tuple[list[Endpoint], bool]:
    endpoints = [each for each in tenant.endpoints.values() if matches(each.options.event_types, type)]
    found = endpoints, any(each.options.filter or each.options.channels for each in endpoints)
    if len(tenant.subscribers) < _CACHED_TYPES:
        tenant.subscribers[type] = found
    return found


def wanting(subscribers: Sequence[Endpoint], data: bytes, extra: Extra | None) -> list[Endpoint]:
    """Those of a type's subscribers whose channels and filter let this event through."""
    channels = set(extra.channels or ()) if extra else set()
    document = parse(data) if any(each.options.filter for each in subscribers) else None
    return [
        each
        for each in subscribers
        if not (each.options.channels and channels.isdisjoint(each.options.channels))
        and (not each.options.filter or filters.passes(each.options.filter, document))
    ]
