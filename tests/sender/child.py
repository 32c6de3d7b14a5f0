"""Scenarios that need a process of their own: python -m tests.sender.child SCENARIO CA_FILE DNS URL [PROXY]."""

import asyncio
import gc
import json
import os
import resource
import sys
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path

import msgspec
import uvloop

from arauto.delivery.addresses import AddressPolicy
from arauto.delivery.sender import Sender
from arauto.delivery.tls import Roots


def new_sender(ca_file, dns, proxy):
    policy = AddressPolicy([ip_network("127.0.0.0/8")], allow_http=True)
    return Sender(policy, Roots(Path(ca_file)), dns_servers=[dns], proxy=proxy)


async def starve(ca_file, dns, url, proxy=None):
    """Attempts with 0, 1, 2… descriptors to spare, so that each step that needs one fails in turn."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    starved, after = [], []
    for spare in range(8):
        sender = new_sender(ca_file, dns, proxy)
        route = sender.route(url, timeout=30_000, response_chars=100)
        taken = []
        with suppress(OSError):
            for _ in range(128):
                taken.append(os.dup(0))
        for _ in range(spare):
            os.close(taken.pop())
        starved += await asyncio.gather(*(sender.post(route, [], b"{}") for _ in range(8)))
        for descriptor in taken:
            os.close(descriptor)
        after.append(await sender.post(route, [], b"{}"))
        await sender.close()
    return {"starved": starved, "after": after}


async def repeat(ca_file, dns, url):
    """What the process holds after each of four equal rounds of mixed attempts."""
    sender = new_sender(ca_file, dns, None)
    rounds = []
    for _ in range(4):
        statuses = set()
        for _ in range(25):
            paths = ["ok"] * 16 + ["error"] * 6 + ["drop", "huge"]
            routes = [sender.route(url + path, timeout=30_000, response_chars=4000) for path in paths]
            outcomes = await asyncio.gather(*(sender.post(route, [], os.urandom(8000)) for route in routes))
            statuses |= {outcome.status_code or 0 for outcome in outcomes}
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        rounds.append(
            {
                "statuses": sorted(statuses),
                "descriptors": len(list(Path("/proc/self/fd").iterdir())),
                "objects": sys.getallocatedblocks(),
                "bytes": pages * resource.getpagesize(),
            }
        )
    await sender.close()
    return rounds


if __name__ == "__main__":
    scenario = {"starve": starve, "repeat": repeat}[sys.argv[1]]
    print(json.dumps(uvloop.run(scenario(*sys.argv[2:])), default=msgspec.structs.asdict))
