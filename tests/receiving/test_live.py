"""The guide's code in four interpreters, and `arauto.receive`, against a running server's deliveries."""

import asyncio
import json

from arauto.clock import Clock
from arauto.guide import LANGUAGES
from arauto.receive import verify
from tests.receiving.forgeries import variations
from tests.receiving.signing import BUILT_IN, CONTRACTS, Signed


async def deliveries(server, receiver, name, algorithm):
    """Each is a name, a request as it arrived with a secret that its receiver may hold, and whether they fit."""
    contract, tenant = CONTRACTS[name], f"{name}-{algorithm}"
    url = receiver.url(f"/{tenant}?z=1&central=0+1&n=%C3%A7")
    client_key = "chave própria" if contract.takes_client_key else None
    await server.tenant(name, tenant)
    own = {"client_key": client_key} if client_key else {"algorithm": algorithm}
    old = await server.endpoint(url, tenant, **own)

    async def deliver(count):
        event = server.sample(tenant)
        event["data"] |= {"text": "Conceição 😀 a/b", "price": 1.5}
        await server.publish(tenant, **event)
        return (await receiver.wait(count, path=f"/{tenant}", seconds=90))[-1]

    def held_with(request, keys):
        return Signed(name, request.headers, request.body, keys["secret"], keys["key_id"], url, client_key)

    before = await deliver(1)
    new = await server.call("POST", f"{old['path']}/rotate-secret", {})
    during = await deliver(2)
    assert (await server.call("POST", f"{old['path']}/test", {}))["ok"]
    test = receiver.at(f"/{tenant}")[-1]
    return [
        *variations(held_with(before, old)),
        *variations(held_with(during, new)),
        ("before the rotation, new secret", held_with(before, new), False),
        ("after the rotation, old secret", held_with(during, old), contract.allows_overlap),
        ("test event", held_with(test, new), True),
    ]


async def test_the_code_accepts_live_deliveries_and_rejects_changed_ones(
    interpreters, start_server, receiver
):
    server = await start_server(clock=Clock())
    endpoints = [(name, algorithm) for name in BUILT_IN for algorithm in CONTRACTS[name].algorithms]
    batches = await asyncio.gather(*(deliveries(server, receiver, *endpoint) for endpoint in endpoints))
    cases = [case for batch in batches for case in batch]
    assert {request.contract for _, request, _ in cases} == set(BUILT_IN)
    assert any(request.secret.startswith("whpk_") for _, request, _ in cases)
    for language in LANGUAGES:
        assert await asyncio.to_thread(interpreters.misjudged, language, cases) == [], language
    for request in (request for _, request, genuine in cases if genuine):
        known = {"url": request.url, "client_key": request.client_key}
        event = verify(request.contract, request.headers, request.body, request.secret, **known)
        assert event.body == json.loads(request.body)
