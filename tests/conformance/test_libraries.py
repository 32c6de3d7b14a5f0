"""Other people's libraries verify live deliveries. They read the wall clock, so it is never moved here."""

import base64

import pytest
import stripe

from tests.support.accounts import shared

pytestmark = shared


@pytest.mark.parametrize("contract", ["standard", "stripe", "github", "slack", "shopify"])
async def test_the_styles_own_verifier_accepts_a_delivery_and_a_test_and_follows_a_rotation(
    account, contract
):
    a = await account(contract)
    request = await a.send(data={"text": "ação 😱 a/b"})
    assert a.verifies(request, now=None)
    assert not a.verifies(request, body=request.body.replace(b"a/b", b"a/c"), now=None)
    new = (await a.act("rotate-secret"))["secret"]
    await a.act("test")
    assert a.verifies(a.got[1], new, now=None)
    assert a.verifies(a.got[1], now=None) is (contract in ("standard", "stripe"))


async def test_stripes_library_builds_its_event_from_a_delivery(account):
    a = await account("stripe")
    id = await a.publish(type="invoice.paid", data={"object": {"amount": 1200}})
    event = stripe.Webhook.construct_event(a.got[0].body, a.got[0].headers["stripe-signature"], a.secret)
    assert (event.id, event.type, event.data.object["amount"]) == (id, "invoice.paid", 1200)


async def test_a_contract_with_two_schemes_satisfies_both_also_during_a_rotation(account):
    a = await account("two-schemes")
    new = (await a.act("rotate-secret"))["secret"]
    request = await a.send(type="order.created", data={"id": 1})
    for scheme in ("codewo", "standard"):
        assert [a.verifies(request, secret, scheme=scheme, now=None) for secret in (a.secret, new)] == [
            True
        ] * 2
        assert not a.verifies(request, body=request.body + b" ", scheme=scheme, now=None)


async def test_an_old_secret_that_is_not_base64_signs_in_both_schemes(account):
    a = await account("two-schemes", secret="an old secret!")
    request = await a.send(type="order.created", data={"id": 1})
    assert a.verifies(request, scheme="codewo")
    assert a.verifies(request, "whsec_" + base64.b64encode(b"an old secret!").decode(), scheme="standard")


async def test_ed25519_is_chosen_per_endpoint_and_only_the_public_key_is_shown(account):
    a = await account(algorithm="ed25519")
    b = await a.another()
    request = await a.send()
    assert (a.secret[:5], (await a.read("secret"))["secret"]) == ("whpk_", a.secret)
    assert [each.got[0].headers["webhook-signature"].split(",")[0] for each in (a, b)] == ["v1a", "v1"]
    assert a.verifies(request)
    assert not a.verifies(request, body=request.body + b" ")


async def test_a_rotation_may_move_an_endpoint_to_ed25519_and_later_ones_keep_it(account):
    a = await account()
    keys = [(await a.act("rotate-secret", **body))["secret"] for body in ({"algorithm": "ed25519"}, {})]
    request = await a.send()
    assert [key[:5] for key in keys] == ["whpk_"] * 2
    assert [a.verifies(request, secret, now=None) for secret in (a.secret, *keys)] == [True] * 3


async def test_a_contract_without_ed25519_refuses_it(account):
    assert (await (await account("codewo")).refused(algorithm="ed25519"))["field"] == "algorithm"
