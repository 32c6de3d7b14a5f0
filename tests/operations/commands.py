"""Runs `arauto db` in this process, and fills a database for it."""

import asyncio
from functools import cache

from typer.testing import CliRunner

from arauto.cli import build
from arauto.service import answers
from arauto.store.opening import connected
from tests.support.api import SECRET_KEY

_app = cache(build)


async def db(*arguments, database, secret_key=SECRET_KEY, **variables):
    """What the command printed. Raises what it raised."""
    variables |= {"database": database, "secret_key": secret_key}
    own = {f"ARAUTO_{name.upper()}": value for name, value in variables.items()}
    words = ["db", *map(str, arguments)]
    result = await asyncio.to_thread(CliRunner().invoke, _app(), words, env=own, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


async def query(location, sql):
    async with connected(str(location)) as database:
        return [tuple(row) for row in await database.write(lambda tx: tx.all(sql))]


async def kept_answer(arauto, body):
    async def work():
        return answers.Answer(200, body)

    return (await answers.once(arauto.node, [b"key"], b"request", work)).body


async def fill(arauto, receiver):
    """Leaves one delivery made, one waiting for its retry, and a value in every sealed column."""
    endpoint = await arauto.endpoint(receiver.url(), headers={"X-Token": "hunter2"})
    receiver.answer(200, 500, 200)
    for _ in range(2):
        await arauto.publish(data={"t": "ação 😱", "a": "\0"})
        await arauto.drain()
    link = await arauto.call("POST", "acme/portal-links", {"role": "view", "user": {"id": "ana"}})
    await kept_answer(arauto, b"first")
    return endpoint, link
