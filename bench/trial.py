"""One scenario on one server in one contract, and the steps that scenarios are made of."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.authority import Authority
from bench.calls import make_calls
from bench.dialects import Arauto
from bench.latency import Stopwatch
from bench.load import Load
from bench.processes import cpu_seconds, peak_megabytes
from bench.receiver import DRAIN_TIMEOUT_S, Receiver
from bench.samples import Sample
from bench.servers import Server

Figures = dict[str, float | list[float]]

BATCH = 100
WARM_UP_S = 1
# Bounds the ids held in memory, and the backlog, while a database is filled.
FILL_STEP = 200_000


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

    def add_tenants(
        self, count: int, url: Callable[[int], str], endpoints_each: int = 1, **options: object
    ) -> list[str]:
        # A peer keeps the tenants of earlier trials.
        prefix = f"bench-{secrets.token_hex(4)}"
        tenants = [f"{prefix}-{number}" for number in range(count)]
        dialect, numbers = self.server.dialect, itertools.count()
        make_calls(self.server, (dialect.tenant(tenant, self.sample) for tenant in tenants))
        calls = (dialect.endpoint(each, url(next(numbers)), self.sample) for each in tenants * endpoints_each)
        make_calls(self.server, (call._replace(body=call.body | options) for call in calls))
        return tenants

    def answering(self, behaviour: str | None = None) -> Callable[[int], str]:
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

    def fill(self, tenants: Sequence[str], events: int) -> None:
        for done in range(0, events, FILL_STEP):
            self.rig.receiver.forget()
            self.rig.receiver.await_arrivals(self.enqueue(tenants, min(FILL_STEP, events - done)), 1)

    def throughput(self, requests: Sequence[bytes], events_each: int = 1, fanout: int = 1) -> Figures:
        server, receiver = self.server, self.rig.receiver
        receiver.forget()
        warm_up = self.load.publish(requests, events_each, WARM_UP_S)
        receiver.await_arrivals(warm_up.ids, fanout)
        receiver.forget()

        stored, cpu = server.stored_bytes(), self.cpu()
        accepted = self.load.publish(requests, events_each, self.rig.seconds)
        arrivals = receiver.await_arrivals(accepted.ids, fanout)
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
        if server.database:
            figures["stored_bytes_per_event"] = (server.stored_bytes() - stored) / events
        return figures | self.memory()

    def stopwatch(self) -> Stopwatch:
        return Stopwatch(self.rig.authority.issue(self.rig.folder / "stopwatch.pem", "127.0.0.1"))

    def latency(self, stopwatch: Stopwatch, tenants: Sequence[str], seconds: float) -> Figures:
        requests = self.singles(tenants)
        return {**stopwatch.measure(self.server.url, requests, self.load.serials, WARM_UP_S, seconds)}

    def cpu(self) -> dict[str, float]:
        parts = {"server": self.server.pids, "database": self.server.database_pids}
        return {part: cpu_seconds(pids) for part, pids in parts.items() if pids}

    def memory(self) -> Figures:
        peaks = peak_megabytes(self.server.pids)
        return {"peak_mb": peaks[0], "peak_mb_by_process": peaks} if peaks else {}
