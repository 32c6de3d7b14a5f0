import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator

import httpx
import pytest

from arauto.client import AsyncClient, Client, exchange


class Either:
    """Awaits the methods of either client, and reads a list to its end."""

    def __init__(self, client):
        self.client = client

    def __getattr__(self, name):
        method = getattr(self.client, name)

        def blocking(*args, **named):
            result = method(*args, **named)
            return list(result) if isinstance(result, Iterator) else result

        async def call(*args, **named):
            if isinstance(self.client, Client):
                return await asyncio.to_thread(blocking, *args, **named)
            result = method(*args, **named)
            return [each async for each in result] if isinstance(result, AsyncIterator) else await result

        return call


@pytest.fixture(params=[Client, AsyncClient], ids=["sync", "async"])
async def connect(request, monkeypatch):
    """`connect(url, key)` gives each kind of client in turn. Its `sent` has the requests that it made."""
    monkeypatch.setattr(exchange, "_FIRST_WAIT", 0.001)
    opened = []

    def connect(url, key, **options):
        sent = []

        async def keep(request):
            sent.append(request)

        kind, hook = (httpx.Client, sent.append) if request.param is Client else (httpx.AsyncClient, keep)
        opened.append(http := kind(verify=False, trust_env=False, event_hooks={"request": [hook]}))
        either = Either(request.param(url, key, http=http, **options))
        either.sent = sent
        return either

    yield connect
    for http in opened:
        closed = http.close() if request.param is Client else http.aclose()
        if inspect.isawaitable(closed):
            await closed
