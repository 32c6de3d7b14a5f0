"""The requests that `arauto check` sends, as far as each applies to a contract."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from arauto.clock import MINUTE, SECOND, Clock
from arauto.contracts import Contract, Message, Request, Secret, algorithm_of
from arauto.contracts.payloads import decode_keeping_digits
from arauto.guide.example import Example
from arauto.workbench.credentials import Credentials

_COPIES = 5
_ACCENTS = "Conceição d’Ávila, 東京 😀 a/b <&>"


@dataclass(frozen=True)
class Probe:
    """`requests` are signed when called, and sent at the same time. `advice` is for a receiver that fails."""

    name: str
    accept: bool
    requests: Callable[[], list[Request]]
    advice: str


class Probes:
    """Every event is the contract's test event, so that it names none of the receiver's own records."""

    def __init__(
        self, contract: Contract, known: Credentials, type: str | None, attributes: Mapping[str, object]
    ) -> None:
        self._contract = contract
        self._known = known
        self._attributes = attributes
        self._secret = known.for_signing(contract)[0]
        self._example = Example(contract)
        self._clock = Clock()
        self._type, self._data = contract.test_event(
            type, endpoint_id="ep_0", endpoint_name="check", subscribed=None
        )
        self._repeated = self._message(), self._message()
        self.repeated_ids = [message.id for message in self._repeated]

    def __iter__(self) -> Iterator[Probe]:
        first, raced = self._repeated
        yield Probe(
            "valid event",
            True,
            lambda: [self._sign(first)],
            "Check the secret and the URL. `arauto guide` has a test vector and code.",
        )
        yield Probe(
            "repeat",
            True,
            lambda: [self._sign(first)],
            "Answer 2xx to an id that you already have. Anything else is retried.",
        )
        yield Probe(
            "concurrent repeats",
            True,
            lambda: [self._sign(raced) for _ in range(_COPIES)],
            "Insert the id under a unique constraint, and answer 2xx when it conflicts.",
        )
        yield from self._forgeries()
        yield from self._rotation()
        yield from self._contents()

    def _forgeries(self) -> Iterator[Probe]:
        contract, wire = self._contract, self._contract.wire

        def forgery(name: str, request: Callable[[], Request], advice: str) -> Probe:
            return Probe(name, False, lambda: [request()], advice)

        yield forgery("changed body", self._changed, "Compute the signature over the whole raw body.")
        yield forgery(
            "wrong secret", lambda: self._sign(secrets=[self._stranger()]), "Compare the signature."
        )
        yield forgery("missing signature", self._unsigned, "Reject a request that has no signature.")
        yield forgery("short signature", self._cut, "Compare the whole signature, and allow for any length.")
        if wire.signs_time:
            age = contract.tolerance + MINUTE
            yield forgery(
                "old timestamp",
                lambda: self._sign(at=self._clock.now() - age),
                f"Reject a signature made more than {contract.tolerance // SECOND} s ago.",
            )
        if self._known.client_key:
            yield forgery(
                "wrong client key",
                lambda: self._sign(client_key="not the client key"),
                "Check its header too.",
            )

    def _rotation(self) -> Iterator[Probe]:
        if not self._contract.allows_overlap:
            return
        advice = "Accept a request if any of its signatures matches, or a rotation will lose events."
        pair = [self._secret, self._stranger()]
        yield Probe("two signatures, yours first", True, lambda: [self._sign(secrets=pair)], advice)
        yield Probe("two signatures, yours last", True, lambda: [self._sign(secrets=pair[::-1])], advice)

    def _contents(self) -> Iterator[Probe]:
        def content(name: str, message: Message, advice: str) -> Probe:
            return Probe(name, True, lambda: [self._sign(message)], advice)

        raw = "Verify the raw bytes, and read them as UTF-8. Do not parse the JSON and write it again."
        yield content("accents", self._message(data=self._with_accents()), raw)
        yield content(
            "unknown field", self._message(data=self._with({"_new": {"a": [1]}})), "Ignore new fields."
        )
        digits = self._with({"_new": msgspec.Raw(b"[1.10,9007199254740993]")})
        yield content("exact digits", self._message(data=digits), f"Ignore new fields. {raw}")
        wire = self._contract.wire
        if any("type" in template.names for template in (wire.body, *wire.headers.values())):
            unknown = self._message(type="arauto_check.unknown_type")
            yield content("unknown type", unknown, "Answer 2xx to a type that you do not know.")

    def _message(self, type: str | None = None, data: bytes | None = None) -> Message:
        now = self._clock.now()
        id = self._contract.fresh_id(now)
        return self._example.message(
            type or self._type, data or self._data, id=id, at=now, attributes=self._attributes, test=True
        )

    def _sign(
        self,
        message: Message | None = None,
        *,
        secrets: list[Secret] | None = None,
        at: int | None = None,
        client_key: str | None = None,
    ) -> Request:
        known = self._known
        signer = self._contract.bind(
            url=known.url or "",
            secrets=secrets or [self._secret],
            client_key=client_key or known.client_key,
            query_order=known.query_order,
        )
        return signer.render(message or self._message(), at or self._clock.now())

    def _stranger(self) -> Secret:
        fresh = self._contract.new_secret(self._clock.now(), algorithm_of(self._secret))
        return Secret(fresh.value, self._secret.key_id)

    def _changed(self) -> Request:
        """The body that arrives is an ordinary one, so only its signature can be the reason to refuse it."""
        signed_data = self._with({"_signed": True})
        request = self._sign(self._message(data=signed_data))
        return Request(request.body.replace(signed_data, self._data), request.headers)

    def _unsigned(self) -> Request:
        request = self._sign()
        return Request(request.body, [line for line in request.headers if not self._is_signature(line)])

    def _cut(self) -> Request:
        request = self._sign()

        def cut(line: str) -> str:
            name, _, value = line.partition(": ")
            *_, last = re.finditer(r"[A-Za-z0-9+/]{26,}=*", value)
            return f"{name}: {value[: last.start() + 8]}{value[last.end() :]}"

        return Request(
            request.body, [cut(line) if self._is_signature(line) else line for line in request.headers]
        )

    def _is_signature(self, line: str) -> bool:
        schemes = self._contract.wire.schemes.values()
        return any(line.startswith(f"{one.spec.header}: ") for one in schemes if not one.by_client_key)

    def _with(self, fields: dict[str, Any]) -> bytes:
        data = decode_keeping_digits(self._data)
        return msgspec.json.encode(data | fields if isinstance(data, dict) else [data, fields])

    def _with_accents(self) -> bytes:
        """In a field of free text where there is one, so that no unknown field is tested with them."""
        changed, count = re.subn(
            rb'(":"[^"\\]* [^"\\]*)"', lambda m: m[1] + f' {_ACCENTS}"'.encode(), self._data, count=1
        )
        return changed if count else self._with({"_text": _ACCENTS})
