from contextlib import AsyncExitStack

import pytest
from svix.api import SvixAsync, SvixOptions


@pytest.fixture
async def connect():
    """Makes the published Python client for a server. Its `calls` are the (method, path) of what succeeded."""
    async with AsyncExitStack() as stack:

        def connect(server, token=None):
            client = SvixAsync(token or server.key, SvixOptions(server_url=server.url, retry_schedule=[]))
            client.calls = []

            async def note(response):
                if response.is_success:
                    client.calls.append((response.request.method, response.request.url.path))

            client._httpx_client.event_hooks["response"].append(note)
            stack.push_async_callback(client._httpx_client.aclose)
            return client

        yield connect


@pytest.fixture
def svix(arauto, connect):
    return connect(arauto)
