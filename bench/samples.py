"""The 1 KB event that is published in each built-in contract."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from arauto.contracts import Contract, load_contracts
from bench import BenchError

CONTRACTS = load_contracts(None)
DATA_BYTES = 1024
# Stands for a number that differs in each event. Both have nine digits, so Content-Length holds.
SERIAL = b"987650123"
FIRST_SERIAL = 100_000_000
# Where a receiver finds the event's id: in one of these headers, or else first in the body.
ID_HEADERS = ("webhook-id", "svix-id", "x-outpost-event-id", "x-github-delivery", "x-shopify-event-id")
ID_IN_BODY = '"(?:event_)?id":"([^"]+)"'

_INVOICE = {
    "id": "in_1QfT8bLkdIwHu7ix",
    "status": "paid",
    "currency": "brl",
    "total": 149_400,
    "paid_at": "2026-09-17T10:00:00Z",
    "customer": {"id": 48_213, "name": "Padaria São João", "document": "00000000000191", "active": True},
    "lines": [
        {"sku": f"plan-{n}", "description": "Assinatura mensal", "quantity": n, "amount": 24_900, "tax": 0.05}
        for n in range(1, 7)
    ],
}

encode = msgspec.json.encode


def timestamp(seconds: float) -> str:
    """Always of the same length."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


# Long enough ago that a contract which delays the first attempt has nothing left to wait for.
LONG_AGO = timestamp(time.time() - 3600)


@dataclass(frozen=True)
class Sample:
    contract: Contract
    type: str
    data: dict[str, Any]

    @property
    def event(self) -> dict[str, Any]:
        event = {"type": self.type, "data": self.data}
        needs_time = self.contract.derived_ids or self.contract.first_attempt_after
        return event | {"occurred_at": LONG_AGO} if needs_time else event

    @property
    def schema(self) -> dict[str, Any]:
        """Requires each field of the data, with its type."""
        return _schema_of(self.data)

    @property
    def attributes(self) -> dict[str, int | str]:
        return {name: 1 if kind == "integer" else "bench" for name, kind in self.contract.spec.tenant.items()}

    @property
    def id_in_header(self) -> bool:
        return any(name in self.contract.wire.header_names for name in ID_HEADERS)


def _schema_of(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        properties = {name: _schema_of(inner) for name, inner in value.items()}
        return {"type": "object", "properties": properties, "required": list(value)}
    if isinstance(value, list):
        return {"type": "array", "items": _schema_of(value[0])}
    return {"type": {str: "string", int: "integer", float: "number", bool: "boolean"}[type(value)]}


def sample_for(name: str) -> Sample:
    """The catalog's largest example that fits, or an invoice where the catalog is open, padded to 1 KB."""
    contract = CONTRACTS[name]
    examples = {} if contract.closed_catalog else {"bench.invoice.paid": encode(_INVOICE)}
    examples |= {type: known.example for type, known in contract.event_types.items() if known.example}
    fitting = []
    for type, example in examples.items():
        data = msgspec.json.decode(example) | {"padding": ""}
        for source in contract.spec.id.derived_from:
            if source.startswith("data."):
                data[source.removeprefix("data.")] = int(SERIAL)
        if (room := DATA_BYTES - len(encode(data))) >= 0:
            fitting.append((room, type, data))
    if not fitting:
        raise BenchError(f"The contract {name} has no example of {DATA_BYTES} bytes or less.")
    room, type, data = min(fitting)
    return Sample(contract, type, data | {"padding": "x" * room})
