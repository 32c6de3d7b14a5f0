import asyncio
import os
import re
import signal
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.marks import both_databases
from tests.support.process import ARAUTO, environment
from tests.support.waiting import until


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def spread(arauto, count):
    """How many of `count` new connections each child has accepted."""
    port = int(arauto.url.rpartition(":")[2])
    with ExitStack() as stack:
        ports = set()
        for _ in range(count):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n")
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
            ports.add(connection.getsockname()[1])
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        sockets = {f"socket:[{row[9]}]" for row in rows if int(row[2].split(":")[1], 16) in ports}
        held = Counter()
        for pid in arauto.children():
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    held[pid] += str(descriptor.readlink()) in sockets
        return held


def serve(folder, **settings):
    return subprocess.run(
        [*ARAUTO, "serve"], env=environment(**settings), cwd=folder, capture_output=True, text=True
    )


@both_databases
async def test_children_share_the_port_are_replaced_and_drain(start_process, receiver):
    arauto = await start_process(processes=3, api_key=None, lease="2s")
    await until(lambda: "listening" in arauto.log)
    (key,) = re.findall(r"ark_\w+", arauto.log)
    arauto.http.headers["Authorization"] = f"Bearer {key}"
    first = arauto.children()
    held = await asyncio.to_thread(spread, arauto, 150)
    assert held.keys() == first and len(first) == 3
    assert min(held.values()) >= 20

    os.kill(victim := min(first), signal.SIGKILL)
    await until(lambda: len(arauto.children() - {victim}) == 3)
    os.kill(second := (arauto.children() - first).pop(), signal.SIGKILL)
    await until(lambda: len(arauto.children() - {second}) == 3)
    assert re.findall(r"by signal 9; another starts in (\S+) s", arauto.log) == ["0", "0.25"]
    assert min((await asyncio.to_thread(spread, arauto, 150)).values()) >= 20

    await arauto.endpoint(receiver.url())
    released = receiver.hold()
    await arauto.publish()
    await receiver.wait()
    last = arauto.children()
    arauto.signal(signal.SIGTERM)
    await until(lambda: arauto.log.count("Finishing") == 3)
    assert arauto.process.poll() is None
    released.set()
    assert await arauto.wait() == 0
    assert not any(map(is_running, last))
    assert (arauto.log.count("ark_"), arauto.log.count("listening")) == (1, 1)
    arauto.settings["processes"] = 1
    await arauto.start()
    assert await arauto.states() == ["delivered"]


async def test_a_held_port_is_refused_and_children_end_with_their_parent(start_process, tmp_path):
    arauto = await start_process(processes=2)
    await until(lambda: "listening" in arauto.log)
    refused = await asyncio.to_thread(serve, tmp_path, **arauto.settings)
    assert refused.returncode == 1
    assert "Address already in use" in refused.stderr
    orphans = arauto.children()
    arauto.signal(signal.SIGKILL)
    await arauto.wait()
    await until(lambda: not any(map(is_running, orphans)))


def test_a_start_up_error_is_shown_once(tmp_path):
    refused = serve(tmp_path, processes=3, listen="127.0.0.1:0", contract="nonsense")
    assert refused.returncode == 1
    (line,) = refused.stderr.splitlines()
    assert line.startswith("Error: ARAUTO_CONTRACT: there is no contract 'nonsense'.")


async def test_an_api_node_accepts_and_a_worker_delivers(start_server, receiver):
    api = await start_server(role="api")
    await api.endpoint(receiver.url())
    await api.publish()
    await api.drain()
    assert not receiver.requests
    worker = await start_server(role="worker")
    await receiver.wait()
    for path in ("/healthz", "/readyz"):
        await worker.call("GET", path)
    posts = [("POST", path) for path in ("acme/events", "/v1/events", "/api/v1/app/acme/msg")]
    for method, path in [*posts, ("GET", "acme"), ("GET", "/docs")]:
        refusal = await worker.call(method, path, worker.sample() if method == "POST" else None, expect=404)
        assert "role worker" in refusal["detail"]
