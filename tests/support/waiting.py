"""Waiting for a condition, with a deadline generous enough for a loaded machine."""

import asyncio
import inspect
import time


async def until(condition, seconds=30):
    """The first true value of `condition`, which may be async."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, (
            f"Not true within {seconds} s: {inspect.getsource(condition).strip()}"
        )
        await asyncio.sleep(pause)
        pause = min(0.05, pause * 2)
