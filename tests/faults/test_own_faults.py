"""No fault of ours pauses a customer's endpoint, even under a contract that pauses at the first failure."""

import asyncio
import resource
import signal
import socket
from contextlib import closing
from pathlib import Path

import pytest

from tests.faults.looking import all_delivered, latest
from tests.sender.servers import Proxy
from tests.support.waiting import until

HOST = "hooks.arauto.test"


def descriptors(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


async def after_one_attempt(arauto, url):
    await arauto.tenant("touchy")
    endpoint = await arauto.endpoint(url)
    await arauto.publish()
    await arauto.drain()
    (attempt,) = (await latest(arauto))["attempts"]
    return attempt["error_code"], (await arauto.call("GET", endpoint["path"]))["state"]


@pytest.mark.parametrize(
    ("trouble", "state"),
    [(None, "active"), ("SERVFAIL", "active"), ("REFUSED", "active"), ("NXDOMAIN", "paused")],
)
async def test_only_a_name_that_does_not_exist_is_charged(start_server, touchy, dns, trouble, state):
    dns.names[HOST] = trouble
    arauto = await start_server(dns_servers=dns.address, **touchy("10s" if trouble else "300ms"))
    assert await after_one_attempt(arauto, f"https://{HOST}/") == ("dns", state)


@pytest.mark.parametrize(("status", "state"), [(403, "active"), (503, "active"), (502, "paused")])
async def test_a_proxys_refusal_is_charged_only_if_it_blames_the_endpoint(
    start_server, touchy, receiver, status, state
):
    with closing(Proxy()) as proxy:
        proxy.refusal = status
        arauto = await start_server(proxy=f"127.0.0.1:{proxy.port}", **touchy())
        assert await after_one_attempt(arauto, receiver.url()) == ("proxy", state)


async def test_a_proxy_that_has_hung_is_not_charged(start_server, touchy, receiver):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        arauto = await start_server(proxy=f"127.0.0.1:{hung.getsockname()[1]}", **touchy("500ms"))
        assert await after_one_attempt(arauto, receiver.url()) == ("timeout", "active")


async def test_a_timeout_is_charged_unless_the_process_was_frozen(start_process, touchy, receiver):
    arauto = await start_process(lease="1m", **touchy("1s", "10ms"))
    await arauto.tenant("touchy")
    endpoint = await arauto.endpoint(receiver.url())

    async def freeze(_):
        arauto.signal(signal.SIGSTOP)
        await asyncio.sleep(1.2)
        arauto.signal(signal.SIGCONT)
        await asyncio.Event().wait()

    receiver.answer(freeze, 200)
    await arauto.publish()
    await all_delivered(arauto, 1)
    assert (await latest(arauto))["attempts"][0]["error_code"] == "timeout"

    async def is_paused():
        return (await arauto.call("GET", endpoint["path"]))["state"] == "paused"

    receiver.hold()
    await arauto.publish()
    await until(is_paused)


async def test_running_out_of_descriptors_slows_delivery_and_passes(start_process, touchy, receiver):
    arauto = await start_process(**touchy("60s"))
    await arauto.tenant("touchy")
    for n in range(40):
        await arauto.endpoint(receiver.url(f"/hook?{n}"))
    await arauto.deliveries()
    pid, released = arauto.process.pid, receiver.hold()
    in_use = descriptors(pid)
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (in_use + 20, limits[1]))
    await arauto.publish_many(2)
    await receiver.wait(5)
    await until(lambda: descriptors(pid) >= in_use + 20)
    assert len(receiver.requests) <= 20
    released.set()
    await receiver.wait(80, seconds=90)

    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    await all_delivered(arauto, 80)
    assert {delivery["attempt_count"] for delivery in await arauto.deliveries()} == {1}
    endpoints = (await arauto.call("GET", "acme/endpoints"))["data"]
    assert {(endpoint["state"], endpoint["failures"]) for endpoint in endpoints} == {("active", 0)}
