"""Renders and signs the requests of one endpoint."""

import math
from collections.abc import Callable, Sequence
from hashlib import sha256

import msgspec

from arauto.contracts.keys import Secret, signing_at
from arauto.contracts.template import Values
from arauto.contracts.urls import URL_NAMES, url_values
from arauto.contracts.values import Message
from arauto.contracts.wire import Wire


class Request(msgspec.Struct, gc=False):
    """`headers` are "Name: value" lines. `attempt_id` is set where the contract sends one."""

    body: bytes
    headers: list[str]
    attempt_id: str | None = None


class Signer:
    def __init__(
        self, wire: Wire, url: str, secrets: Sequence[Secret], client_key: str | None, query_order: str | None
    ) -> None:
        self._wire = wire
        self._secrets = secrets
        self._client_key = client_key
        self._fixed = {} if wire.signed.isdisjoint(URL_NAMES) else url_values(url, query_order, wire.signed)
        self._hashes_body = "body.sha256" in wire.signed
        self._signatures: list[Callable[[Values], bytes]] = []
        self._keyed_from, self._keyed_until = math.inf, -math.inf

    def render(self, message: Message, now: int) -> Request:
        if not self._keyed_from <= now < self._keyed_until:
            self._take_secrets(now)
        wire = self._wire
        values = wire.values(message, now)
        values.update(self._fixed)
        body = values[b"body"] = wire.body.format % values
        if self._hashes_body:
            values[b"body.sha256"] = sha256(body).hexdigest().encode()
        headers = ((wire.test_lines if message.test else wire.lines) % values).decode().split("\n")
        for line in self._signatures:
            headers.append(line(values).decode())
        attempt_id = values.get(b"attempt_id")
        return Request(body, headers, attempt_id.decode() if attempt_id else None)

    def _take_secrets(self, now: int) -> None:
        """Keys the signatures for the stretch of time around `now` in which no secret starts or ends."""
        signing = signing_at(self._secrets, now)
        if not self._wire.overlaps:
            del signing[1:]
        # A secret made before its contract had key ids has none.
        self._fixed[b"key_id"] = (signing[0].key_id or "").encode()
        self._signatures = []
        for scheme in self._wire.schemes.values():
            if not scheme.by_client_key:
                self._signatures.append(scheme.keyed(signing))
            elif self._client_key:
                self._signatures.append(scheme.keyed([Secret(self._client_key)]))
        changes = [
            at for secret in self._secrets for at in (secret.starts_at, secret.ends_at) if at is not None
        ]
        self._keyed_from = max((at for at in changes if at <= now), default=-math.inf)
        self._keyed_until = min((at for at in changes if at > now), default=math.inf)
