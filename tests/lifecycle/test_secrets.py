import base64

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.accounts import shared
from tests.support.api import instant, iso

pytestmark = shared
OLD, NEW = ("whsec_" + base64.b64encode(letter * 24).decode() for letter in (b"o", b"n"))


@pytest.mark.parametrize("contract", ["codewo", "safemarketing", "standard"])
async def test_an_endpoint_is_brought_over_with_its_id_and_secret_as_pasted(account, contract):
    a = await account(contract, id=42, secret=f" {OLD}\n")
    assert (a.endpoint["id"], a.secret) == ("42", OLD)
    assert a.verifies(await a.send(), OLD)
    assert (await a.refused(409, id="42"))["field"] == "id"


@pytest.mark.parametrize("contract", ["codewo", "standard"])
async def test_an_imported_previous_secret_signs_until_its_end(account, clock_now, contract):
    a = await account(
        contract, secret=NEW, previous_secret=OLD, previous_secret_ends_at=iso(clock_now + 1000)
    )
    assert instant(a.endpoint["previous_secret_ends_at"]) == clock_now + 1000
    for old_signs in (True, False):
        request = await a.send()
        assert (a.verifies(request, NEW), a.verifies(request, OLD)) == (True, old_signs)
        await a.advance("1s")
    assert (await a.read())["previous_secret_ends_at"] is None


async def test_an_imported_previous_pair_signs_alone_until_its_end(account, clock_now):
    previous = {"previous_secret": "sb_ws_1", "previous_key_id": "sb_wk_1"}
    ends_at = iso(clock_now + 1000)
    a = await account(
        "cortecloud", secret="sb_ws_2", key_id="sb_wk_2", previous_secret_ends_at=ends_at, **previous
    )
    for n in (1, 2):
        assert a.verifies(await a.send(), f"sb_ws_{n}", key_id=f"sb_wk_{n}")
        await a.advance("1s")


async def test_a_previous_secret_that_has_ended_is_dropped(account):
    a = await account("safemarketing", secret=NEW, previous_secret=OLD, previous_secret_ends_at=iso(0))
    assert a.verifies(await a.send(), NEW)


async def test_an_imported_ed25519_key_signs_and_is_never_shown(account):
    key = Ed25519PrivateKey.generate()
    a = await account(secret="whsk_" + base64.b64encode(key.private_bytes_raw()).decode())
    assert a.secret == "whpk_" + base64.b64encode(key.public_key().public_bytes_raw()).decode()
    assert a.verifies(await a.send())


async def test_a_bad_import_names_its_field_and_creates_nothing(account, clock_now):
    ends = {"previous_secret_ends_at": iso(clock_now + 1000)}
    for contract, fields, field in [
        ("standard", {"secret": "not base64!"}, "secret"),
        ("standard", {"secret": OLD, "key_id": "k"}, "key_id"),
        ("standard", {"secret": OLD, "algorithm": "ed25519"}, "algorithm"),
        ("standard", {"previous_secret": OLD}, "previous_secret_ends_at"),
        ("standard", ends, "previous_secret"),
        ("standard", {"previous_secret": "not base64!", **ends}, "previous_secret"),
        ("safemarketing", {"previous_secret": OLD, **ends}, "previous_secret"),
        ("cortecloud", {"secret": "sb_ws_1"}, "key_id"),
        ("cortecloud", {"key_id": "sb_wk_1"}, "secret"),
        ("cortecloud", {"previous_secret": "sb_ws_1", **ends}, "previous_key_id"),
    ]:
        a = await account(contract)
        assert (await a.refused(**fields))["field"] == field
        assert len((await a.call("GET", "endpoints"))["data"]) == 1


async def test_an_overlap_is_a_duration_or_seconds(account, clock_now):
    a = await account()
    for overlap in ("1h", " 1h ", "60m", 3600, "3600"):
        rotated = await a.act("rotate-secret", overlap=overlap)
        assert instant(rotated["previous_secret_ends_at"]) == clock_now + 3_600_000
    for overlap in ("soon", -1, "400d", True, 1.5):
        assert (await a.act("rotate-secret", 422, overlap=overlap))["field"] == "overlap"
    assert (await a.act("rotate-secret", 422, activate_at=iso(clock_now)))["field"] == "activate_at"


async def test_a_rotation_with_no_overlap_ends_every_earlier_secret(account):
    a = await account()
    secrets = [a.secret, (await a.act("rotate-secret", secret=OLD))["secret"]]
    await a.act("rotate-secret", secret=NEW, overlap=0)
    request = await a.send()
    assert [a.verifies(request, secret) for secret in (*secrets, NEW)] == [False, False, True]


async def test_a_rotation_that_is_repeated_with_the_same_secret_keeps_the_old_one_signing(account):
    a = await account(secret=OLD)
    for _ in range(2):
        await a.act("rotate-secret", secret=NEW)
    request = await a.send()
    assert (a.verifies(request, OLD), len(request.headers["webhook-signature"].split())) == (True, 2)


async def test_a_waiting_rotation_gives_way_to_a_later_one(account, clock_now):
    a = await account("cortecloud")
    await a.act("rotate-secret", activate_at=iso(clock_now + 1000))
    last = await a.act("rotate-secret", activate_at=iso(clock_now + 2000))
    for secret in (a.secret, last["secret"]):
        await a.advance("1s")
        assert a.verifies(await a.send(), secret)
