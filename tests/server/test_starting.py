import asyncio
import os
import re
import signal
import stat
import subprocess
from contextlib import suppress

import httpx
import pytest

from arauto.cli.flags import HELP
from arauto.errors import SetupError, Unauthorized
from arauto.service import portal_links
from arauto.settings import Settings, read_settings
from arauto.store.opening import open_database
from tests.support.api import SECRET_KEY
from tests.support.marks import both_databases
from tests.support.process import ARAUTO, environment
from tests.support.waiting import until


def test_every_setting_has_a_flag():
    assert HELP.keys() == Settings.model_fields.keys()


def test_a_log_level_may_be_in_capitals_and_a_delay_may_be_none():
    settings = read_settings(log_level="INFO", log_format="JSON", drain_delay="0s")
    assert (settings.log_level, settings.log_format, settings.drain_delay) == ("info", "json", 0)


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("ARAUTO_ALLOW_NETWORKS", "10.0.0.0/8, nonsense")
    with pytest.raises(SetupError, match=r"(?s)ARAUTO_SECRET_KEY.*32.*ARAUTO_ALLOW_NETWORKS.*nonsense"):
        read_settings(secret_key="short")


async def test_a_blank_api_key_is_no_key(start_server):
    assert read_settings(api_key=" the key\n").api_key.get_secret_value() == "the key"
    arauto = await start_server(api_key="\n")
    assert arauto.node.first_key
    with pytest.raises(Unauthorized):
        await portal_links.sign_in(arauto.node, "")


def test_the_public_url_is_read_as_people_type_it():
    for typed in ("https://127.0.0.1:8443/hooks", " HTTPS://127.0.0.1:8443/hooks/\n", "127.0.0.1:8443/hooks"):
        assert read_settings(public_url=typed).base_url == "https://127.0.0.1:8443/hooks"
    for typed in ("ftp://127.0.0.1", "https://", "/hooks", "https://127.0.0.1/?a=1"):
        with pytest.raises(SetupError, match="ARAUTO_PUBLIC_URL: it must be like https://"):
            read_settings(public_url=typed)


async def test_a_first_start_needs_no_setting(start_process, tmp_path):
    arauto = await start_process(database=None, api_key=None, secret_key=None)
    (key,) = await until(lambda: re.findall(r"ark_\w+", arauto.log))
    await arauto.call("PUT", "acme", key=key, expect=201)
    for name in ("arauto.key", "arauto.db"):
        assert stat.S_IMODE((tmp_path / "arauto-data" / name).stat().st_mode) == 0o600
    arauto.signal(signal.SIGTERM)
    assert await arauto.wait() == 0
    await arauto.start()
    await arauto.call("GET", "acme", key=key)
    assert arauto.log.count("ark_") == 1


def test_a_first_start_that_is_refused_makes_no_key_that_nobody_sees(tmp_path):
    env = environment(listen="127.0.0.1:0", brand_logo="missing.png")
    refused = subprocess.run(
        [*ARAUTO, "serve"], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60
    )
    assert "ARAUTO_BRAND_LOGO: cannot read" in refused.stderr
    assert list(tmp_path.iterdir()) == []


@both_databases
async def test_a_wrong_key_or_a_newer_schema_is_refused(database):
    opened = await asyncio.gather(*(open_database(database, SECRET_KEY) for _ in range(3)))
    try:
        with pytest.raises(SetupError, match="not the secret key that this database was encrypted with"):
            await open_database(database, "another " + SECRET_KEY)
        with pytest.raises(SetupError, match="ARAUTO_SECRET_KEY"):
            await open_database(database, None)
        await opened[0].write(lambda tx: tx.run("INSERT INTO schema_versions VALUES (999)"))
        with pytest.raises(SetupError, match=r"schema version 999.*Upgrade"):
            await open_database(database, SECRET_KEY)
    finally:
        for each in opened:
            await each.close()


async def test_a_users_contract_is_used_and_must_stay(start_server, receiver, tmp_path):
    (tmp_path / "ours.toml").write_text('extends = "standard"\n[headers]\nX-Ours = "{type}"\n')
    arauto = await start_server(contracts_dir=tmp_path, contract="ours")
    assert (await arauto.call("PUT", "acme"))["contract"] == "ours"
    await arauto.call("POST", "acme/endpoints", {"url": receiver.url()})
    await arauto.publish(type="a.b")
    assert (await receiver.wait())[0].headers["x-ours"] == "a.b"
    with pytest.raises(SetupError, match=r"no file here: ours"):
        await start_server()


@both_databases
async def test_sigterm_finishes_what_is_in_flight(start_process, receiver):
    arauto = await start_process()
    await arauto.endpoint(receiver.url())
    released = receiver.hold()
    await arauto.publish()
    await receiver.wait()
    arauto.signal(signal.SIGTERM)
    await until(lambda: "Finishing" in arauto.log)
    released.set()
    assert await arauto.wait() == 0
    await arauto.start()
    assert await arauto.states() == ["delivered"]
    assert len(receiver.requests) == 1


@both_databases
async def test_every_accepted_event_arrives_after_kill_9_under_load(start_process, receiver):
    arauto = await start_process(lease="2s")
    tenants = [f"t{n}" for n in range(8)]
    for tenant in tenants:
        await arauto.endpoint(receiver.url(), tenant=tenant, max_concurrency=4)
    accepted = set()

    async def publish_until_killed(tenant):
        with suppress(httpx.TransportError):
            for _ in range(5000):
                accepted.add(await arauto.publish(tenant))

    load = asyncio.gather(*map(publish_until_killed, tenants))
    await receiver.wait(100)
    released = receiver.hold()
    await until(lambda: len(accepted) > len(receiver.requests) + 100)
    arauto.kill()
    await load
    answered = {request.headers["webhook-id"] for request in receiver.requests if request.status}
    assert accepted - answered
    cut_off = len(receiver.requests)
    released.set()
    await arauto.start()
    await until(
        lambda: (
            accepted <= answered | {request.headers["webhook-id"] for request in receiver.requests[cut_off:]}
        )
    )


def test_the_demo_passes_from_a_wheel_outside_the_checkout(tmp_path, pytestconfig):
    """The wheel is unpacked ahead of the checkout on the path, so a file that it lacks fails here."""
    uv = [ARAUTO[0], "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", tmp_path, pytestconfig.rootpath], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run(
        [*uv, "pip", "install", "--python", ARAUTO[0], "--no-deps", "--target", tmp_path / "site", wheel],
        check=True,
    )
    options = {
        "cwd": tmp_path,
        "env": environment() | {"PYTHONPATH": os.fspath(tmp_path / "site")},
        "text": True,
    }
    assert str(tmp_path) in subprocess.check_output(
        [ARAUTO[0], "-c", "import arauto; print(arauto.__file__)"], **options
    )
    shown = subprocess.check_output([*ARAUTO, "demo", "--once"], **options)
    assert (shown.count("signature verified, answered 200"), shown.count("answered 503")) == (4, 1)
