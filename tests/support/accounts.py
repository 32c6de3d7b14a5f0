"""One server for a whole module, and a tenant of its own for each test.

A module imports nothing but `shared` (`pytestmark = shared`); its folder's conftest imports the fixtures.
The clock is shared too, and only moves forward.
"""

import itertools
import logging
from pathlib import Path

import pytest
import pytest_asyncio

from tests.support.api import built_in, instant, iso
from tests.support.receiver import Receiver
from tests.support.server import Server, StillClock, settings_for
from tests.support.verifiers import verify

shared = pytest.mark.asyncio(loop_scope="module")
_numbers = itertools.count(1)


class Account:
    """A tenant with one endpoint, whose requests arrive at a path of its own."""

    def __init__(self, server, contract, tenant):
        self.server, self.contract, self.tenant = server, contract, tenant
        self.receiver, self.clock = server.receiver, server.clock
        self.path = f"/hook-{next(_numbers)}"
        self.url = self.receiver.url(self.path)
        self.drain, self.advance = server.drain, server.advance

    async def register(self, query="", **fields):
        self.endpoint = await self.server.endpoint(fields.pop("url", self.url + query), self.tenant, **fields)
        self.secret = self.endpoint["secret"]
        return self

    async def another(self, **fields):
        """A second endpoint of the same tenant."""
        return await Account(self.server, self.contract, self.tenant).register(**fields)

    async def call(self, method, path="", body=None, **options):
        return await self.server.call(method, f"{self.tenant}/{path}".rstrip("/"), body, **options)

    async def refused(self, status=422, **fields):
        """The problem that another endpoint with these fields is refused with."""
        return await self.call("POST", "endpoints", {"url": f"{self.url}-2"} | fields, expect=status)

    async def act(self, action, expect=None, **body):
        return await self.server.call("POST", f"{self.endpoint['path']}/{action}", body, expect=expect)

    async def read(self, part="", **options):
        return await self.server.call("GET", f"{self.endpoint['path']}/{part}".rstrip("/"), **options)

    async def change(self, expect=None, **fields):
        return await self.server.call("PATCH", self.endpoint["path"], fields, expect=expect)

    async def delete(self):
        await self.server.call("DELETE", self.endpoint["path"], expect=204)

    def answer(self, *script):
        self.receiver.answer(*script, path=self.path)

    def hold(self, then=200):
        return self.receiver.hold(then, path=self.path)

    async def wait(self, count=1):
        return await self.receiver.wait(count, path=self.path)

    @property
    def got(self):
        return self.receiver.at(self.path)

    @property
    def ids(self):
        """The event ids that the receiver has seen, in order of arrival."""
        return [request.headers.get("webhook-id") or request.json["id"] for request in self.got]

    def sample(self, type=None):
        return self.server.sample(self.tenant, type)

    async def publish(self, **fields):
        """Publishes, lets whatever is due be sent, and gives the event's id."""
        id = await self.server.publish(self.tenant, **fields)
        await self.drain()
        return id

    async def publish_many(self, count):
        return await self.server.publish_many(count, self.tenant)

    async def send(self, **fields):
        """The one request that an event leads to."""
        before = len(self.got)
        await self.publish(**fields)
        (request,) = self.got[before:]
        return request

    async def deliveries(self, **filters):
        return await self.server.deliveries(self.tenant, endpoint_id=self.endpoint["id"], **filters)

    async def states(self):
        return await self.server.states(self.tenant, endpoint_id=self.endpoint["id"])

    async def newest(self):
        """The newest delivery, with its attempts."""
        return await self.call("GET", f"deliveries/{(await self.deliveries())[0]['id']}")

    async def next_wait(self):
        return instant((await self.deliveries())[0]["next_attempt_at"]) - self.clock.now()

    async def retry(self):
        """Moves the clock to the newest delivery's next attempt, and gives the wait."""
        await self.advance(wait := await self.next_wait())
        return wait

    async def exhaust(self):
        """Lets the newest delivery use all its attempts, and gives the waits between them."""
        waits = []
        while (await self.deliveries())[0]["state"] == "pending":
            waits.append(await self.retry())
        return waits

    async def resend(self, delivery, expect=202):
        answer = await self.call("POST", f"deliveries/{delivery['id']}/resend", expect=expect)
        await self.drain()
        return answer

    async def recover(self, since=0, **range):
        """The recovery, once it has ended and what it queued has been attempted."""
        recovery = await self.act("recover", 202, since=iso(since), **range)
        await self.server.do_chores()
        return await self.read(f"recoveries/{recovery['id']}")

    def verifies(self, request, secret=None, *, body=None, scheme=None, **given):
        return verify(
            scheme or self.contract,
            headers=request.headers,
            body=body or request.body,
            secret=secret or self.secret,
            **{"url": self.endpoint["url"], "now": self.clock.now()} | given,
        )


def catalog(contract):
    return built_in()[contract].event_types


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=["sqlite", "postgres"])
async def server(request, authority, ca_file, tmp_path_factory):
    cluster = request.getfixturevalue("cluster") if request.param == "postgres" else None
    database = cluster.create_database() if cluster else str(tmp_path_factory.mktemp("shared") / "arauto.db")
    settings = settings_for(database, ca_file) | {"contracts_dir": Path(__file__).with_name("contracts")}
    async with Receiver(authority) as receiver:
        server = Server(settings, StillClock())
        server.receiver = receiver
        try:
            yield await server.start()
        finally:
            await server.stop()
    if cluster:
        cluster.drop_database(database)


@pytest_asyncio.fixture(loop_scope="module")
async def account(server, caplog):
    """`await account("codewo", **endpoint_fields)`. Its endpoints are deleted after the test."""
    tenants = []

    async def open(contract="standard", **fields):
        tenants.append(tenant := f"tenant-{next(_numbers)}")
        await server.tenant(contract, tenant)
        return await Account(server, contract, tenant).register(**fields)

    yield open
    for tenant in tenants:
        for endpoint in (await server.call("GET", f"{tenant}/endpoints"))["data"]:
            await server.call("DELETE", f"{tenant}/endpoints/{endpoint['id']}")
    server.receiver.requests.clear()
    records = caplog.get_records("call") + caplog.records
    assert not [record.getMessage() for record in records if record.levelno >= logging.ERROR]
