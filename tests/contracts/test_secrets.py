"""Making, rotating and importing secrets."""

import base64
import re

import pytest

from arauto.clock import DAY, HOUR
from arauto.contracts import Secret, VerificationError, algorithm_of
from arauto.errors import Conflict, Invalid
from tests.contracts.rendering import BUILT_IN, NOW, URL, message, render, sent
from tests.support import verifiers

FORMS = {
    "codewo": "whsec_[A-Za-z0-9]{48}",
    "safemarketing": "whsec_[A-Za-z0-9]{48}",
    "cortecloud": "sb_ws_[A-Za-z0-9]{48}",
    "standard": "whsec_[A-Za-z0-9+/]{44}",
    "svix": "whsec_[A-Za-z0-9+/]{32}",
    "stripe": "whsec_[A-Za-z0-9]{32}",
    "github": "[0-9a-f]{40}",
    "slack": "[0-9a-f]{32}",
    "shopify": "[0-9a-f]{64}",
}
# RFC 8032, section 7.1, test 1.
SEED = bytes.fromhex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
PUBLIC = bytes.fromhex("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a")


def key(prefix, raw):
    return prefix + base64.b64encode(raw).decode()


class Endpoint:
    """Keeps one signer from each rotation to the next, as the sender does."""

    def __init__(self, name):
        self.contract = BUILT_IN[name]
        self.secrets, self.made = [], []
        self.rotate(NOW - DAY)

    def rotate(self, now, algorithm=None, overlap=None, activate_at=None):
        new = self.contract.new_secret(now, algorithm)
        self.secrets = self.contract.rotate(self.secrets, new, now, overlap=overlap, activate_at=activate_at)
        self.made.append(new)
        self.signer = self.contract.bind(url=URL, secrets=self.secrets, client_key=None, query_order=None)

    def accepted(self, now):
        """Which of the secrets made so far, counted from 0, a receiver can verify with."""
        request = sent(self.signer.render(message(self.contract), now))._asdict() | {"url": URL, "now": now}
        return [
            n
            for n, secret in enumerate(self.made)
            if verifiers.verify(
                self.contract.name, **request, secret=self.contract.shown_secret(secret), key_id=secret.key_id
            )
        ]


@pytest.mark.parametrize("name", sorted(BUILT_IN))
def test_a_new_secret_has_the_contracts_form(name):
    one, other = (BUILT_IN[name].new_secret(NOW) for _ in range(2))
    assert re.fullmatch(FORMS[name], one.value)
    assert one.value != other.value
    assert one.value not in repr(one)
    assert one.key_id.startswith("sb_wk_") if name == "cortecloud" else one.key_id is None
    assert BUILT_IN[name].import_secret(f" {one.value}\r\n", one.key_id) == one


@pytest.mark.parametrize("name", ["codewo", "standard", "svix", "stripe"])
def test_every_unexpired_secret_signs_for_a_day(name):
    endpoint = Endpoint(name)
    endpoint.rotate(NOW)
    assert endpoint.accepted(NOW) == [0, 1]
    endpoint.rotate(NOW + HOUR)
    assert endpoint.accepted(NOW + DAY - 1) == [0, 1, 2]
    assert endpoint.accepted(NOW + DAY) == [1, 2]
    assert endpoint.accepted(NOW + DAY + HOUR) == [2]


def test_the_new_signature_comes_first():
    endpoint = Endpoint("codewo")
    endpoint.rotate(NOW)
    both, old, new = (
        render(endpoint.contract, secrets, id="1").headers["X-Codewo-Signature"].split(",")
        for secrets in (endpoint.secrets, endpoint.made[:1], endpoint.made[1:])
    )
    assert both == [*new, old[1]]


def test_a_rotation_with_no_overlap_ends_every_older_secret():
    endpoint = Endpoint("standard")
    endpoint.rotate(NOW)
    endpoint.rotate(NOW, overlap=0)
    assert endpoint.accepted(NOW) == [2]


def test_only_so_many_secrets_sign_together():
    endpoint = Endpoint("codewo")
    for _ in range(9):
        endpoint.rotate(NOW)
    with pytest.raises(Conflict):
        endpoint.rotate(NOW)
    assert endpoint.accepted(NOW) == list(range(10))


@pytest.mark.parametrize("name", ["safemarketing", "cortecloud", "slack", "shopify"])
def test_where_receivers_read_one_signature_the_old_secret_stops_at_once(name):
    endpoint = Endpoint(name)
    with pytest.raises(Invalid, match="no overlap"):
        endpoint.rotate(NOW, overlap=HOUR)
    endpoint.rotate(NOW)
    assert endpoint.accepted(NOW) == endpoint.accepted(NOW - 1000) == [1]


def test_the_old_pair_signs_until_the_new_one_is_activated():
    endpoint = Endpoint("cortecloud")
    endpoint.rotate(NOW, activate_at=NOW + HOUR)
    assert [endpoint.accepted(NOW + HOUR + shift) for shift in (-1, 0, -1)] == [[0], [1], [0]]
    endpoint.rotate(NOW + 1, activate_at=NOW + DAY)
    assert [endpoint.accepted(now) for now in (NOW + HOUR, NOW + DAY)] == [[0], [2]]


@pytest.mark.parametrize("options", [{"activate_at": NOW + HOUR}, {"overlap": -1}, {"algorithm": "ed25519"}])
def test_a_rotation_that_the_contract_does_not_offer_is_refused(options):
    with pytest.raises(Invalid) as refusal:
        Endpoint("codewo").rotate(NOW, **options)
    assert refusal.value.field in options


def test_a_secret_from_before_the_contract_had_key_ids_still_signs():
    assert 'api-key=""' in render(BUILT_IN["cortecloud"], [Secret("old")]).headers["Authorization"]


@pytest.mark.parametrize("name", ["standard", "svix"])
def test_an_endpoint_moves_from_hmac_to_ed25519(name):
    endpoint = Endpoint(name)
    endpoint.rotate(NOW, "ed25519")
    assert [algorithm_of(secret) for secret in endpoint.secrets] == ["ed25519", "hmac"]
    assert endpoint.accepted(NOW) == [0, 1]
    assert endpoint.accepted(NOW + DAY) == [1]


@pytest.mark.parametrize("raw", [SEED, SEED + PUBLIC])
def test_an_imported_ed25519_key_shows_its_public_half(raw):
    contract = BUILT_IN["standard"]
    secret = contract.import_secret(key("whsk_", raw), None)
    public = contract.shown_secret(secret)
    assert public == key("whpk_", PUBLIC)
    headers, body = render(contract, [secret])
    assert headers["webhook-signature"].startswith("v1a,")
    assert contract.verify(headers, body, public, now=NOW).id == headers["webhook-id"]
    with pytest.raises(VerificationError):
        contract.verify(headers, body + b" ", public, now=NOW)
    assert not verifiers.verify(
        "standard", headers=headers, body=body + b" ", secret=public, url=URL, now=NOW
    )


def test_a_public_key_cannot_sign():
    contract, public = BUILT_IN["standard"], key("whpk_", PUBLIC)
    with pytest.raises(VerificationError, match="No signature"):
        contract.verify(*render(contract, [Secret(public)]), public, now=NOW)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("standard", key("whsec_", b"k" * 32)),
        ("standard", key("whsec_", b"k" * 32).rstrip("=")),
        ("standard", key("", b"k" * 24)),
        ("codewo", "a sênha antiga"),
    ],
)
def test_an_imported_secret_signs_as_it_did(name, value):
    request = render(BUILT_IN[name], [BUILT_IN[name].import_secret(value, None)])
    assert verifiers.verify(name, **request._asdict(), secret=value, url=URL, now=NOW)


@pytest.mark.parametrize(
    ("name", "value", "key_id", "cause"),
    [
        ("codewo", "  ", None, "1 to 1024"),
        ("codewo", "a\nb", None, "one line"),
        ("codewo", "x" * 1025, None, "1 to 1024"),
        ("codewo", "secret", "id", "no key id"),
        ("codewo", key("whsk_", SEED), None, "ed25519"),
        ("standard", "whsec_not base64!", None, "base64"),
        ("standard", "whsec_", None, "prefix"),
        ("codewo", "whsec_", None, "prefix"),
        ("standard", key("whpk_", PUBLIC), None, "public key"),
        ("standard", key("whsk_", SEED[:31]), None, "private key"),
        ("standard", key("whsk_", SEED + SEED), None, "private key"),
        ("cortecloud", "sb_ws_x", None, "Give the key id"),
        ("cortecloud", "sb_ws_x", 'a", b="c', "A key id has"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_secret_that_cannot_sign_is_refused(name, value, key_id, cause):
    with pytest.raises(Invalid, match=cause):
        BUILT_IN[name].import_secret(value, key_id)
