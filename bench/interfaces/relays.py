"""`arauto relay --once` on a backlog in an outbox or a real broker, against `publish_many`."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial

import psycopg

from arauto import outbox
from bench.database import Database
from bench.history import count_events
from bench.interfaces.figures import Figure, seconds_of
from bench.interfaces.inputs import order
from bench.interfaces.publishing import BACKLOGS
from bench.interfaces.rig import Rig, command, require
from bench.samples import encode
from tests.support.postgres import Cluster

# Makes a source that holds that many events of that size, and gives its address.
_Fill = Callable[[int, int], str]


def from_outbox(rig: Rig) -> Iterator[Figure]:
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(durable=True)) if rig.engine == "postgres" else None
        writes = []

        def fill(count: int, size: int) -> str:
            source = cluster.create_database() if cluster else str(rig.folder / f"outbox-{count}.db")
            with closing(psycopg.connect(source) if cluster else sqlite3.connect(source)) as connection:
                outbox.create_table(connection)
                write = partial(outbox.publish, connection, "acme", "order.paid", order(size))
                writes.append(
                    Figure(f"outbox.publish, {count:,} × {size} KB", 1e6 * seconds_of(write, count), "µs")
                )
                connection.commit()
            return source

        yield from _relay(rig, fill)
        yield from writes[1:]


def from_broker(rig: Rig, kind: str) -> Iterator[Figure]:
    from tests.brokers.brokers import BROKERS

    broker = BROKERS[kind](rig.folder)

    def fill(count: int, size: int) -> str:
        name, body = f"backlog-{count}", encode({"tenant": "acme", "type": "order.paid", "data": order(size)})
        asyncio.run(broker.create(name))
        asyncio.run(broker.send(name, [body] * count))
        return str(broker.source(name))

    try:
        asyncio.run(broker.start())
        yield from _relay(rig, fill)
    finally:
        broker.kill()


def _relay(rig: Rig, fill: _Fill) -> Iterator[Figure]:
    with rig.server() as (node, client):
        client.put_tenant("acme")
        database = Database(node.database)
        yield Figure("relay, one event", command(node, "relay", fill(1, 1), "--once").seconds, "s")
        for count, size in BACKLOGS:
            name = f"{count:,} × {size} KB"
            events = [{"tenant": "acme", "type": "order.paid", "data": order(size)}] * count
            took = seconds_of(partial(client.publish_many, events))
            yield (direct := Figure(f"publish_many, {name}", took, "s"))
            stored = count_events(database)
            cost = command(node, "relay", fill(count, size), "--once")
            require(count_events(database) == stored + count, f"The relay left events out: {cost.output}")
            yield Figure(f"relay, {name}", cost.seconds, "s", direct)
            yield Figure(f"relay, {name}", cost.cpu_seconds, "s of CPU")
            yield Figure(f"relay, {name}", cost.megabytes, "MB at most")
