import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from arauto.delivery.sender import OAuth
from tests.sender.servers import answer


def run_child(lab, scenario, *arguments):
    command = [sys.executable, "-m", "tests.sender.child", scenario, lab.ca_file, lab.dns.address, *arguments]
    root = Path(__file__).parents[2]
    child = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    assert (child.returncode, child.stderr.decode()) == (0, "")
    return json.loads(child.stdout)


@pytest.mark.parametrize("turns", [0, 1, 3, None], ids=lambda turns: f"closed after {turns} turns")
async def test_done_is_called_once_and_never_from_send(lab, turns):
    sender, live, silent = lab.sender("127.0.0.1/32"), lab.receiver(), lab.receiver()
    silent.reply = silent.hang
    lab.dns.names["slow.many.arauto.test"] = None
    ending = [
        lab.route(live.url()),
        lab.route(live.url(host="hooks.arauto.test")),
        lab.route(live.url(host="missing.many.arauto.test")),
        lab.route(live.url(host="127.0.0.2")),
        lab.route(live.url(), headers={"X-Own": "\n"}),
        lab.route(f"https://127.0.0.1:{lab.closed_port()}/"),
        lab.route(silent.url(), timeout=50),
    ] * 3
    hanging = [
        lab.route(silent.url()),
        lab.route(silent.url(host="hooks.arauto.test")),
        lab.route(live.url(host="slow.many.arauto.test")),
        lab.route(live.url(), oauth=OAuth(silent.url(), "shop", "secret")),
    ] * 3
    calls = []
    for number, route in enumerate(ending + hanging):
        sender.send(route, [], b"{}", lambda *call: calls.append(call), number)
    assert calls == []
    if turns is None:
        await lab.until(lambda: len(calls) >= len(ending))
    for _ in range(turns or 0):
        await asyncio.sleep(0)
    await sender.close()
    assert sorted(number for number, _ in calls) == list(range(len(ending + hanging)))
    assert all(outcome.own_fault for number, outcome in calls if number >= len(ending))
    assert (await lab.post(ending[0])).own_fault
    assert len(calls) == len(ending + hanging)


async def test_done_may_send_again_and_may_raise(lab):
    sender, receiver = lab.sender(), lab.receiver()
    route, outcomes = lab.route(receiver.url()), []

    def done(left, outcome):
        outcomes.append(outcome.ok)
        if left:
            sender.send(route, [], b"{}", done, left - 1)
        raise RuntimeError

    for _ in range(4):
        sender.send(route, [], b"{}", done, 9)
    await lab.until(lambda: len(outcomes) == 40)
    assert all(outcomes)
    assert len(receiver.requests) == len(lab.unhandled) == 40
    lab.unhandled.clear()


async def test_hanging_requests_leave_others_served_on_their_kept_connection(lab):
    silent, live = lab.receiver(), lab.receiver()
    silent.reply = silent.hang
    stuck, healthy = lab.route(silent.url()), lab.route(live.url())
    await lab.post(healthy)
    hanging = [asyncio.create_task(lab.post(stuck)) for _ in range(100)]
    await lab.until(lambda: len(silent.requests) == 100)
    for _ in range(5):
        assert (await lab.post(healthy)).ok
    assert len(live.connections) == 1
    silent.stopping.set()
    assert {outcome.error_code for outcome in await asyncio.gather(*hanging)} == {"connection"}


@pytest.mark.parametrize(
    ("host", "proxied"), [("127.0.0.1", False), ("hooks.arauto.test", False), ("hooks.arauto.test", True)]
)
async def test_running_out_of_descriptors_is_our_fault_and_passes(lab, host, proxied):
    proxy = [f"127.0.0.1:{lab.proxy().port}"] if proxied else []
    result = run_child(lab, "starve", lab.receiver().url(host=host), *proxy)
    assert [outcome for outcome in result["starved"] if not (outcome["ok"] or outcome["own_fault"])] == []
    assert result["starved"][0]["own_fault"]
    assert [outcome["error"] for outcome in result["after"]] == [None] * 8


async def test_many_attempts_leak_no_descriptors_or_memory(lab):
    replies = {
        "/ok": answer(200, b"a" * 4000),
        "/error": answer(500, b"a" * 4000),
        "/drop": None,
        "/huge": answer(200, b"a" * 100_000),
    }
    receiver = lab.receiver(lambda request: replies[request.line.split()[1]])
    _, warm, _, last = run_child(lab, "repeat", receiver.url(host="hooks.arauto.test"))
    assert last["statuses"] == [0, 200, 500]
    # Between the two lie 1,200 attempts, 9.6 MB of bodies and at least 100 lost connections.
    assert last["descriptors"] - warm["descriptors"] <= 24
    assert last["objects"] - warm["objects"] < 500
    assert last["bytes"] - warm["bytes"] < 4_000_000
