"""Making, importing and rotating an endpoint's secrets."""

import re
import string
from collections.abc import Mapping, Sequence
from secrets import choice, token_bytes

from msgspec.structs import replace

from arauto.contracts import keys
from arauto.contracts.keys import Secret
from arauto.contracts.reader import Mistake
from arauto.contracts.signatures import Scheme
from arauto.contracts.spec import SecretRules
from arauto.errors import Conflict, Invalid

# Each secret in force adds a signature to every request.
MOST_SECRETS = 10
_LONGEST_SECRET = 1024
_ALPHANUMERIC = string.ascii_letters + string.digits
_ALPHABETS = {"alphanumeric": _ALPHANUMERIC, "hex": "0123456789abcdef", "base64": _ALPHANUMERIC + "+/"}
_KEY_ID = re.compile(r"[A-Za-z0-9_.:+/=-]{1,128}")


class Keyring:
    def __init__(self, rules: SecretRules, schemes: Mapping[str, Scheme]) -> None:
        self._rules = rules
        self._schemes = {name: scheme for name, scheme in schemes.items() if not scheme.by_client_key}
        self._base64_only = all(scheme.spec.key == "secret_base64" for scheme in self._schemes.values())
        asymmetric = all(scheme.each_ed25519 for scheme in self._schemes.values())
        self.algorithms = ("hmac", "ed25519") if asymmetric else ("hmac",)
        self._check_rules()

    def _check_rules(self) -> None:
        rules = self._rules
        for key, prefix in (("prefix", rules.prefix), ("key_id_prefix", rules.key_id_prefix or "")):
            if not re.fullmatch(r"[A-Za-z0-9_-]{0,32}", prefix):
                raise Mistake(("secret", key), "use up to 32 letters, digits, _ and -.")
        if rules.prefix.startswith((keys.PRIVATE_PREFIX, keys.PUBLIC_PREFIX)):
            raise Mistake(("secret", "prefix"), "this prefix marks an ed25519 key. Choose another.")
        if self._base64_only and (rules.length % 4 or rules.prefix not in ("", keys.SHARED_PREFIX)):
            raise Mistake(
                ("secret", "length" if rules.length % 4 else "prefix"),
                'a base64 key needs the prefix "whsec_" or none, and a length that is a multiple of 4.',
            )
        for name, scheme in self._schemes.items():
            if rules.overlap is not None and scheme.each is None:
                raise Mistake(
                    ("secret", "overlap"),
                    f"signatures.{name} holds one signature. Write overlap = false, or use {{signatures}}.",
                )

    def new_secret(self, now: int, algorithm: str | None = None) -> Secret:
        if (algorithm or "hmac") not in self.algorithms:
            raise Invalid(
                "This contract signs only with: {algorithms}.",
                field="algorithm",
                algorithms=", ".join(self.algorithms),
            )
        rules = self._rules
        key_id = None if rules.key_id_prefix is None else rules.key_id_prefix + _draw(_ALPHANUMERIC, 24)
        if algorithm == "ed25519":
            return Secret(keys.encode_key(keys.PRIVATE_PREFIX, token_bytes(32)), key_id)
        return Secret(rules.prefix + _draw(_ALPHABETS[rules.alphabet], rules.length), key_id)

    def import_secret(self, value: str, key_id: str | None) -> Secret:
        secret = Secret(value.strip(), self._checked_key_id((key_id or "").strip()))
        if not 0 < len(secret.value) <= _LONGEST_SECRET or not secret.value.isprintable():
            raise Invalid(
                "A secret has 1 to {limit} characters on one line.", field="secret", limit=_LONGEST_SECRET
            )
        if secret.value in (keys.SHARED_PREFIX, self._rules.prefix):
            raise Invalid("This is only a secret's prefix. Give all of it.", field="secret")
        if secret.value.startswith(keys.PUBLIC_PREFIX):
            raise Invalid("This is a public key. Signing needs the private one, whsk_.", field="secret")
        if keys.algorithm_of(secret) == "ed25519":
            if "ed25519" not in self.algorithms:
                raise Invalid("This contract does not sign with ed25519 keys.", field="secret")
            try:
                keys.private_key(secret.value)
            except ValueError:
                raise Invalid(
                    "After whsk_ must come an ed25519 private key in base64.", field="secret"
                ) from None
        elif self._base64_only and not keys.decode_key(keys.SHARED_PREFIX, secret.value):
            raise Invalid("This contract's secret is whsec_ followed by the key in base64.", field="secret")
        return secret

    def check_signing(self, secrets: Sequence[Secret], now: int) -> None:
        """Refuses another contract's secrets if this one cannot sign with the newest that is in force."""
        secret = keys.signing_at(secrets, now)[0]
        self.import_secret(secret.value, None if self._rules.key_id_prefix is None else secret.key_id)

    def _checked_key_id(self, key_id: str) -> str | None:
        if self._rules.key_id_prefix is None:
            if key_id:
                raise Invalid("This contract's secrets have no key id.", field="key_id")
            return None
        if not key_id:
            raise Invalid("Give the key id that the receiver knows this secret by.", field="key_id")
        if not _KEY_ID.fullmatch(key_id):
            raise Invalid("A key id has up to 128 letters, digits and _ . : + / = -", field="key_id")
        return key_id

    def shown_secret(self, secret: Secret, signature: str | None = None) -> str:
        """What the receiver gets. With `signature`, in the form that a library for that one scheme takes."""
        if keys.algorithm_of(secret) == "ed25519":
            return keys.encode_key(
                keys.PUBLIC_PREFIX, keys.private_key(secret.value).public_key().public_bytes_raw()
            )
        if signature is not None and self._schemes[signature].spec.key == "secret_base64":
            return keys.encode_key(keys.SHARED_PREFIX, keys.hmac_key("secret_base64", secret.value))
        return secret.value

    def rotate(
        self,
        secrets: Sequence[Secret],
        new: Secret,
        now: int,
        *,
        overlap: int | None,
        activate_at: int | None,
    ) -> list[Secret]:
        """Newest first. A secret still waiting to start gives way to `new`."""
        rules = self._rules
        if overlap and rules.overlap is None:
            raise Invalid(
                "This contract's receivers read one signature, so it has no overlap.", field="overlap"
            )
        if overlap is not None and overlap < 0:
            raise Invalid("The overlap cannot be negative.", field="overlap")
        if activate_at is not None and not rules.activate_later:
            raise Invalid("Under this contract a new secret starts at once.", field="activate_at")
        start = max(now, activate_at or now)
        end = start + ((rules.overlap or 0) if overlap is None else overlap)
        signing = [secret for secret in secrets if secret.in_force(now)] if end > now else []
        # The newest has an end only if a rotation was waiting, and that one is now called off.
        kept = [
            replace(secret, ends_at=end if n == 0 else min(end, secret.ends_at or end))
            for n, secret in enumerate(signing)
            if (secret.value, secret.key_id) != (new.value, new.key_id) or start > now
        ]
        if len(kept) >= MOST_SECRETS:
            raise Conflict(
                "{limit} secrets are already signing. Wait for one to end, or rotate with no overlap.",
                field="overlap",
                limit=MOST_SECRETS,
            )
        # No start when it is at once, so that a node whose clock is behind uses it too.
        return [replace(new, starts_at=start if start > now else None, ends_at=None), *kept]


def _draw(alphabet: str, length: int) -> str:
    return "".join(choice(alphabet) for _ in range(length))
