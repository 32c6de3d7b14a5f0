import asyncio
import json
import subprocess
import sys
from types import SimpleNamespace
from typing import get_args

import httpx
import typer

from arauto import cli, views
from arauto.cli.commands import history, keys
from tests.support.api import SECRET_KEY
from tests.support.process import ARAUTO, environment
from tests.support.receiver import Answer
from tests.support.waiting import until


async def test_tenants_keys_and_event_types(run, ask, tmp_path):
    await run("tenant", "put", "acme", "--name", "Acme \x1b[31m", "-a", "a=1")
    (tenant,) = await ask("tenant", "put", "acme", "-a", "b = x=y", "--disabled")
    assert (tenant["attributes"], tenant["enabled"]) == ({"a": "1", "b": "x=y"}, False)
    assert (await run("tenant", "list")).stdout.splitlines() == [
        "ID    NAME           CONTRACT  ENABLED  ATTRIBUTES",
        'acme  Acme \\x1b[31m  standard  no       {"a":"1","b":"x=y"}',
    ]
    assert "contract    standard" in (await run("tenant", "show", "acme")).stdout
    assert "/portal" in (await run("portal-link", "acme", "--locale", "pt-BR", "--user-id", 7)).stdout
    await run("portal-link", "acme", "--end-all")

    (key,) = await ask("key", "create", "read", "--tenant", "acme")
    assert await ask("endpoint", "list", "acme", "--api-key", key["key"]) == []
    await run("key", "revoke", key["id"])
    assert "revoked" in (await run("tenant", "show", "acme", "--api-key", key["key"], status=1)).errors
    listed = (await run("key", "list")).stdout
    assert key["id"] in listed and key["key"] not in listed

    (tmp_path / "schema.json").write_text('\ufeff{"required": ["n"]}')
    await run("event-type", "put", "a.b", "--schema", "@schema.json", "--example", '{"n": 1.10}')
    assert '{"n":1.10}' in (await run("event-type", "show", "a.b")).stdout
    assert [each["name"] for each in await ask("event-type", "list", "--tenant", "acme")] == ["a.b"]
    await run("event-type", "delete", "a.b", "--yes")
    assert await ask("event-type", "list") == []

    await run("tenant", "delete", "acme", input="n\n", status=1)
    assert len(await ask("tenant", "list")) == 1
    await run("tenant", "delete", "acme", input="y\n")
    assert await ask("tenant", "list") == []
    audit = await run("audit", "--limit", 1)
    assert len(audit.stdout.splitlines()) == 2 and "--limit 0" in audit.errors


async def test_an_endpoint_and_its_history(arauto, receiver, run, ask):
    await arauto.tenant()
    options = ["-t", "order.*, lead.won", "-H", "X-Token: a:b", "--set", "max_concurrency=2"]
    (made,) = await ask("endpoint", "create", "acme", receiver.url(), *options)
    assert (made["event_types"], made["headers"]) == (["order.*", "lead.won"], {"X-Token": "a:b"})
    it = ("acme", made["id"])
    (changed,) = await ask(
        "endpoint", "update", *it, "-t", "*", "--set", "max_concurrency=", "--set", "ordered=yes"
    )
    assert (changed["event_types"], changed["ordered"]) == (None, True) and changed["max_concurrency"] > 2
    assert "at least one" in (await run("endpoint", "update", *it, "-t", "", status=1)).errors
    (rotated,) = await ask("endpoint", "rotate-secret", *it, "--overlap", "1h")
    assert rotated["secret"] in (await run("endpoint", "secret", *it)).stdout
    await run("endpoint", "test", *it)
    receiver.answer(Answer(410, b"gone\n\x1b[2J"))
    await run("endpoint", "test", *it, status=1)

    (event,) = await ask("publish", "--tenant", "acme", "--type", "order.paid", "--data", '{"p": 1.10}')
    await arauto.drain()
    assert '{"p":1.10}' in (await run("event", "show", "acme", event["id"], "--json")).stdout
    assert event["id"] in (await run("event", "list", "acme", "--since", "2h")).stdout
    assert "is not a time" in (await run("event", "list", "acme", "--since", "01/02/2026", status=1)).errors
    (delivery,) = await ask("delivery", "list", "acme", "--event", event["id"])
    assert "gone\\n\\x1b[2J" in (await run("delivery", "show", "acme", delivery["id"])).stdout
    assert made["id"] in (await run("lookup", event["id"])).stdout
    await run("lookup", "nothing", status=1)
    assert "endpoint.paused" in (await run("notices", "acme", "--unread", "--mark-read")).stdout
    assert await ask("notices", "acme", "--unread") == []

    receiver.answer(200)
    assert "resume first" in (await run("resend", "acme", delivery["id"], status=1)).errors
    await run("endpoint", "resume", *it, "--skip-held")
    assert "Delivery 999:" in (await run("resend", "acme", 999, delivery["id"], status=1)).errors
    await arauto.drain()
    assert len(await ask("delivery", "list", "acme", "--state", "delivered", "--event", event["id"])) == 1

    await run("endpoint", "pause", *it)
    missed = await arauto.publish()
    await run("endpoint", "resume", *it, "--skip-held")
    (recovery,) = await ask("recover", *it, "--since", "1d")
    assert (recovery["state"], recovery["queued"]) == ("done", 1)
    await arauto.drain()
    assert receiver.requests[-1].headers["webhook-id"] == missed

    assert (await ask("event", "erase", "acme", event["id"], "-y"))[0]["erased"]
    assert "state" in (await run("endpoint", "show", *it)).stdout
    await run("endpoint", "delete", *it, "-y")
    assert "There are none" in (await run("endpoint", "list", "acme")).errors


async def test_an_environment_is_made_in_the_database(arauto, run, ask, database, tmp_path):
    await arauto.tenant()
    where = ("--database", database, "--secret-key", SECRET_KEY)
    (staging,) = await ask("environment", "create", "staging", *where)
    assert await ask("tenant", "list", "--api-key", staging["key"]) == []
    (replacement,) = await ask("environment", "create", "production", *where)
    assert len(await ask("tenant", "list", "--api-key", replacement["key"])) == 1
    assert "no database at" in (await run("environment", "create", "staging", status=1)).errors
    assert not (tmp_path / "arauto-data").exists()


async def test_tail_follows_a_delivery_to_its_end(arauto, receiver, ask):
    await arauto.endpoint(receiver.url())
    released = receiver.hold()
    first = await arauto.publish()
    process = await asyncio.create_subprocess_exec(
        *ARAUTO,
        "tail",
        "acme",
        "--json",
        "--count",
        "2",
        env=environment(url=arauto.url, api_key=arauto.key),
        stdout=subprocess.PIPE,
    )
    try:
        assert json.loads(await process.stdout.readline())["state"] == "pending"
        released.set()
        assert json.loads(await process.stdout.readline())["state"] == "delivered"
        await until(lambda: process.returncode == 0)
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()
    second = await arauto.publish()
    assert [event["id"] for event in await ask("tail", "acme", "--events", "--count", 2)] == [first, second]


def test_help_and_completion_load_no_heavy_library():
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import arauto.cli; arauto.cli.main()"
    shown = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True)
    assert not {"httpx", "msgspec", "pydantic", "rich", "asyncio", "arauto.views"} & set(shown.stdout.split())

    asked = {"_ARAUTO_COMPLETE": "complete_bash", "COMP_WORDS": "arauto endpoint ro", "COMP_CWORD": "2"}
    program = sys.executable.rpartition("/")[0] + "/arauto"
    completed = subprocess.run([program], env=environment() | asked, capture_output=True, text=True)
    assert completed.stdout.split() == ["rotate-secret"]


def test_the_choices_are_those_of_the_api():
    assert list(keys.Role) == list(get_args(views.Role))
    assert list(history.State) == list(get_args(views.DeliveryState))


def test_a_command_is_whole_when_it_is_set_up_alone():
    def commands(*only):
        return typer.main.get_command(cli.build(*only)).commands

    everything = commands()
    for name, command in everything.items():
        alone = commands(name)
        assert getattr(alone[name], "commands", {}).keys() == getattr(command, "commands", {}).keys()
        assert len(alone) < len(everything), name
    assert list(commands("publish")) == ["publish"]
    assert commands("--help").keys() == everything.keys()


async def test_setting_one_header_or_one_key_keeps_the_others(arauto, receiver, ask):
    endpoint = await arauto.endpoint(receiver.url(), headers={"X-Token": "t"}, metadata={"a": 1.5, "b": 2})

    async def update(*options):
        (changed,) = await ask("endpoint", "update", "acme", endpoint["id"], *options)
        return changed["headers"], changed["metadata"]

    both = {"X-Token": "t", "X-New": "1"}
    assert await update("--set", "headers.X-New=1", "--set", "metadata.b=") == (both, {"a": 1.5})
    assert (await update("--set", "headers.x-new=2"))[0] == {"X-Token": "t", "x-new": "2"}
    assert (await update("--set", "headers.X-NEW="))[0] == {"X-Token": "t"}
    assert await update("-H", "A: 1", "--set", "headers.B=2", "--set", "metadata=") == (
        {"A": "1", "B": "2"},
        {},
    )


async def test_a_unix_time_is_not_read_as_a_date(arauto, receiver, run, ask):
    await arauto.tenant("cortecloud")
    endpoint = await arauto.endpoint(receiver.url(), event_types=["service.status_changed"])
    it = ("acme", endpoint["id"])
    (recovery,) = await ask("recover", *it, "--since", "1801010112000", "--until", "1801010113", "--no-wait")
    assert (recovery["since"], recovery["until"]) == ("2027-01-27T00:35:12Z", "2027-01-27T00:35:13Z")
    assert "is not a time" in (await run("recover", *it, "--since", "20270105123", status=1)).errors
    assert (
        "a date" in (await run("endpoint", "rotate-secret", *it, "--activate-at", "1440m", status=2)).errors
    )


async def test_a_command_waits_for_a_server_that_is_starting(run, monkeypatch):
    waits, send = [], httpx.HTTPTransport.handle_request

    def refuse_at_first(transport, request):
        if sum(waits) < 3.5:
            raise httpx.ConnectError("Connection refused")
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", refuse_at_first)
    monkeypatch.setattr("arauto.client.clients.time", SimpleNamespace(sleep=waits.append))
    await run("tenant", "put", "acme")
