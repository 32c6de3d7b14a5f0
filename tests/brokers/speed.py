"""Times `arauto relay --once` on backlogs: python -m tests.brokers.speed [SOURCE…]."""

import asyncio
import json
import sqlite3
import sys
import tempfile
from contextlib import AsyncExitStack, closing
from pathlib import Path

import psycopg
import uvloop

from arauto import outbox
from tests.brokers.brokers import BROKERS
from tests.support.api import API_KEY
from tests.support.postgres import Cluster
from tests.support.process import Process, environment

# Events, and the size of each one's data. The first shows what starting and stopping cost.
BACKLOGS = [(1, 1000), (2000, 1000), (40_000, 1000), (1000, 100_000)]

# Runs the command with its libraries loaded beforehand, and prints what it took. On Linux a child's
# ru_maxrss starts at its parent's, so the peak comes from /proc.
MEASURED = """
import json, re, sys, time
from arauto.relays.address import opener_of
from arauto.relays.running import run_relay
opener_of(sys.argv[1])
cpu, start = time.process_time(), time.monotonic()
relay = run_relay(sys.argv[1], None, None, once=True)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
print(json.dumps([relay.published, time.monotonic() - start, time.process_time() - cpu, peak]))
"""


def data(size):
    fields = {f"field_{n}": "ação " * 10 for n in range(size // 86)}
    return json.dumps(fields | {"note": None}, ensure_ascii=False)


async def filler(kind, folder, stack):
    """A function that makes a source with a backlog."""
    if kind in BROKERS:
        broker = BROKERS[kind](folder)
        stack.callback(broker.kill)
        await broker.start()
    elif kind == "postgres":
        cluster = stack.enter_context(Cluster(durable=True))

    async def fill(count, text):
        name = f"backlog-{count}"
        if kind in BROKERS:
            await broker.create(name)
            await broker.send(name, [f'{{"tenant":"acme","type":"t","data":{text}}}'.encode()] * count)
            return broker.source(name)
        source = str(folder / name) if kind == "sqlite" else cluster.create_database()
        connect, mark = (sqlite3.connect, "?") if kind == "sqlite" else (psycopg.connect, "%s")
        with closing(connect(source)) as connection:
            outbox.create_table(connection)
            insert = f"INSERT INTO arauto_outbox (tenant, type, data) VALUES ('acme', 't', {mark})"
            connection.cursor().executemany(insert, [(text,)] * count)
            connection.commit()
        return source

    return fill


async def measure(kind, folder):
    async with AsyncExitStack() as stack:
        server = Process({"api_key": API_KEY}, folder)
        stack.push_async_callback(server.stop)
        await (await server.start()).tenant()
        fill, fixed = await filler(kind, folder, stack), None
        for count, size in BACKLOGS:
            source, env = await fill(count, data(size)), environment(url=server.url, api_key=API_KEY)
            pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-c", MEASURED, source, env=env, **pipes
            )
            published, seconds, cpu, peak = json.loads((await process.communicate())[0])
            assert published == count
            fixed = fixed or cpu
            each = (cpu - fixed) / count * 1e6
            print(
                f"{kind:9}{count:6} × {size // 1000:3} KB {seconds:6.2f} s {each:7.0f} µs CPU each {peak:4} MB",
                flush=True,
            )


if __name__ == "__main__":
    for kind in sys.argv[1:] or ["sqlite", "postgres", *BROKERS]:
        with tempfile.TemporaryDirectory() as folder:
            uvloop.run(measure(kind, Path(folder)))
