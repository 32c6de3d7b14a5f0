"""Secrets, and the keys that signatures take from them."""

import base64
from collections.abc import Sequence

import msgspec
lazy from cryptography.exceptions import InvalidSignature
lazy from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

# Standard Webhooks tells the kinds of key apart by these.
SHARED_PREFIX, PRIVATE_PREFIX, PUBLIC_PREFIX = "whsec_", "whsk_", "whpk_"


class Secret(msgspec.Struct, frozen=True):
    """It signs from `starts_at` up to, but not at, `ends_at`."""

    value: str
    key_id: str | None = None
    starts_at: int | None = None
    ends_at: int | None = None

    def in_force(self, now: int) -> bool:
        return (self.starts_at is None or self.starts_at <= now) and (
            self.ends_at is None or now < self.ends_at
        )

    def __repr__(self) -> str:
        return f"Secret(…, key_id={self.key_id!r}, starts_at={self.starts_at}, ends_at={self.ends_at})"


def signing_at(secrets: Sequence[Secret], now: int) -> list[Secret]:
    """Those in force, newest first, or else the newest."""
    return [secret for secret in secrets if secret.in_force(now)] or [secrets[0]]


def algorithm_of(secret: Secret) -> str:
    return "ed25519" if secret.value.startswith(PRIVATE_PREFIX) else "hmac"


def encode_key(prefix: str, key: bytes) -> str:
    return prefix + base64.b64encode(key).decode()


def decode_key(prefix: str, text: str) -> bytes:
    """Empty where the text is not base64. Prefix and padding are optional, as in receivers' libraries."""
    digits = text.removeprefix(prefix).rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        return b""


def hmac_key(derivation: str, secret: str) -> bytes:
    """A secret made for an older scheme may not be base64. Its own bytes are then the key of both schemes."""
    return (derivation == "secret_base64" and decode_key(SHARED_PREFIX, secret)) or secret.encode()


def private_key(secret: str) -> Ed25519PrivateKey:
    """From a 32-byte seed, or from the seed and its public key as libsodium writes them."""
    raw = decode_key(PRIVATE_PREFIX, secret)
    key = Ed25519PrivateKey.from_private_bytes(raw[:32])
    if raw[32:] not in (b"", key.public_key().public_bytes_raw()):
        raise ValueError("the two halves of the key do not belong together")
    return key


def ed25519_accepts(public_key: bytes, signature: bytes, content: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, content)
    except InvalidSignature, ValueError:
        return False
    return True
