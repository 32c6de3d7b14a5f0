"""Example events and requests of a contract. They are the same on every run, so a guide can be diffed."""

import base64
from collections.abc import Mapping, Sequence
from hashlib import sha256

import msgspec

from arauto.clock import SECOND
from arauto.contracts import Contract, EventType, Message, Request, Secret
from arauto.contracts.signatures import Scheme
from arauto.contracts.urls import url_values

_AT = 1_790_609_483_000
_IDS = {
    "ulid": "01M3MA8R8GT3V6W9X2Y5Z8A1BC",
    "uuid": "7c1e4b52-9a3d-4f86-b0e7-2d5c8a61f394",
    "ksuid": "34pYq7TnK2mVb8XcR5wLd9HsJ1e",
    "sha256": sha256(b"example").hexdigest(),
}
_ATTEMPT_ID = "e2b9d7a4-51c8-4e3f-8a06-7f4b1c9d3e52"
_BASE64_KEY = base64.b64encode(b"an example, not a real secret key").decode()


class Example:
    def __init__(self, contract: Contract, types: Sequence[EventType] | None = None) -> None:
        spec, chosen = contract.spec, contract.spec.guide.example
        self._contract = contract
        self.at = chosen.unix_time * SECOND if chosen.unix_time else _AT
        self.id = chosen.id or spec.id.prefix + _IDS[spec.id.format]
        self.url = chosen.url or "https://erp.example.com/webhooks"
        self.attributes = {
            name: chosen.attributes.get(name, "123" if kind == "integer" else "A-01")
            for name, kind in spec.tenant.items()
        }
        key_id = (
            None
            if spec.secret.key_id_prefix is None
            else chosen.key_id or f"{spec.secret.key_id_prefix}example"
        )
        key = _BASE64_KEY if spec.secret.alphabet == "base64" else "example0"
        self.secret = Secret(chosen.secret or spec.secret.prefix + key, key_id)
        self.client_key = (chosen.client_key or "example-client-key") if contract.takes_client_key else None
        known = list(contract.event_types.values() if types is None else types)
        first = next((kind for kind in known if kind.example), known[0] if known else None)
        self.type = first.name if first else "order.created"
        self.data = (first.example or b"{}") if first else '{"id":1042,"customer":"João"}'.encode()

    def message(
        self,
        type: str | None = None,
        data: bytes | None = None,
        *,
        id: str | None = None,
        at: int | None = None,
        attributes: Mapping[str, object] | None = None,
        test: bool = False,
    ) -> Message:
        at = self.at if at is None else at
        checked = self._contract.check_attributes({**self.attributes, **(attributes or {})})
        encoded = msgspec.json.encode(checked).decode()
        return Message(id or self.id, type or self.type, data or self.data, at, at, encoded, 1001, test)

    def body(self, type: str | None = None, data: bytes | None = None) -> bytes:
        return self._contract.body(self.message(type, data), self.at)

    def request(self) -> Request:
        contract = self._contract
        signer = contract.bind(
            url=self.url, secrets=[self.secret], client_key=self.client_key, query_order=None
        )
        request = signer.render(self.message(), self.at)
        if request.attempt_id and "attempt_id" not in {*contract.wire.signed, *contract.wire.body.names}:
            headers = [line.replace(request.attempt_id, _ATTEMPT_ID) for line in request.headers]
            return Request(request.body, headers, _ATTEMPT_ID)
        return request

    def signed_text(self, scheme: Scheme, request: Request) -> bytes:
        wire = self._contract.wire
        values = wire.values(self.message(), self.at) | url_values(self.url, None, wire.signed)
        return scheme.signs.format % (
            values
            | {
                b"body": request.body,
                b"body.sha256": sha256(request.body).hexdigest().encode(),
                b"key_id": (self.secret.key_id or "").encode(),
                b"attempt_id": (request.attempt_id or "").encode(),
            }
        )


def pretty(document: bytes) -> str:
    return msgspec.json.format(document, indent=2).decode()


def split_headers(request: Request) -> dict[str, str]:
    return {name: value for name, _, value in (line.partition(": ") for line in request.headers)}
