"""The published JavaScript package drives every operation that it has a method for; see tour.mjs."""

import asyncio
import json
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest

from tests.support.marks import both_databases
from tests.svix.operations import IN_NO_SDK, not_called


@both_databases
@pytest.mark.parametrize("sdk", ["svix", "svix-1"])
async def test_every_operation(arauto, receiver, sdk):
    script, calls = Path(__file__).with_name("tour.mjs"), []
    tour = await asyncio.create_subprocess_exec(
        "node", script, sdk, arauto.url, arauto.key, receiver.url(), stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    async for line in tour.stdout:
        if calls := json.loads(line).get("calls", []):
            break
        await arauto.do_chores()
        received = [{"headers": each.headers, "body": each.body.decode()} for each in receiver.requests]
        tour.stdin.write(json.dumps(received).encode() + b"\n")
    _, errors = await tour.communicate()
    assert tour.returncode == 0, errors.decode()
    assert not_called(calls) == IN_NO_SDK
