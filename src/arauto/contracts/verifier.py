"""Checks a received request against the same templates that rendered it."""

import hmac
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any, TypedDict, Unpack

import msgspec

from arauto.clock import SECOND, to_instant
from arauto.contracts import keys
from arauto.contracts.received import Header, Places, Received, VerificationError
from arauto.contracts.signatures import BODY_NAMES, Scheme
from arauto.contracts.template import Values, value_at
from arauto.contracts.urls import URL_NAMES, url_values
from arauto.contracts.wire import Wire
from arauto.errors import Invalid

Secrets = str | Iterable[str] | Mapping[str, str]
# From the content that is signed and the signatures on offer, to whether one of them is this key's.
type _Key = Callable[[bytes, list[str]], bool]

# Each ed25519 check reads the whole body again, so a header may not ask for many.
_MOST_SIGNATURES = 32


class Verified(msgspec.Struct, frozen=True):
    """`id` and `type` come from the body where the contract puts them there, and from a header otherwise."""

    id: str | None
    type: str | None
    data: Any
    body: Any
    sent_at: int | None


class _Options(TypedDict, total=False):
    url: str | None
    client_key: str | None
    query_order: str | None
    signature: str | None


class Verifier:
    def __init__(self, wire: Wire, tolerance: int) -> None:
        self._wire = wire
        self._tolerance = tolerance
        self._places = Places(wire)

    def verify(
        self,
        headers: Mapping[str, str],
        body: bytes,
        secrets: Secrets,
        *,
        now: int,
        **options: Unpack[_Options],
    ) -> Verified:
        lowered = {name.lower(): value for name, value in headers.items()}
        return self.keyed(secrets, **options)(lowered, body, now)

    def keyed(
        self,
        secrets: Secrets,
        *,
        url: str | None = None,
        client_key: str | None = None,
        query_order: str | None = None,
        signature: str | None = None,
    ) -> Callable[[Mapping[str, str], bytes, int], Verified]:
        """A function that verifies a request from its headers, named in lower case, its body and the time.

        Every one of the contract's signatures must hold, unless `signature` names the one to check.
        Accepting any would let someone replay a request by removing the one that carries the time.
        `secrets` may map key ids to secrets. A client key's signature is checked when `client_key` is given.
        """
        checks = self._checks(secrets, client_key, signature)
        of_url = self._url_values(url, query_order)
        signs_digest = "body.sha256" in self._wire.signed

        def verify(headers: Mapping[str, str], body: bytes, now: int) -> Verified:
            received = Received(self._places, headers, body)
            values = {b"body": body, **of_url}
            if signs_digest:
                values[b"body.sha256"] = sha256(body).hexdigest().encode()
            sent_at = None
            for check in checks:
                signed_at = self._check_time(check.signed(received, values), now)
                if signed_at and not check.scheme.by_client_key:
                    sent_at = signed_at
            document = received.document
            data = value_at(document, self._places.paths["data"])
            return Verified(received.unsigned("id"), received.unsigned("type"), data, document, sent_at)

        return verify

    def _checks(self, secrets: Secrets, client_key: str | None, signature: str | None) -> list[_Check]:
        schemes = self._wire.schemes
        if signature is not None and (signature not in schemes or schemes[signature].by_client_key):
            raise VerificationError(
                "setup", f'This contract has no signature "{signature}" made with a secret.'
            )
        if isinstance(secrets, str):
            secrets = [secrets]
        elif not isinstance(secrets, Mapping):
            secrets = list(secrets)
        checks = []
        for scheme in schemes.values():
            if not scheme.by_client_key and signature in (None, scheme.name):
                checks.append(_Check(scheme, secrets))
            elif scheme.by_client_key and client_key:
                checks.append(_Check(scheme, [client_key]))
        return checks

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


class _Check:
    """One of the contract's signatures, with the secrets that may have made it."""

    def __init__(self, scheme: Scheme, secrets: Iterable[str]) -> None:
        self.scheme = scheme
        self._header = Header(scheme.spec.header, scheme.value)
        self._needed = [name for name in scheme.signs.names if name not in BODY_NAMES + URL_NAMES]
        # A mapping may change between requests, so its keys are made as each arrives.
        self._by_key_id = secrets if isinstance(secrets, Mapping) else None
        self._keys = _keys(scheme, secrets) if self._by_key_id is None else []

    def signed(self, received: Received, values: Values) -> dict[str, str]:
        """The values that the signature vouches for. `values` has those of the body and the URL."""
        scheme, found, signed = self.scheme, self._header.read(received.headers), {}
        for name in self._needed:
            signed[name] = found.get(name) or received.value(name) or ""
            values[name.encode()] = signed[name].encode()
        content = scheme.signs.format % values
        usable = self._keys
        if self._by_key_id is not None:
            usable = _keys(scheme, _named(self._by_key_id, found.get("key_id") or received.value("key_id")))
        if not usable:
            raise VerificationError("setup", "No secret was given.")
        if scheme.each:
            entries = found["signatures"].split(scheme.spec.separator)[:_MOST_SIGNATURES]
            offered = [text.strip() for text in entries]
        else:
            offered = [found["signature"]]
        for accepts in usable:
            if accepts(content, offered):
                return signed
        raise VerificationError(
            "mismatch", f"No signature in {self._header.name} matches this request and secret."
        )


def _named(secrets: Mapping[str, str], key_id: str | None) -> Iterable[str]:
    if key_id is None:
        return secrets.values()
    if key_id not in secrets:
        raise VerificationError("unknown_key", f"No secret was given for the key id {key_id!r}.")
    return [secrets[key_id]]


def _keys(scheme: Scheme, secrets: Iterable[str]) -> list[_Key]:
    # An unset variable often arrives as empty text, and anyone can sign with an empty key.
    usable = [
        text for secret in secrets if secret and (text := secret.strip()) not in ("", keys.SHARED_PREFIX)
    ]
    # A public key must never serve as an HMAC key, or whoever knows it could sign.
    return [
        _public_key(scheme, secret)
        if secret.startswith(keys.PUBLIC_PREFIX) and not scheme.by_client_key
        else _shared_key(scheme, secret)
        for secret in usable
    ]


def _shared_key(scheme: Scheme, secret: str) -> _Key:
    key = keys.hmac_key(scheme.spec.key, secret)
    entry = scheme.each.format if scheme.each else b"%(signature)s"

    def accepts(content: bytes, offered: list[str]) -> bool:
        expected = entry % {b"signature": scheme.encode(hmac.digest(key, content, scheme.spec.hash))}
        return True in [hmac.compare_digest(expected, text.encode()) for text in offered]

    return accepts


def _public_key(scheme: Scheme, secret: str) -> _Key:
    key, entry = keys.decode_key(keys.PUBLIC_PREFIX, secret), scheme.each_ed25519

    def accepts(content: bytes, offered: list[str]) -> bool:
        # Entries of another form, such as a later version's, are passed over.
        signatures = [found["signature"] for text in offered if entry and (found := entry.match(text))]
        return any(keys.ed25519_accepts(key, _decode(scheme, text), content) for text in signatures)

    return accepts


def _decode(scheme: Scheme, text: str) -> bytes:
    try:
        return bytes.fromhex(text) if scheme.spec.encoding == "hex" else keys.decode_key("", text)
    except ValueError:
        return b""
