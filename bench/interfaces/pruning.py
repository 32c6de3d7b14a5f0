"""Retention: how fast it deletes at rest, and whether it gains on a flood of publishes."""

import asyncio
import time
from collections.abc import Iterator

from arauto.client import Client
from arauto.clock import DAY, Clock
from arauto.service import retention
from arauto.service.running import run_node
from bench.database import Database
from bench.dialects import Arauto
from bench.history import count_events
from bench.interfaces.figures import Figure
from bench.interfaces.inputs import order, sample
from bench.interfaces.rig import Rig, require, settings_beside
from bench.node import Node
from bench.receiver import Receiver, run_receiver

_BACKLOGS = ((4_000, 1), (40_000, 1), (1_000, 100))
_TENANTS = [f"shop-{n}" for n in range(100)]


class _NextYear(Clock):
    def now(self) -> int:
        return super().now() + 365 * DAY


def prune(rig: Rig) -> Iterator[Figure]:
    """Each event has an idempotency key, a delivery and an attempt."""
    with run_receiver(rig.folder, rig.authority) as receiver, rig.server() as (node, client):
        _add_tenants(client, receiver)
        usual = None
        for count, size in _BACKLOGS:
            event = {"type": "order.paid", "data": order(size)}
            receiver.forget()
            published = client.publish_many(event | {"tenant": _TENANTS[n % 100]} for n in range(count))
            receiver.await_arrivals({each.id.encode() for each in published}, 1)
            node.stop()
            figure = Figure(
                f"deleted, {count:,} × {size} KB", count / asyncio.run(_purge(node)), "events/s", usual
            )
            require(not count_events(Database(node.database)), "Retention left events behind.")
            usual = usual or figure
            yield figure
            node.start()


async def _purge(node: Node) -> float:
    async with run_node(settings_beside(node), _NextYear()) as beside:
        start = time.perf_counter()
        while await retention.purge_events(beside):
            pass
        return time.perf_counter() - start


def _add_tenants(client: Client, receiver: Receiver, contract: str = "standard") -> None:
    for tenant in _TENANTS:
        client.put_tenant(tenant, contract=contract)
        client.create_endpoint(tenant, receiver.url("ok", tenant))


def keep_up(rig: Rig) -> Iterator[Figure]:
    """A flood fills the history. The window is then cut to a second, and the flood comes again."""
    contract = rig.folder / "contracts" / "brief.toml"
    contract.parent.mkdir()
    singles = [Arauto().publish(tenant, sample()) for tenant in _TENANTS]
    with run_receiver(rig.folder, rig.authority) as receiver:
        for name, calls, each in (
            ("single", singles, 1),
            ("batches", [Arauto.batch(_TENANTS, sample())], 100),
        ):
            contract.write_text('extends = "standard"\n')
            with rig.server("--contracts-dir", str(contract.parent)) as (node, client):
                _add_tenants(client, receiver, "brief")
                database, seconds = Database(node.database), 2 * rig.seconds
                receiver.forget()
                before = rig.flood(node, calls, each, 2 * seconds).ids
                receiver.await_arrivals(before, 1)
                yield (
                    free := Figure(f"{name}: accepted, none to delete", len(before) / 2 / seconds, "events/s")
                )

                node.stop()
                contract.write_text('extends = "standard"\n[history]\nkeep = "1s"\n')
                node.start()
                stored, start = _await_deletion(database), time.monotonic()
                added = len(rig.flood(node, calls, each, seconds).ids)
                deleted, seconds = stored + added - count_events(database), time.monotonic() - start
                yield (accepted := Figure(f"{name}: accepted", added / seconds, "events/s", free))
                yield Figure(f"{name}: deleted meanwhile", deleted / seconds, "events/s", accepted)


def _await_deletion(database: Database) -> int:
    """How many events are left just after retention has begun."""
    stored, deadline = count_events(database), time.monotonic() + 30
    while (left := count_events(database)) == stored:
        require(time.monotonic() < deadline, "Retention did not begin.")
        time.sleep(0.03)
    return left
