"""Random lives of a tenant on two real processes, checked against a model of the guarantees after every step."""

import asyncio
import random
import time
from dataclasses import dataclass, field

import pytest

from arauto.clock import HOUR, SECOND
from tests.cluster.clocked import SharedClock
from tests.support.api import built_in, instant, iso
from tests.support.verifiers import verify
from tests.support.waiting import until

STEPS = 50
# A change governs the other nodes' attempts within this long.
SPREAD_SECONDS = 1


@dataclass
class Modelled:
    path: str
    id: str
    secret: str
    ordered: bool
    failing: bool = False
    paused: bool = False
    deleted: bool = False
    # What was published since it was created, in order, and how many of its requests have been checked.
    owed: list = field(default_factory=list)
    checked: int = 0
    arrived: list = field(default_factory=list)
    # Not yet recorded when a node was killed, and so allowed to arrive once more.
    in_doubt: list = field(default_factory=list)

    @property
    def api(self):
        return f"acme/endpoints/{self.id}"


class Life:
    def __init__(self, nodes, receiver, clock, contract, seed):
        self.nodes, self.receiver, self.clock, self.contract = nodes, receiver, clock, contract
        self.chance, self.any_node = random.Random(seed), random.Random(seed)
        self.endpoints, self.published, self.began = [], [], clock.now()
        self.changed_at, self.recovering = 0, False
        self.answering = asyncio.Event()
        self.answering.set()

    @property
    def node(self):
        return self.any_node.choice(self.nodes)

    @property
    def living(self):
        return [endpoint for endpoint in self.endpoints if not endpoint.deleted]

    async def change(self, method, action):
        endpoint = self.chance.choice(self.living)
        answer = await self.node.call(method, endpoint.api + action)
        self.changed_at = time.monotonic()
        return endpoint, answer

    async def create(self):
        path, ordered = f"/e{len(self.endpoints)}", len(self.endpoints) % 2 == 1
        body = {"url": self.receiver.url(path), "ordered": ordered, "max_concurrency": 2}
        made = await self.node.call("POST", "acme/endpoints", body)
        self.endpoints.append(endpoint := Modelled(path, made["id"], made["secret"], ordered))

        async def answer(_):
            await self.answering.wait()
            return 500 if endpoint.failing else 200

        self.receiver.answer(answer, path=path)

    async def publish(self):
        for _ in range(self.chance.randint(1, 4)):
            id = (await self.node.call("POST", "acme/events", self.nodes[0].sample()))["id"]
            self.published.append(id)
            for endpoint in self.endpoints:
                endpoint.owed.append(id)

    async def fail_or_mend(self):
        endpoint = self.chance.choice(self.living)
        endpoint.failing = not endpoint.failing

    async def pause(self):
        (await self.change("POST", "/pause"))[0].paused = True

    async def resume(self):
        (await self.change("POST", "/resume"))[0].paused = False

    async def delete(self):
        (await self.change("DELETE", ""))[0].deleted = True
        await self.create()

    async def rotate(self):
        endpoint, answer = await self.change("POST", "/rotate-secret")
        endpoint.secret = answer["secret"]

    async def jump(self, span=None):
        await asyncio.sleep(max(0, self.changed_at + SPREAD_SECONDS - time.monotonic()))
        self.clock.move(
            span or self.chance.choice([-HOUR, -SECOND, 40 * SECOND, 400 * SECOND, HOUR, 7 * HOUR])
        )

    async def crash(self):
        """kill -9, of one node or both, with attempts in flight."""
        self.answering.clear()
        await self.publish()
        for endpoint in self.living:
            pending = await self.node.deliveries(endpoint_id=endpoint.id, state="pending")
            endpoint.in_doubt += [delivery["event_id"] for delivery in pending]
        victims = self.chance.sample(self.nodes, self.chance.randint(1, 2))
        for victim in victims:
            victim.kill()
        self.answering.set()
        await asyncio.gather(*(victim.start() for victim in victims))

    async def nothing_is_due(self):
        for endpoint in self.living:
            pending = await self.nodes[0].deliveries(endpoint_id=endpoint.id, state="pending")
            pending.sort(key=lambda delivery: int(delivery["id"]))
            if any(
                instant(each["next_attempt_at"]) <= self.clock.now()
                for each in pending[: endpoint.ordered or None]
            ):
                return False
        return not self.receiver.in_flight.total()

    async def check(self):
        await until(self.nothing_is_due, 60)
        for endpoint in self.endpoints:
            requests = self.receiver.at(endpoint.path)
            for request in requests[endpoint.checked :]:
                self.check_request(endpoint, request)
            endpoint.checked = len(requests)
            assert self.receiver.most_in_flight[endpoint.path] <= (1 if endpoint.ordered else 2)
            if not endpoint.deleted:
                endpoint.paused = (await self.node.call("GET", endpoint.api))["state"] == "paused"

    def check_request(self, endpoint, request):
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

    async def run(self):
        await self.nodes[0].tenant(self.contract)
        await self.create()
        await self.create()
        weights = {self.publish: 14, self.jump: 10, self.fail_or_mend: 7, self.resume: 7, self.pause: 4}
        weights |= {self.rotate: 4, self.crash: 2, self.delete: 2}
        steps = [step for step, count in weights.items() for _ in range(count)]
        for step in self.chance.sample(steps, STEPS):
            await step()
            await self.check()
        await self.mend()
        await self.recover()

    async def mend(self):
        for endpoint in self.living:
            endpoint.failing = endpoint.paused = False
            await self.node.call("POST", f"{endpoint.api}/resume")
        await self.check()
        await self.jump(100 * HOUR)
        await self.check()
        ends = {"delivered", "failed"}
        if not built_in()[self.contract].holds_while_paused:
            ends |= {"cancelled", "skipped"}
        for endpoint in self.living:
            found = await self.node.deliveries(endpoint_id=endpoint.id)
            assert sorted(delivery["event_id"] for delivery in found) == sorted(endpoint.owed)
            assert {each["event_id"] for each in found if each["state"] == "delivered"} <= set(
                endpoint.arrived
            )
            assert {delivery["state"] for delivery in found} <= ends

    async def recover(self):
        """Whatever happened, a recovery leaves each endpoint with every event."""
        self.recovering = True
        for endpoint in self.living:
            await self.node.call("POST", f"{endpoint.api}/recover", {"since": iso(self.began - 100 * HOUR)})
            await until(lambda: self.has_recovered(endpoint))  # noqa: B023
        await self.check()
        for endpoint in self.living:
            assert sorted(endpoint.arrived) == sorted(self.published)
        feed = (await self.node.call("GET", "acme/events", limit=1000))["data"]
        assert [event["id"] for event in feed] == self.published

    async def has_recovered(self, endpoint):
        return (await self.node.call("GET", f"{endpoint.api}/recoveries"))["data"][0]["state"] == "done"


@pytest.mark.parametrize(
    ("dialect", "contract", "seed"),
    [("postgres", "codewo", 1), ("sqlite", "safemarketing", 2), ("postgres", "standard", 3)],
)
async def test_the_guarantees_hold_through_a_random_life(start_process, receiver, tmp_path, contract, seed):
    clock = SharedClock.create(tmp_path / "clock")
    nodes = await asyncio.gather(
        *(start_process(lease="3s", options={"command": clock.command}) for _ in range(2))
    )
    await Life(nodes, receiver, clock, contract, seed).run()
