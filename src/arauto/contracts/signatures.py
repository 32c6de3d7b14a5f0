"""One way of signing a request, compiled from a [signatures.NAME] table."""

import hmac
import re
from binascii import b2a_base64, hexlify
from collections.abc import Callable, Collection, Sequence
from functools import partial

from arauto.contracts import keys
from arauto.contracts.keys import Secret
from arauto.contracts.reader import Mistake
from arauto.contracts.spec import Signature
from arauto.contracts.template import Template, Values
from arauto.contracts.urls import URL_NAMES

BODY_NAMES = ("body", "body.sha256")
_base64 = partial(b2a_base64, newline=False)


class Scheme:
    def __init__(self, name: str, spec: Signature, names: Collection[str]) -> None:
        key = ("signatures", name)
        self.name = name
        self.spec = spec
        self.by_client_key = spec.key == "client_key"
        self.encode: Callable[[bytes], bytes] = hexlify if spec.encoding == "hex" else _base64
        self.signs = Template(spec.signs, [*names, *BODY_NAMES, *URL_NAMES], (*key, "signs"))
        self.value = Template(spec.value, [*names, "signature", "signatures"], (*key, "value"))
        self.each = self._entry("each", spec.each)
        self.each_ed25519 = self._entry("each_ed25519", spec.each_ed25519)
        self._slot = "signatures" if self.each else "signature"
        if [name for name in self.value.names if name.startswith("signature")] != [self._slot]:
            raise Mistake(
                (*key, "value"),
                'it needs {signature} once; or {signatures} once, with a key like each = "v1={signature}".',
            )
        if not self.value.readable:
            raise Mistake((*key, "value"), 'a receiver could not tell its parts apart. Put "," between them.')
        if self.each_ed25519 and not self.each:
            raise Mistake((*key, "each_ed25519"), "it needs {signatures} in `value`, and `each` beside it.")
        entries = f"{spec.each}{spec.each_ed25519 or ''}".replace("{signature}", "")
        if self.each and (spec.separator in entries or re.fullmatch("[A-Za-z0-9+/=]*", spec.separator)):
            raise Mistake((*key, "separator"), 'it can occur inside a signature. Try " ", "," or ";".')

    def _entry(self, key: str, text: str | None) -> Template | None:
        if text is None:
            return None
        entry = Template(text, ["signature"], ("signatures", self.name, key))
        if len(entry.names) != 1 or text != text.strip():
            raise Mistake(
                ("signatures", self.name, key), 'it needs {signature} once, as in "v1={signature}".'
            )
        return entry

    def keyed(self, secrets: Sequence[Secret]) -> Callable[[Values], bytes]:
        """A function from the placeholders' values to this signature's whole header line."""
        signers = [self._keyed(secret) for secret in secrets]
        signs, slot, separator = self.signs.format, self._slot.encode(), self.spec.separator.encode()
        header = f"{self.spec.header}: ".replace("%", "%%").encode() + self.value.format
        only = signers[0] if len(signers) == 1 else None

        def line(values: Values) -> bytes:
            content = signs % values
            values[slot] = only(content) if only else separator.join([sign(content) for sign in signers])
            return header % values

        return line

    def _keyed(self, secret: Secret) -> Callable[[bytes], bytes]:
        encode = self.encode
        if self.each_ed25519 and not self.by_client_key and keys.algorithm_of(secret) == "ed25519":
            private, entry = keys.private_key(secret.value), _positional(self.each_ed25519)
            return lambda content: entry % encode(private.sign(content))
        keyed = hmac.new(keys.hmac_key(self.spec.key, secret.value), digestmod=self.spec.hash)
        entry = _positional(self.each) if self.each else b"%b"

        def sign(content: bytes) -> bytes:
            mac = keyed.copy()
            mac.update(content)
            return entry % encode(mac.digest())

        return sign


def _positional(entry: Template) -> bytes:
    return "%b".join(part.replace("%", "%%") for part in entry.parts[::2]).encode()
