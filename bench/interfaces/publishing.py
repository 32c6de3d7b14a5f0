"""The ways to publish over HTTP, each against the plain route. No tenant has an endpoint."""

import http.client
import json
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from secrets import token_hex
from urllib.parse import urlsplit

from bench.calls import make_calls
from bench.dialects import DIALECTS, Call
from bench.interfaces.figures import Figure, seconds_of
from bench.interfaces.inputs import SIZES, order, sample
from bench.interfaces.rig import Rig, command, require
from bench.node import Node
from bench.samples import encode

# Events, and kilobytes in each.
BACKLOGS = ((4_000, 1), (40_000, 1), (1_000, 100))
_CALLS = 200


def client(rig: Rig) -> Iterator[Figure]:
    with rig.server() as (node, client), closing(_connect(node)) as bare:
        client.put_tenant("acme")
        for size in SIZES:
            event = {"type": "order.paid", "data": order(size)}
            plain = Figure(
                f"http.client, {size} KB", 1e3 * seconds_of(partial(_post, bare, node, event), _CALLS), "ms"
            )
            took = seconds_of(partial(client.publish, "acme", **event), _CALLS)
            yield from (plain, Figure(f"publish, {size} KB", 1e3 * took, "ms", plain))
        usual = None
        for count, size in BACKLOGS:
            events = [{"tenant": "acme", "type": "order.paid", "data": order(size)}] * count
            used = time.process_time()
            took = seconds_of(partial(client.publish_many, events))
            name, cpu = f"publish_many, {count:,} × {size} KB", time.process_time() - used
            figure = Figure(name, took, "s", usual)
            usual = usual or figure
            yield from (figure, Figure(name, cpu, "s of CPU"))


def _connect(node: Node) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urlsplit(node.url).netloc, timeout=30)


def _post(connection: http.client.HTTPConnection, node: Node, event: dict[str, object]) -> None:
    body = encode(event | {"idempotency_key": token_hex(16)})
    connection.request("POST", "/v1/tenants/acme/events", body, {"Authorization": f"Bearer {node.key}"})
    answer = connection.getresponse()
    require(answer.read() and answer.status == 202, f"A publish was answered with {answer.status}.")


def svix(rig: Rig) -> Iterator[Figure]:
    with rig.server() as (node, client):

        def rate(name: str, call: Call, versus: Figure | None = None) -> Figure:
            accepted = rig.flood(node, [call])
            return Figure(name, len(accepted.ids) / (time.time() - accepted.first_at), "events/s", versus)

        make_calls(node, [DIALECTS["svix"].tenant("shop", sample())])
        (tenant,) = client.list_tenants()
        rig.flood(node, [DIALECTS["svix"].publish("shop", sample())], seconds=0.5)
        for size in SIZES:
            event = sample(size)
            yield (native := rate(f"native, {size} KB", DIALECTS["arauto"].publish(tenant.id, event)))
            yield rate(f"message by id, {size} KB", DIALECTS["svix"].publish(tenant.id, event), native)
            yield rate(f"message by uid, {size} KB", DIALECTS["svix"].publish("shop", event), native)


def cli(rig: Rig) -> Iterator[Figure]:
    with rig.server() as (node, client):
        client.put_tenant("acme")
        one = ("publish", "--tenant", "acme", "--type", "order.paid", "--data", "{}")
        command(node, *one)
        yield Figure("arauto publish, one event", command(node, *one).seconds, "s")
        usual = None
        for count, size, escaped in (*((*each, False) for each in BACKLOGS), (*BACKLOGS[-1], True)):
            data = json.dumps(order(size), ensure_ascii=escaped)
            file = rig.folder / f"{count}-{escaped}.jsonl"
            with file.open("w") as lines:
                for n in range(count):
                    lines.write(
                        f'{{"tenant": "acme", "type": "order.paid", "data": {{"n": {n}, {data[1:]}}}\n'
                    )
            cost = command(node, "publish", file)
            require(cost.output.startswith(f"{count} published"), cost.output)
            name = f"arauto publish, {count:,} × {size} KB" + (", \\u escapes" if escaped else "")
            took = Figure(name, cost.seconds, "s", usual)
            usual = usual or took
            yield from (took, Figure(name, cost.cpu_seconds, "s of CPU"))
