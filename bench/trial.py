"""One scenario on one server in one contract, and the steps that scenarios are made of."""

import itertools
import math
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError
from bench.authority import Authority
from bench.calls import make_calls
from bench.database import Database
from bench.dialects import Arauto
from bench.latency import Stopwatch
from bench.load import Load
from bench.node import Node
from bench.processes import cpu_seconds, peak_megabytes
from bench.receiver import DRAIN_TIMEOUT_S, Receiver
from bench.samples import Sample
from bench.servers import Server

Figures = dict[str, float | list[float]]

BATCH = 100
WARM_UP_S = 1
WARM_UP_DELIVERIES = 2000
WARM_UP_ROUNDS, STILL_WARMING = 3, 1.5
# The warm-up understates a server's rate.
HEADROOM = 1.25
QUIET_STEP_S, QUIET_CORES, QUIET_MAX_STEPS = 0.2, 0.15, 15


@dataclass(frozen=True)
class Rig:
    """What every trial of a run shares."""

    folder: Path
    authority: Authority
    receiver: Receiver
    seconds: float
    connections: int
    tenants: int
    endpoints: int
    stored: int
    backlog: int
    hanging: int


class Trial:
    def __init__(self, rig: Rig, server: Server, sample: Sample) -> None:
        self.rig = rig
        self.server = server
        self.sample = sample
        self.load = Load(rig.folder, server.url, rig.connections)
        self.wide_tenants: list[str] = []

    @property
    def node(self) -> Node:
        if not isinstance(self.server, Node):
            raise BenchError("This scenario needs a server that the benchmark has started.")
        return self.server

    def add_tenants(
        self, count: int, url: Callable[[int], str], endpoints_each: int = 1, **options: object
    ) -> list[str]:
        # A peer keeps the tenants of earlier trials.
        prefix = f"bench-{secrets.token_hex(4)}"
        tenants = [f"{prefix}-{number}" for number in range(count)]
        dialect, numbers = self.server.dialect, itertools.count()
        make_calls(self.server, dialect.catalog(self.sample))
        make_calls(self.server, (dialect.tenant(tenant, self.sample) for tenant in tenants))
        calls = (dialect.endpoint(each, url(next(numbers)), self.sample) for each in tenants * endpoints_each)
        make_calls(self.server, (call._replace(body=call.body | options) for call in calls))
        return tenants

    def answering(self, behaviour: str | None = None) -> Callable[[int | str], str]:
        """Endpoints' URLs; by default those that answer at once."""
        location = behaviour or ("ok" if self.sample.id_in_header else "body")
        return lambda number: self.rig.receiver.url(location, number)

    def singles(self, tenants: Sequence[str]) -> list[bytes]:
        return [self.server.request(self.server.dialect.publish(tenant, self.sample)) for tenant in tenants]

    def batches(self, tenants: Sequence[str]) -> list[bytes]:
        turns = itertools.cycle(tenants)
        groups = [list(itertools.islice(turns, BATCH)) for _ in range(0, len(tenants), BATCH)]
        return [self.server.request(Arauto.batch(group, self.sample)) for group in groups]

    def enqueue(self, tenants: Sequence[str], events: int) -> set[bytes]:
        """Publishes that many events, rounded up to whole batches, without waiting for them to arrive."""
        return self.load.publish(self.batches(tenants), BATCH, DRAIN_TIMEOUT_S, -(-events // BATCH)).ids

    def deliver(self, requests: Sequence[bytes], count: int, events_each: int = 1, fanout: int = 1) -> float:
        """Sends that many requests and waits for their events. Gives the requests a second, end to end."""
        self.rig.receiver.forget()
        accepted = self.load.publish(requests, events_each, DRAIN_TIMEOUT_S, count)
        return count / (self.rig.receiver.await_arrivals(accepted.ids, fanout).last_at - accepted.first_at)

    def throughput(self, requests: Sequence[bytes], events_each: int = 1, fanout: int = 1) -> Figures:
        """A server may accept far faster than it delivers, so the warm-up's rate bounds what is published."""
        receiver, seconds = self.rig.receiver, self.rig.seconds
        rate = self.deliver(
            requests, max(len(requests), WARM_UP_DELIVERIES // (events_each * fanout)), events_each, fanout
        )
        for _ in range(WARM_UP_ROUNDS):
            earlier, rate = rate, self.deliver(requests, math.ceil(rate * WARM_UP_S), events_each, fanout)
            if rate < earlier * STILL_WARMING:
                break
        self.await_quiet()
        receiver.forget()

        stored, cpu = self.stored_bytes(), self.cpu()
        accepted = self.load.publish(requests, events_each, seconds, math.ceil(rate * seconds * HEADROOM))
        arrivals = receiver.await_arrivals(accepted.ids, fanout)
        self.await_quiet()
        events, took = len(accepted.ids), arrivals.last_at - accepted.first_at
        figures: Figures = {
            "events": events,
            "seconds": took,
            "events_per_s": events / took,
            "deliveries_per_s": arrivals.deliveries / took,
            "attempts_per_s": arrivals.attempts / took,
            "repeated_attempts": arrivals.attempts - arrivals.deliveries,
            "failed_attempts": arrivals.failed_attempts,
        }
        for part, used in self.cpu().items():
            figures[f"{part}_cpu_us_per_event"] = (used - cpu[part]) / events * 1e6
        if self.server.database:
            figures["stored_bytes_per_event"] = (self.stored_bytes() - stored) / events
        return figures | self.memory()

    def stopwatch(self) -> Stopwatch:
        certificate = self.rig.authority.issue(self.rig.folder / "stopwatch.pem", "127.0.0.1")
        return Stopwatch(certificate, self.sample.contract.first_attempt_after / 1000)

    def latency(self, stopwatch: Stopwatch, tenants: Sequence[str], seconds: float) -> Figures:
        requests = self.singles(tenants)
        return {**stopwatch.measure(self.server.url, requests, self.load.serials, WARM_UP_S, seconds)}

    def await_quiet(self) -> None:
        """A server may record attempts well after making them, and that work belongs to the same events."""
        used = sum(self.cpu().values())
        for _ in range(QUIET_MAX_STEPS):
            time.sleep(QUIET_STEP_S)
            before, used = used, sum(self.cpu().values())
            if used - before < QUIET_STEP_S * QUIET_CORES:
                return

    def stored_bytes(self) -> int:
        return Database(self.server.database).size() if self.server.database else 0

    def cpu(self) -> dict[str, float]:
        parts = {"server": self.server.pids, "database": self.server.database_pids}
        return {part: cpu_seconds(pids) for part, pids in parts.items() if pids}

    def memory(self) -> Figures:
        peaks = peak_megabytes(self.server.pids)
        return {"peak_mb": peaks[0], "total_mb": sum(peaks), "peak_mb_by_process": peaks} if peaks else {}
