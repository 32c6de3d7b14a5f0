"""Real processes on one PostgreSQL database."""

import asyncio
import getpass
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from tests.cluster.load import Load
from tests.support.api import instant
from tests.support.process import free_port
from tests.support.waiting import until

# So light a load would start no courier.
WITH_COURIER = [
    sys.executable,
    "-c",
    "import os; os.process_cpu_count = lambda: 2\n"
    "from arauto import cli; from arauto.delivery import outlet; outlet.BUSY = 1; cli.main()",
]


async def after_a_moment(_):
    await asyncio.sleep(0.05)
    return 200


def arrivals(receiver):
    return Counter(request.headers["webhook-id"] for request in receiver.requests if request.status)


async def none_pending(node, tenants):
    for tenant in tenants:
        await until(lambda: _is_done(node, tenant), 60)  # noqa: B023


async def _is_done(node, tenant):
    return not await node.deliveries(tenant, state="pending")


async def test_no_event_is_lost_to_a_kill_a_freeze_or_a_database_restart(
    start_process, receiver, cluster, database
):
    killed, frozen, steady = await asyncio.gather(
        *(start_process(lease="3s", options=options) for options in [{"command": WITH_COURIER}] * 2 + [{}])
    )
    tenants = [f"t{n}" for n in range(9)]
    for tenant in tenants:
        await steady.endpoint(receiver.url(), tenant=tenant)
    receiver.answer(after_a_moment)

    async def query(sql):
        return (await asyncio.to_thread(cluster.query, sql, database)).split()

    async def holders_are(count):
        sql = "SELECT count(DISTINCT lease), count(*) - count(lease) FROM schedules LEFT JOIN nodes USING (lease)"
        return await query(sql) == [f"{count}|0"] and await query("SELECT count(*) FROM nodes") == [
            str(count)
        ]

    async def not_yet_recorded():
        """Read once the node can record nothing more, and before its endpoints are taken over."""
        return await query("SELECT e.id FROM pending p JOIN events e ON e.number = p.delivery")

    in_doubt = Counter()
    async with Load([killed, frozen, steady], tenants) as load:
        await until(lambda: holders_are(3), 60)
        await load.more()
        killed.kill()
        in_doubt.update(await not_yet_recorded())
        load.nodes = [frozen, steady]
        await until(lambda: holders_are(2), 60)

        await load.more()
        load.nodes = [steady]
        frozen.signal(signal.SIGSTOP)
        in_doubt.update(await not_yet_recorded())
        await until(lambda: holders_are(1), 60)
        await load.more()
        frozen.signal(signal.SIGCONT)
        load.nodes = [frozen, steady]
        await until(lambda: holders_are(2), 60)

        await asyncio.to_thread(cluster.stop)
        try:
            await until(lambda: load.statuses[503] > 20)
        finally:
            await asyncio.to_thread(cluster.start)
        await load.more()

    await none_pending(steady, tenants)
    assert set(load.statuses) == {202, 503}
    arrived = arrivals(receiver)
    assert arrived.keys() == load.ids
    assert "lost its lease" in frozen.log
    duplicates = arrived - Counter(load.ids)
    print(f"{len(arrived)} events, {duplicates.total()} duplicates, {in_doubt.total()} were not yet recorded")
    assert duplicates <= in_doubt


async def starts(node, tenant, endpoint):
    for delivery in await node.deliveries(tenant, endpoint_id=endpoint, state="delivered"):
        for attempt in (await node.call("GET", f"{tenant}/deliveries/{delivery['id']}"))["attempts"]:
            yield instant(attempt["at"])


async def test_caps_rates_and_order_hold_while_nodes_join_and_leave(
    start_process, receiver, cluster, database
):
    first, second = await asyncio.gather(start_process(options={"command": WITH_COURIER}), start_process())
    tenants = [f"t{n}" for n in range(4)]

    async def slowly(request):
        await asyncio.sleep(0.15 if "capped" in request.target else 0.005)
        return 200

    endpoints = {}
    kinds = {"capped": {"max_concurrency": 2}, "ordered": {"ordered": True}, "limited": {"rate_limit": 5}}
    for tenant in tenants:
        for kind, options in kinds.items():
            endpoints[kind, tenant] = await first.endpoint(
                receiver.url(f"/{kind}/{tenant}"), tenant=tenant, **options
            )
            receiver.answer(slowly, path=f"/{kind}/{tenant}")

    async def holders_are(count):
        sql = "SELECT count(DISTINCT lease) FROM schedules"
        return await asyncio.to_thread(cluster.query, sql, database) == str(count)

    async with Load([first, second], tenants) as load:
        await until(lambda: holders_are(2), 60)
        worker = await start_process(role="worker")
        await until(lambda: holders_are(3), 60)
        await load.more()
        load.nodes = [second]
        first.signal(signal.SIGTERM)
        assert await first.wait() == 0
        await load.more()
        worker.signal(signal.SIGTERM)
        assert await worker.wait() == 0
    for tenant in tenants:
        times = sorted(
            [attempt async for attempt in starts(second, tenant, endpoints["limited", tenant]["id"])]
        )
        assert (
            len(times) > 5
            and min(late - early for early, late in zip(times, times[5:], strict=False)) >= 1000
        )
        await second.call("PATCH", endpoints["limited", tenant]["path"], {"rate_limit": None})
        receiver.answer(200, path=f"/capped/{tenant}")
    await none_pending(second, tenants)

    for tenant in tenants:
        assert receiver.most_in_flight[f"/capped/{tenant}"] == 2
        assert receiver.most_in_flight[f"/ordered/{tenant}"] == 1
        assert [
            request.headers["webhook-id"] for request in receiver.at(f"/ordered/{tenant}")
        ] == load.accepted[tenant]
    assert set(arrivals(receiver).values()) == {3}


@pytest.fixture
async def pgbouncer(database, tmp_path):
    url, port = urlsplit(database), free_port()
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={url.port} user={url.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    user = ["--user", "nobody"] if getpass.getuser() == "root" else []
    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"

    async def is_listening():
        with suppress(OSError):
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return True

    with subprocess.Popen([program, "--quiet", *user, tmp_path / "pgbouncer.ini"]) as process:
        try:
            await until(is_listening)
            yield database.replace(f":{url.port}/", f":{port}/")
        finally:
            process.kill()


async def test_it_works_behind_pgbouncer_in_transaction_mode(pgbouncer, start_process, receiver):
    api, worker = await asyncio.gather(
        *(start_process(database=pgbouncer, role=role) for role in ("api", "worker"))
    )
    tenants = [f"t{n}" for n in range(5)]
    endpoints = [await api.endpoint(receiver.url(), tenant=tenant) for tenant in tenants]
    async with Load([api], tenants) as load:
        await load.more()
        await api.call("POST", endpoints[0]["path"] + "/pause")
        await load.more()
        await api.call("POST", endpoints[0]["path"] + "/resume")
    await none_pending(api, tenants)
    assert arrivals(receiver) == Counter(load.ids)
    assert "WARNING" not in api.log + worker.log
