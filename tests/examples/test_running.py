"""Each example as its user runs it, against a real server."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest

from arauto.client import Client
from arauto.receive import Event
from examples import service_status
from examples.erp import Services
from tests.support.api import built_in, iso
from tests.support.process import environment, free_port
from tests.support.relays import feed, relay_once
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
CHANGED = "service.status_changed"


async def run(server, *words):
    env = environment(url=server.url, api_key=server.key)
    command = [sys.executable, "-m", *map(str, words)]
    await asyncio.to_thread(subprocess.run, command, cwd=ROOT, env=env, check=True)


async def test_the_crm_sends_all_eleven_events(arauto, receiver, tmp_path):
    await arauto.tenant("codewo")
    await arauto.endpoint(receiver.url())
    for _ in range(2):
        await run(arauto, "examples.crm", tmp_path / "crm.db", "acme")
    assert await relay_once(tmp_path / "crm.db", arauto) == (24, 0)
    await arauto.advance("10m")
    assert {request.json["type"] for request in await receiver.wait(24)} == set(
        built_in()["codewo"].event_types
    )


async def test_the_lead_timeline_has_the_lead_as_it_was_at_each_entry(arauto, receiver):
    await arauto.tenant("safemarketing")
    await arauto.endpoint(receiver.url())
    await run(arauto, "examples.lead_timeline", "acme")
    await arauto.advance("10m")
    sent = {request.json["type"]: request.json["data"] for request in await receiver.wait(6)}
    created, moved = sent["lead.created"], sent["lead.stage_changed"]
    example = json.loads(built_in()["safemarketing"].event_types["lead.stage_changed"].example)
    for part in lambda data: data["lead"], lambda data: data["event"], lambda data: data["event"]["data"]:
        assert list(part(moved)) == list(part(example))
    assert (created["lead"]["scoreBand"], moved["lead"]["scoreBand"]) == ("cold", "warm")
    stages = moved["event"]["data"]
    assert (created["lead"]["stageId"], moved["lead"]["stageId"]) == (
        stages["fromStageId"],
        stages["toStageId"],
    )
    assert [sent["campaign.finished"]["campaign"][name] for name in ("total", "sent", "failed")] == [1, 0, 1]


async def test_only_a_change_of_status_is_sent_and_of_two_in_a_second_only_the_first(
    arauto, receiver, tmp_path
):
    await arauto.tenant("cortecloud")
    await arauto.endpoint(receiver.url(), event_types=[CHANGED])
    await run(
        arauto,
        "examples.service_status",
        path := tmp_path / "app.db",
        "acme",
        456,
        4,
        4,
        6,
        7,
        "--code",
        "PED-789",
    )
    with closing(service_status.connect(path)) as database:
        database.execute("UPDATE arauto_outbox SET occurred_at = ?", [iso(arauto.clock.now())])
    assert await relay_once(path, arauto) == (2, 0)
    await arauto.advance("25s")
    assert not receiver.requests
    await arauto.advance("6s")
    [request] = receiver.requests
    assert request.body.endswith(
        b'{"service_id":456,"service_internal_code":"PED-789","status":6,"old_status":4}}'
    )
    assert [event["suppressed"] for event in await feed(arauto)] == [False, True]


async def test_the_readmes_commands(arauto, tmp_path):
    script = re.search(
        r'```sh title="publishers.sh"\n(.*?)```', (ROOT / "examples/README.md").read_text(), re.S
    )[1]
    env = environment(url=arauto.url, api_key=arauto.key)
    env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "PYTHONPATH": str(ROOT)}
    await asyncio.to_thread(subprocess.run, ["sh", "-ec", script], cwd=tmp_path, env=env, check=True)
    assert [len(await feed(arauto, tenant)) for tenant in ("loja", "agencia", "central")] == [12, 6, 1]


async def change(server, service, status, ago_ms):
    data = {"service_id": service, "service_internal_code": None, "status": status, "old_status": 0}
    moment = server.clock.now() // 1000 * 1000 - ago_ms
    return await server.publish(type=CHANGED, data=data, occurred_at=iso(moment))


@pytest.fixture
async def erp(start_server, tmp_path):
    """The server, the endpoint, and a function that starts the ERP's process."""
    server, port, processes = await start_server(allow_http=True), free_port(), []
    await server.tenant("cortecloud")
    endpoint = await server.endpoint(f"http://127.0.0.1:{port}/webhooks", event_types=[CHANGED])
    key = await server.call("POST", "/v1/keys", {"role": "read", "tenant_id": "acme"})
    env = environment(url=server.url, api_key=key["key"]) | {
        "ERP_DATABASE": str(tmp_path / "erp.db"),
        "ERP_TENANT": "acme",
        "WEBHOOK_URL": endpoint["url"],
        "WEBHOOK_KEY_ID": endpoint["key_id"],
        "WEBHOOK_SECRET": endpoint["secret"],
    }
    command = [sys.executable, "-m", "uvicorn", "--factory", "examples.erp:create_app", "--port", str(port)]

    def start():
        processes.append(subprocess.Popen(command, cwd=ROOT, env=env))
        return processes[-1]

    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", verify=False, trust_env=False) as http:
        yield server, endpoint, start, http
    for process in processes:
        process.kill()
        process.wait()


async def test_the_erp_repairs_what_it_missed_and_then_follows_webhooks(erp):
    server, endpoint, start, http = erp

    async def holds(statuses):
        with suppress(httpx.TransportError):
            return (await http.get("/services")).json() == statuses

    await change(server, 1, 6, 90_000)
    await change(server, 1, 7, 89_500)
    for _ in range(6):
        await server.advance("10m")
    await server.advance("10m")
    assert await server.states() == ["failed"]
    process = start()
    await until(lambda: holds({"1": 7}), 60)

    assert (await http.post("/webhooks", json={"data": {"service_id": 1, "status": 0}})).status_code == 401
    assert (await server.call("POST", f"{endpoint['path']}/test"))["ok"]
    await server.call("POST", f"acme/deliveries/{(await server.deliveries(state='failed'))[0]['id']}/resend")
    for service, status, ago in (2, 6, 60_000), (2, 4, 70_000), (3, 1, 60_000):
        await server.drain()
        await change(server, service, status, ago)
    await server.drain()
    assert set(await server.states()) == {"delivered"}
    await until(lambda: holds({"1": 7, "2": 6, "3": 1}))
    process.terminate()
    await until(lambda: process.poll() is not None)


async def test_reconciling_resumes_from_its_cursor_and_never_goes_back(arauto, tmp_path):
    await arauto.tenant("cortecloud")
    services = Services(str(tmp_path / "erp.db"))
    with Client(arauto.url, arauto.key) as client:

        async def reconcile():
            return await asyncio.to_thread(services.reconcile, client, "acme")

        await arauto.publish_many(120)
        assert (await reconcile(), await reconcile(), len(services.statuses())) == (120, 0, 120)
        body = {"occurred_at": iso(arauto.clock.now())}
        services.handle(Event("1", CHANGED, {"service_id": 500, "status": 9}, body, b""))
        await change(arauto, 500, 2, 5000)
        for status in 3, 4:
            await change(arauto, 501, status, 5000)
        await arauto.call("DELETE", f"acme/events/{await change(arauto, 502, 1, 0)}/data")
        assert await reconcile() == 4
    assert [services.statuses().get(service) for service in (500, 501, 502)] == [9, 4, None]
