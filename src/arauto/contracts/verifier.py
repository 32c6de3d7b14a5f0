"""Checks a received request against the same templates that rendered it."""

import hmac
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import msgspec

from arauto.clock import SECOND, to_instant
from arauto.contracts import keys
from arauto.contracts.payloads import parse
from arauto.contracts.signatures import Scheme
from arauto.contracts.template import Template, Values, value_at
from arauto.contracts.urls import url_values
from arauto.contracts.wire import Wire
from arauto.errors import ArautoError, Invalid

Reason = Literal[
    "setup",
    "missing_header",
    "malformed_header",
    "unknown_key",
    "mismatch",
    "too_old",
    "too_new",
    "malformed_body",
]
Secrets = str | Iterable[str] | Mapping[str, str]
# The headers from which each placeholder can be read.
_Carriers = dict[str, list[tuple[str, Template]]]

_LONGEST_HEADER = 8192
# Each ed25519 check reads the whole body again, so a header may not ask for many.
_MOST_SIGNATURES = 32


class VerificationError(ArautoError):
    """`reason` is for code and the message for people. "setup" is the receiver's fault, not the request's."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Verified(msgspec.Struct, frozen=True):
    """`id` and `type` come from the body where the contract puts them there, and from a header otherwise."""

    id: str | None
    type: str | None
    data: Any
    body: Any
    sent_at: int | None


class _Received:
    def __init__(self, wire: Wire, carriers: _Carriers, headers: Mapping[str, str], body: bytes) -> None:
        self._wire = wire
        self._carriers = carriers
        self._headers = {name.lower(): value for name, value in headers.items()}
        self.body = body

    @cached_property
    def document(self) -> Any:
        try:
            return parse(self.body)
        except msgspec.DecodeError, ValueError, RecursionError, Invalid:
            raise VerificationError("malformed_body", "The body is not JSON in UTF-8.") from None

    def header(self, name: str, template: Template) -> dict[str, str]:
        text = self._headers.get(name.lower(), "").strip()
        if not text:
            raise VerificationError("missing_header", f"The request has no {name} header.")
        found = template.match(text) if len(text) <= _LONGEST_HEADER and text.isascii() else None
        if found is None:
            raise VerificationError(
                "malformed_header", f"The {name} header is not of the form {template.text}"
            )
        return found

    def value(self, name: str) -> str | None:
        """The body is preferred, as a signature covers it."""
        if name in self._wire.body.paths:
            found = value_at(self.document, self._wire.body.paths[name])
            return str(found) if isinstance(found, str | int) else None
        carriers = self._carriers.get(name, [])
        present = [carrier for carrier in carriers if carrier[0].lower() in self._headers]
        if len(present) == 1:
            return self.header(*present[0])[name]
        values = {self.header(*carrier)[name] for carrier in present or carriers[:1]}
        if len(values) > 1:
            names = " and ".join(header for header, _ in present)
            raise VerificationError("malformed_header", f"The headers {names} disagree.")
        return values.pop() if values else None

    def unsigned(self, name: str) -> str | None:
        try:
            return self.value(name)
        except VerificationError:
            return None


class Verifier:
    def __init__(self, wire: Wire, tolerance: int) -> None:
        self._wire = wire
        self._tolerance = tolerance
        self._carriers: _Carriers = {}
        for header, template in wire.headers.items():
            for name in set(template.names) if template.readable else ():
                self._carriers.setdefault(name, []).append((header, template))

    def verify(
        self,
        headers: Mapping[str, str],
        body: bytes,
        secrets: Secrets,
        *,
        now: int,
        url: str | None = None,
        client_key: str | None = None,
        query_order: str | None = None,
        signature: str | None = None,
    ) -> Verified:
        """Every one of the contract's signatures must hold, unless `signature` names the one to check.

        Accepting any would let someone replay a request by removing the one that carries the time.
        `secrets` may map key ids to secrets. A client key's signature is checked when `client_key` is given.
        """
        schemes = self._wire.schemes
        if signature is not None and (signature not in schemes or schemes[signature].by_client_key):
            raise VerificationError(
                "setup", f'This contract has no signature "{signature}" made with a secret.'
            )
        if isinstance(secrets, str):
            secrets = [secrets]
        elif not isinstance(secrets, Mapping):
            secrets = list(secrets)
        received = _Received(self._wire, self._carriers, headers, body)
        fixed = {b"body": body} | self._url_values(url, query_order)
        if "body.sha256" in self._wire.signed:
            fixed[b"body.sha256"] = sha256(body).hexdigest().encode()
        sent_at = None
        for scheme in schemes.values():
            if not scheme.by_client_key and signature in (None, scheme.name):
                sent_at = self._check(scheme, received, fixed, secrets, now) or sent_at
            elif scheme.by_client_key and client_key:
                self._check(scheme, received, fixed, [client_key], now)
        data = value_at(received.document, self._wire.body.paths["data"])
        return Verified(received.unsigned("id"), received.unsigned("type"), data, received.document, sent_at)

    def _url_values(self, url: str | None, query_order: str | None) -> Values:
        if not self._wire.signs_url:
            return {}
        if not url:
            raise VerificationError(
                "setup", "This contract signs the URL. Give the URL as it was registered."
            )
        try:
            return url_values(url.strip(), query_order, self._wire.signed)
        except (Invalid, ValueError) as error:
            raise VerificationError("setup", str(error)) from None

    def _check(
        self, scheme: Scheme, received: _Received, fixed: Values, secrets: Iterable[str], now: int
    ) -> int | None:
        header = scheme.spec.header
        found = received.header(header, scheme.value)
        needed = [name for name in scheme.signs.names if name.encode() not in fixed]
        signed = {name: found.get(name) or received.value(name) or "" for name in needed}
        content = scheme.signs.format % (
            fixed | {name.encode(): text.encode() for name, text in signed.items()}
        )
        if isinstance(secrets, Mapping):
            key_id = found.get("key_id") or received.value("key_id")
            if key_id is not None and key_id not in secrets:
                raise VerificationError("unknown_key", f"No secret was given for the key id {key_id!r}.")
            secrets = secrets.values() if key_id is None else [secrets[key_id]]
        # An unset variable often arrives as empty text, and anyone can sign with an empty key.
        usable = [
            text for secret in secrets if secret and (text := secret.strip()) not in ("", keys.SHARED_PREFIX)
        ]
        if not usable:
            raise VerificationError("setup", "No secret was given.")
        if not any(_accepts(scheme, found, content, secret) for secret in usable):
            raise VerificationError("mismatch", f"No signature in {header} matches this request and secret.")
        return self._check_time(signed, now)

    def _check_time(self, signed: dict[str, str], now: int) -> int | None:
        if "sent_at.unix" in signed:
            sent_at = int(signed["sent_at.unix"]) * SECOND
        elif "sent_at.unix_ms" in signed:
            sent_at = int(signed["sent_at.unix_ms"])
        elif "sent_at" in signed:
            sent_at = to_instant(datetime.fromisoformat(signed["sent_at"]))
        else:
            return None
        age = now // SECOND - sent_at // SECOND
        if age * SECOND > self._tolerance:
            raise VerificationError(
                "too_old", f"The request was signed {age} s ago: a replay, or a wrong clock."
            )
        if -age * SECOND > self._tolerance:
            raise VerificationError(
                "too_new", f"The request was signed {-age} s in the future: a wrong clock."
            )
        return sent_at


def _accepts(scheme: Scheme, found: dict[str, str], content: bytes, secret: str) -> bool:
    # A public key must never serve as an HMAC key, or whoever knows it could sign.
    if secret.startswith(keys.PUBLIC_PREFIX) and not scheme.by_client_key:
        public_key = keys.decode_key(keys.PUBLIC_PREFIX, secret)
        offered = _offered(scheme, scheme.each_ed25519, found)
        return any(keys.ed25519_accepts(public_key, _decode(scheme, text), content) for text in offered)
    expected = scheme.encode(hmac.digest(keys.hmac_key(scheme.spec.key, secret), content, scheme.spec.hash))
    offered = _offered(scheme, scheme.each, found) if scheme.each else [found["signature"]]
    return any(hmac.compare_digest(expected, text.encode()) for text in offered)


def _offered(scheme: Scheme, entry: Template | None, found: dict[str, str]) -> list[str]:
    """Entries of another form, such as a later version's, are passed over."""
    if entry is None:
        return []
    texts = found["signatures"].split(scheme.spec.separator)[:_MOST_SIGNATURES]
    return [match["signature"] for text in texts if (match := entry.match(text.strip()))]


def _decode(scheme: Scheme, text: str) -> bytes:
    try:
        return bytes.fromhex(text) if scheme.spec.encoding == "hex" else keys.decode_key("", text)
    except ValueError:
        return b""
