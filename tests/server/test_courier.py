"""Sending through the second process."""

import os
import signal
import time
from pathlib import Path

import pytest

from arauto.clock import Clock
from arauto.delivery import courier, link, outlet
from tests.support.receiver import Answer
from tests.support.waiting import until


def couriers(parent=None):
    tasks = Path(f"/proc/{parent or os.getpid()}/task").iterdir()
    children = [int(pid) for task in tasks for pid in (task / "children").read_text().split()]
    return [pid for pid in children if b"courier" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def runs(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError:
        return False


@pytest.fixture
def employ(start_server, receiver, monkeypatch):
    """A server that has sent one event itself, and sends the next through its courier."""
    monkeypatch.setattr(outlet, "BUSY", 1)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)

    async def start(**settings):
        arauto = await start_server(clock=Clock(), **settings)
        await arauto.endpoint(receiver.url("/first"), tenant="first")
        await arauto.publish("first")
        await until(lambda: isinstance(arauto.node.outlet.current, courier.Courier))
        return arauto

    return start


async def test_it_sends_by_the_nodes_rules(employ, receiver):
    arauto = await employ()
    endpoint = await arauto.endpoint(receiver.url(), headers={"X-Token": "a-long-credential"})
    receiver.answer(Answer(500, "não: a-long-credential".encode()), 200)
    large = {"text": "é" * 400_000}
    await arauto.publish(data=large)
    await arauto.drain()
    (delivery,) = await arauto.deliveries()
    (attempt,) = (await arauto.call("GET", f"acme/deliveries/{delivery['id']}"))["attempts"]
    assert (attempt["status_code"], attempt["response"]) == (500, "não: [hidden]")

    await arauto.call("PATCH", endpoint["path"], {"headers": {"X-Token": "another"}})
    await arauto.publish_many(300)
    first, *rest = await receiver.wait(301)
    assert (first.json["data"], first.headers["x-token"]) == (large, "a-long-credential")
    assert {request.headers["x-token"] for request in rest} == {"another"}


async def test_it_refuses_the_addresses_that_the_node_refuses(start_server, employ, receiver):
    await (await start_server(role="api")).endpoint(receiver.url(), tenant="lenient")
    await (await start_server(role="api")).endpoint(receiver.url("/first"), tenant="busy")
    arauto = await start_server(clock=Clock(), allow_networks="")
    await arauto.publish("busy")
    await until(lambda: isinstance(arauto.node.outlet.current, courier.Courier))
    await arauto.publish("lenient")
    await arauto.drain()
    (delivery,) = await arauto.deliveries("lenient")
    (attempt,) = (await arauto.call("GET", f"lenient/deliveries/{delivery['id']}"))["attempts"]
    assert "loopback" in attempt["error"]
    assert not receiver.requests


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
async def test_when_it_dies_or_freezes_the_node_sends_again(employ, receiver, monkeypatch, caplog, fault):
    arauto = await employ()
    await arauto.endpoint(receiver.url())
    released = receiver.hold()
    await arauto.publish_many(3)
    await receiver.wait(3)
    (pid,) = couriers()
    os.kill(pid, fault)
    monkeypatch.setattr(courier, "ROLL_CALL_SECONDS", 0.01)
    await receiver.wait(4)
    released.set()
    await arauto.drain()
    assert [(each["state"], each["attempt_count"]) for each in await arauto.deliveries()] == [
        ("delivered", 1)
    ] * 3
    assert not runs(pid)
    assert [record.levelname for record in caplog.records if "courier" in record.getMessage()] == ["ERROR"]
    caplog.clear()


async def test_one_that_lags_sends_nothing_stale_and_no_rate_limited_request(employ, receiver):
    arauto = await employ()
    doomed = await arauto.endpoint(receiver.url("/deleted"), tenant="doomed")
    await arauto.endpoint(receiver.url(), rate_limit=100)
    os.kill(pid := couriers()[0], signal.SIGSTOP)
    try:
        await arauto.publish("doomed")
        await until(lambda: not arauto.node.outlet.current.idle)
        good_until = arauto.node.scheduler.dispatcher.good_until
        await arauto.call("DELETE", doomed["path"])
        await arauto.publish()
        await receiver.wait()
        await until(lambda: time.monotonic() > good_until)
    finally:
        os.kill(pid, signal.SIGCONT)
    await arauto.drain()
    assert (receiver.at("/deleted"), couriers()) == ([], [pid])


async def test_orders_that_cannot_be_written_are_sent_by_the_node(employ, receiver, monkeypatch, caplog):
    arauto = await employ()
    await arauto.endpoint(receiver.url())
    monkeypatch.setattr(link, "_LENGTH_BYTES", 0)
    await arauto.publish()
    await receiver.wait()
    assert "courier has ended" in caplog.text
    caplog.clear()


async def test_one_that_cannot_start_leaves_the_node_sending(
    start_server, employ, receiver, monkeypatch, caplog
):
    monkeypatch.setattr(courier, "_COMMAND", ["/nowhere/python"])
    arauto = await start_server()
    await arauto.endpoint(receiver.url())
    await arauto.publish_many(20)
    await arauto.drain()
    assert await arauto.states() == ["delivered"] * 20
    assert caplog.text.count("courier cannot be started") == 1


async def test_it_is_dismissed_only_once_its_attempts_have_ended(employ, receiver, monkeypatch):
    monkeypatch.setattr(outlet, "_LOOK_SECONDS", 0.01)
    arauto = await employ()
    await arauto.endpoint(receiver.url())
    released = receiver.hold()
    await arauto.publish()
    await receiver.wait()
    monkeypatch.setattr(outlet, "CALM_SECONDS", 0)
    await until(lambda: arauto.node.outlet.current is arauto.node.outlet.sender)
    assert couriers()
    released.set()
    await until(lambda: not couriers())
    await arauto.drain()
    assert (await arauto.states(), len(receiver.at())) == (["delivered"], 1)


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
async def test_it_ends_with_its_node(start_process, start_server, receiver, end):
    arauto = await start_process()
    for n in range(outlet.BUSY // 4):
        await arauto.endpoint(receiver.url(f"/busy?{n}"), tenant="busy")
    busy, released = receiver.hold(path="/busy"), receiver.hold()
    await arauto.publish_many(4, "busy")
    (pid,) = await until(lambda: couriers(arauto.process.pid))
    sent = 0

    async def it_has_a_request():
        nonlocal sent
        # `resolve` passes over a file that the starting courier has closed meanwhile.
        links = [file.resolve().name for file in Path(f"/proc/{pid}/fd").iterdir()]
        table = Path("/proc/net/tcp").read_text()
        if any(f" {link[8:-1]} " in table for link in links if link.startswith("socket:")):
            return True
        await arauto.endpoint(receiver.url(), tenant=f"t{sent}")
        await arauto.publish(f"t{sent}")
        await receiver.wait(sent := sent + 1)
        return False

    await until(it_has_a_request)
    # SIGTERM goes to the whole group, as from a service manager. SIGKILL leaves the courier an orphan.
    (os.killpg if end == signal.SIGTERM else os.kill)(arauto.process.pid, end)
    if end == signal.SIGTERM:
        await until(lambda: "Finishing" in arauto.log)
        busy.set()
        released.set()
        assert await arauto.wait() == 0
        assert await (await start_server(role="api")).states(f"t{sent - 1}") == ["delivered"]
        assert "courier" not in arauto.log
    await until(lambda: not runs(pid))
    await arauto.wait()
