"""Random lives of a tenant on two nodes, checked against a model of the guarantees after every step."""

import asyncio
import random
from dataclasses import dataclass, field

import pytest

from arauto.clock import HOUR, SECOND
from arauto.store import nodes
from tests.support.api import built_in, iso
from tests.support.marks import both_databases
from tests.support.verifiers import verify
from tests.support.waiting import until

STEPS = 70


@dataclass
class Modelled:
    path: str
    api: str
    secret: str
    ordered: bool
    failing: bool = False
    paused: bool = False
    deleted: bool = False
    # What was published since it was created, in order, and how many of its requests have been checked.
    owed: list = field(default_factory=list)
    checked: int = 0
    arrived: list = field(default_factory=list)
    # Sent when a node crashed, and so allowed to arrive again.
    in_doubt: list = field(default_factory=list)


class Life:
    def __init__(self, start_server, receiver, clock, contract, seed):
        self.start_server, self.receiver, self.clock, self.contract = start_server, receiver, clock, contract
        self.chance = random.Random(seed)
        self.endpoints, self.published, self.began = [], [], clock.now()

    @property
    def node(self):
        return self.chance.choice(self.nodes)

    def pick(self):
        return self.chance.choice([endpoint for endpoint in self.endpoints if not endpoint.deleted])

    async def create(self):
        path, ordered = f"/e{len(self.endpoints)}", self.chance.random() < 0.4
        body = {"url": self.receiver.url(path), "ordered": ordered, "max_concurrency": 2}
        made = await self.node.call("POST", "acme/endpoints", body)
        self.endpoints.append(
            endpoint := Modelled(path, f"acme/endpoints/{made['id']}", made["secret"], ordered)
        )
        self.receiver.answer(lambda _: 500 if endpoint.failing else 200, path=path)

    async def publish(self):
        for _ in range(self.chance.randint(1, 4)):
            id = (await self.node.call("POST", "acme/events", self.sample()))["id"]
            self.published.append(id)
            for endpoint in self.endpoints:
                endpoint.owed.append(id)

    async def fail_or_mend(self):
        endpoint = self.pick()
        endpoint.failing = not endpoint.failing

    async def pause(self):
        await self.node.call("POST", f"{(endpoint := self.pick()).api}/pause")
        endpoint.paused = True

    async def resume(self):
        await self.node.call("POST", f"{(endpoint := self.pick()).api}/resume")
        endpoint.paused = False

    async def delete(self):
        await self.node.call("DELETE", (endpoint := self.pick()).api)
        endpoint.deleted = True
        await self.create()

    async def rotate(self):
        endpoint = self.pick()
        endpoint.secret = (await self.node.call("POST", f"{endpoint.api}/rotate-secret"))["secret"]

    async def jump(self):
        self.clock.instant += self.chance.choice([-HOUR, -SECOND, 40 * SECOND, 400 * SECOND, HOUR, 7 * HOUR])

    async def crash(self):
        """A node loses all that it has in memory, with attempts that were answered and not yet recorded."""
        victim = self.nodes[index := self.chance.randrange(2)]
        lost, settle = [], victim.node.writer.settle
        victim.node.writer.settle = lost.append
        await self.publish()
        await until(lambda: not victim.node.scheduler.dispatcher.sending and victim.node.writer.idle)
        lease = victim.node.worker.lease.number
        victim.node.scheduler.forget_all()
        victim.node.writer.settle = settle
        await victim.stop()
        for result in lost:
            next(e for e in self.endpoints if e.api.endswith(result.endpoint.id)).in_doubt.append(
                result.job.message.id
            )
        self.nodes[index] = await self.start_server()
        assert lease not in [
            member.lease for member in await self.nodes[index].node.database.read(nodes.members)
        ]

    async def settle(self):
        for _ in range(2):
            await asyncio.gather(*(node.drain() for node in self.nodes))

    async def check(self):
        for endpoint in self.endpoints:
            requests = self.receiver.at(endpoint.path)
            for request in requests[endpoint.checked :]:
                assert not (endpoint.paused or endpoint.deleted)
                given = {"headers": request.headers, "body": request.body, "url": "", "now": self.clock.now()}
                assert verify(self.contract, secret=endpoint.secret, **given)
                id = request.headers.get("webhook-id") or request.json["id"]
                if id in endpoint.arrived:
                    endpoint.in_doubt.remove(id)
                elif request.status == 200:
                    if endpoint.ordered and endpoint.arrived and not self.recovering:
                        assert self.published.index(id) > self.published.index(endpoint.arrived[-1])
                    endpoint.arrived.append(id)
            endpoint.checked = len(requests)
            assert self.receiver.most_in_flight[endpoint.path] <= (1 if endpoint.ordered else 2)
            if not endpoint.deleted:
                endpoint.paused = (await self.node.call("GET", endpoint.api))["state"] == "paused"

    async def run(self):
        self.nodes, self.recovering = [await self.start_server(), await self.start_server()], False
        await self.nodes[0].tenant(self.contract)
        self.sample = self.nodes[0].sample
        await self.create()
        await self.create()
        steps = {
            self.publish: 8,
            self.jump: 5,
            self.fail_or_mend: 3,
            self.resume: 3,
            self.pause: 2,
            self.rotate: 2,
        }
        steps |= {self.crash: 1, self.delete: 0.5}
        for step in self.chance.choices(list(steps), list(steps.values()), k=STEPS):
            await step()
            await self.settle()
            await self.check()
        await self.end()

    async def end(self):
        """Whatever happened, mending and recovering leaves each endpoint with every event, once."""
        living = [endpoint for endpoint in self.endpoints if not endpoint.deleted]
        self.clock.instant += 100 * HOUR
        for endpoint in self.endpoints:
            endpoint.failing = endpoint.paused = False
        for endpoint in living:
            await self.node.call("POST", f"{endpoint.api}/resume")
        await self.settle()
        await self.check()
        for endpoint in living:
            found = await self.node.deliveries(endpoint_id=endpoint.api.rpartition("/")[2])
            assert sorted(delivery["event_id"] for delivery in found) == sorted(endpoint.owed)
            delivered = {delivery["event_id"] for delivery in found if delivery["state"] == "delivered"}
            assert delivered <= set(endpoint.arrived)
            ends = (
                {"delivered", "failed"}
                if built_in()[self.contract].holds_while_paused
                else {"delivered", "failed", "cancelled", "skipped"}
            )
            assert {delivery["state"] for delivery in found} <= ends
            await self.node.call("POST", f"{endpoint.api}/recover", {"since": iso(self.began - 100 * HOUR)})
        self.recovering = True
        await self.node.do_chores()
        await self.settle()
        await self.check()
        for endpoint in living:
            assert sorted(endpoint.arrived) == sorted(self.published)
        assert [
            event["id"] for event in (await self.node.call("GET", "acme/events", limit=1000))["data"]
        ] == self.published


@both_databases
@pytest.mark.parametrize(("contract", "seed"), [("codewo", 1), ("safemarketing", 2), ("standard", 3)])
async def test_the_guarantees_hold_through_a_random_life(start_server, receiver, clock, contract, seed):
    await Life(start_server, receiver, clock, contract, seed).run()
