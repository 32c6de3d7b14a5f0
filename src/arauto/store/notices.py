"""Notices: what a tenant and the operator are told about an endpoint."""

from typing import Any, Literal

import msgspec

from arauto.contracts import new_ulid
from arauto.store.database import Tx
from arauto.store.records import Endpoint

Kind = Literal["endpoint.paused", "delivery.exhausted", "deliveries.expiring"]


async def add(tx: Tx, now: int, kind: Kind, about: list[tuple[Endpoint, dict[str, Any]]]) -> None:
    """One notice for each (endpoint, details), addressed to whoever created the endpoint."""
    rows = [
        (
            f"ntc_{new_ulid(now)}",
            endpoint.tenant,
            endpoint.pk,
            msgspec.json.encode(
                {"endpoint_id": endpoint.id, "name": endpoint.options.name, "url": endpoint.url, **details}
            ).decode(),
            creator and msgspec.json.encode(creator).decode(),
            now if creator and creator.email else None,
        )
        for endpoint, details in about
        for creator in [endpoint.options.created_by]
    ]
    await tx.run(
        """INSERT INTO notices (id, tenant, endpoint, details, recipient, mail_at, kind, created_at, announce_at)
           SELECT r.*, $2::text, $3::bigint, $3::bigint
           FROM rows($1: id text, tenant bigint, endpoint bigint, details text, recipient text, mail_at bigint) AS r""",
        rows,
        kind,
        now,
    )
