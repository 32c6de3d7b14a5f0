"""Kills a node while it is taking and delivering events, and times its return."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from contextlib import closing

import uvloop

from bench import BenchError
from bench.calls import SETUP_CONNECTIONS, Pool
from bench.load import accepted_ids
from bench.node import Node


def publish_until_killed(node: Node, requests: Sequence[bytes], events: int) -> tuple[set[bytes], float]:
    """Sends SIGKILL once that many are answered, with more on their way. Gives the ids, and when it was."""
    answers: list[bytes] = []
    killed_at = 0.0
    turns = itertools.cycle(requests)

    async def publish() -> None:
        nonlocal killed_at
        with closing(Pool(node.url)) as pool:
            while not killed_at:
                try:
                    answers.append(await pool.send(next(turns)))
                except BenchError, OSError:
                    if not killed_at:
                        raise
                if len(answers) >= events and not killed_at:
                    killed_at = time.time()
                    node.kill()

    async def publish_together() -> None:
        await asyncio.gather(*(publish() for _ in range(SETUP_CONNECTIONS)))

    uvloop.run(publish_together())
    return accepted_ids(answers, 1), killed_at
