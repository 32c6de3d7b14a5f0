"""Encryption at rest."""

import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

_NONCE = 12


class Cipher:
    def __init__(self, secret_key: str, salt: bytes) -> None:
        self.salt = salt
        # The key is any text, perhaps a phrase, so it is stretched.
        self._aes = AESGCM(Scrypt(salt, length=32, n=2**13, r=8, p=1).derive(secret_key.encode()))

    def seal(self, plain: bytes, place: str) -> bytes:
        """`place` names where the result is kept; moved elsewhere, it does not open."""
        nonce = os.urandom(_NONCE)
        return nonce + self._aes.encrypt(nonce, plain, place.encode())

    def open(self, sealed: bytes, place: str) -> bytes:
        """Raises `cryptography.exceptions.InvalidTag` under another key or place."""
        return self._aes.decrypt(sealed[:_NONCE], sealed[_NONCE:], place.encode())
