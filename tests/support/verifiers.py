"""Receivers' checks for every built-in contract. They share no code with Arauto, and use the
contract's own package where there is one."""

import base64
import hashlib
import hmac
import json
import re
import subprocess
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote, urlsplit

TOLERANCE_SECONDS = 300


@dataclass
class Received:
    headers: dict
    body: bytes
    secret: str
    url: str
    key_id: str | None
    client_key: str | None
    now: int | None

    def header(self, name):
        return self.headers.get(name, "")

    def seconds(self):
        return time.time() if self.now is None else self.now / 1000

    def is_recent(self, stamp):
        return stamp.isdecimal() and abs(int(self.seconds()) - int(stamp)) <= TOLERANCE_SECONDS


def verify(
    contract_name,
    *,
    headers: dict,
    body: bytes,
    secret: str,
    url: str,
    key_id=None,
    client_key=None,
    now=None,
) -> bool:
    """`now`, in milliseconds, replaces the wall clock for a request that was signed on an injected one."""
    lowered = {name.lower(): value for name, value in headers.items()}
    return _VERIFIERS[contract_name](Received(lowered, body, secret, url, key_id, client_key, now))


def python_reading(url):
    """The path, sorted query and host that a Cortecloud receiver written in Python signs."""
    parts = urlsplit(url)
    pairs = sorted(parse_qsl(parts.query, keep_blank_values=True))
    query = "&".join("=".join(quote(text, safe="!'()*") for text in pair) for pair in pairs)
    return [parts.path or "/", query, parts.netloc]


def node_readings(urls):
    """The same for one written in JavaScript, for each URL."""
    return _node("readUrls", urls=urls)


def cortecloud_signature(reading, body, secret):
    path, query, host = reading
    canonical = f"POST\n{path}\n{query}\nhost:{host}\n\nhost\n{hashlib.sha256(body).hexdigest()}"
    return _mac(secret, canonical.encode()).hex()


def _node(task, **arguments):
    script = Path(__file__).with_suffix(".mjs")
    request = json.dumps({"task": task, **arguments}).encode()
    return json.loads(subprocess.check_output(["node", script], input=request, timeout=120))


def _mac(secret, content):
    return hmac.digest(secret.encode(), content, "sha256")


def _timestamped(header, got, *, most_signatures):
    found = re.fullmatch(r"t=([0-9]+)((?:,v1=[0-9a-f]{64})+)", got.header(header))
    if not found or not got.is_recent(found[1]):
        return False
    offered = found[2].split(",v1=")[1:]
    expected = _mac(got.secret, f"{found[1]}.".encode() + got.body).hex()
    return len(offered) <= most_signatures and expected in offered


def _cortecloud(got):
    """A query that the two readings sort differently passes under either."""
    form = r'SB1-HMAC-SHA256 api-key="([^"]+)", signed-headers="host", signature="([0-9a-f]{64})"'
    found = re.fullmatch(form, got.header("authorization"))
    if not found or got.key_id not in (None, found[1]):
        return False

    def signed_by(reading):
        return cortecloud_signature(reading, got.body, got.secret) == found[2]

    if not signed_by(python_reading(got.url)) and not (
        "&" in got.url and signed_by(node_readings([got.url])[0])
    ):
        return False
    if got.client_key is None:
        return True
    token = _mac(got.client_key, json.loads(got.body)["id"].encode()).hex()
    return got.header("x-webhook-client-token") == f"sha256={token}"


def _standard(got, family="webhook", library=None):
    import standardwebhooks

    headers = {
        f"{family}-{part}": got.header(f"{family}-{part}") for part in ("id", "timestamp", "signature")
    }
    id, stamp, signatures = headers.values()
    if not got.is_recent(stamp):
        return False
    if got.secret.startswith("whpk_"):
        content = f"{id}.{stamp}.".encode() + got.body
        return any(_ed25519(got.secret, entry, content) for entry in signatures.split(" "))
    webhook = (library or standardwebhooks.Webhook)(got.secret)
    if got.now is not None:
        # These libraries read the wall clock when they verify, but not when they sign.
        return webhook.sign(id, datetime.fromtimestamp(int(stamp), UTC), got.body) in signatures.split(" ")
    try:
        webhook.verify(got.body, headers)
    except standardwebhooks.WebhookVerificationError:
        return False
    return True


def _ed25519(public_key, entry, content):
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    version, _, signature = entry.partition(",")
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key.removeprefix("whpk_")))
    try:
        key.verify(base64.b64decode(signature), content)
    except InvalidSignature, ValueError:
        return False
    return version == "v1a"


def _svix(got):
    from svix.webhooks import Webhook

    return _standard(got, "svix", Webhook) and _standard(got)


def _stripe(got):
    import stripe

    header = got.header("stripe-signature")
    try:
        stripe.WebhookSignature.verify_header(got.body, header, got.secret)
    except stripe.SignatureVerificationError, UnicodeDecodeError:
        return False
    return got.is_recent(header.partition(",")[0].removeprefix("t="))


def _github(got):
    signature = got.header("x-hub-signature-256")
    body = got.body.decode(errors="replace")
    return bool(signature) and _node("octokit", secret=got.secret, body=body, signature=signature)


def _slack(got):
    from slack_sdk.signature import SignatureVerifier

    verifier = SignatureVerifier(got.secret, SimpleNamespace(now=got.seconds))
    return verifier.is_valid_request(got.body, got.headers)


def _shopify(got):
    return got.header("x-shopify-hmac-sha256") == base64.b64encode(_mac(got.secret, got.body)).decode()


_VERIFIERS = {
    "codewo": partial(_timestamped, "x-codewo-signature", most_signatures=100),
    "safemarketing": partial(_timestamped, "x-safemarketing-signature", most_signatures=1),
    "cortecloud": _cortecloud,
    "standard": _standard,
    "svix": _svix,
    "stripe": _stripe,
    "github": _github,
    "slack": _slack,
    "shopify": _shopify,
}
