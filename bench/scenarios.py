"""What is measured. Each function is a scenario, and its docstring is its line in `--help`."""

import statistics
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from bench import BenchError, history
from bench.arrivals import first_served
from bench.crash import publish_until_killed
from bench.database import Database
from bench.node import run_node
from bench.receiver import ORIGINS
from bench.trial import BATCH, Figures, Trial

FANOUT = 10
# The invoice's six lines take 540 bytes.
LARGE_TIMES = 185
TURNS, TURN_EVENTS = 10, 8_000
IDLE_SETTLE_S = 2
# Linux counts CPU time in steps of 10 ms, which over this long is a tenth of the target.
IDLE_MIN_S = 10
CRASH_EVENTS_PER_TENANT = 20
# At five a second, they last until well after the kill.
CLUSTER_EVENTS_PER_TENANT = 80
SPREAD_TIMEOUT_S = 60
# Longer than the standard contract's timeout of 15 s, so that a wave of timeouts falls inside the run.
ISOLATION_MIN_S = 20
HANGING_PER_TENANT = 10
HANGING_EVENTS_PER_TENANT = 100


def single(trial: Trial) -> Figures:
    """one event a request, one endpoint a tenant"""
    return _one_each(trial, trial.answering())


def batch(trial: Trial) -> Figures:
    """batches of 100 events, spread over the tenants"""
    tenants = trial.add_tenants(trial.rig.tenants, trial.answering())
    return trial.throughput(trial.batches(tenants), events_each=BATCH)


def fanout(trial: Trial) -> Figures:
    """each event goes to 10 endpoints"""
    tenants = trial.add_tenants(trial.rig.tenants, trial.answering(), FANOUT)
    return trial.throughput(trial.singles(tenants), fanout=FANOUT)


def latency(trial: Trial) -> Figures:
    """p50 and p99 from publish to arrival at 200 events/s"""
    with closing(trial.stopwatch()) as stopwatch:
        tenants = trial.add_tenants(trial.rig.tenants, stopwatch.url)
        return trial.latency(stopwatch, tenants, trial.rig.seconds)


def large(trial: Trial) -> Figures:
    """as single, with invoices of 100 KB"""
    data = trial.sample.data
    trial.sample = replace(trial.sample, data=data | {"lines": data["lines"] * LARGE_TIMES})
    return single(trial)


def wide(trial: Trial) -> Figures:
    """--endpoints endpoints, each of its own tenant, on 500 origins"""
    return trial.throughput(trial.singles(_add_wide(trial)))


def slow(trial: Trial) -> Figures:
    """receivers take 200 ms"""
    return _one_each(trial, trial.answering("slow"))


def failing(trial: Trial) -> Figures:
    """30% of attempts get a 500"""
    figures = _one_each(trial, trial.answering("failing"))
    # Waiting for every retry would take minutes, so the run ends when each event has had an attempt.
    return {name: value for name, value in figures.items() if "attempts" in name or "peak" in name}


def stored(trial: Trial) -> Figures:
    """as single, with --stored events already delivered"""
    node, url = trial.node, trial.answering()
    database = Database(node.database or "")
    if not history.count_events(database):
        tenants = trial.add_tenants(trial.rig.tenants, url)
        trial.deliver(trial.singles(tenants), history.SEED_EVENTS)
    node.stop()
    tenants = history.adopt_tenants(database, url(""))
    history.multiply(database, trial.sample.contract, trial.rig.stored)
    already: Figures = {"already_stored": history.count_events(database)}
    node.start()
    requests = trial.singles(tenants)
    figures = already | trial.throughput(requests)
    with run_node(node.engine, trial.rig.authority.file, node.flags) as empty:
        other = Trial(trial.rig, empty, trial.sample)
        others = other.singles(other.add_tenants(trial.rig.tenants, url))
        other.throughput(others)
        # Turn by turn, since the machine's speed drifts.
        ratios = [
            trial.deliver(requests, TURN_EVENTS) / other.deliver(others, TURN_EVENTS) for _ in range(TURNS)
        ]
    return figures | {"events_per_s_over_empty": statistics.geometric_mean(ratios)}


def idle(trial: Trial) -> Figures:
    """CPU at rest with --endpoints endpoints that have each had a delivery"""
    if not trial.wide_tenants:
        tenants = _add_wide(trial)
        trial.deliver(trial.singles(tenants), len(tenants))
    time.sleep(IDLE_SETTLE_S)
    seconds, before = max(trial.rig.seconds, IDLE_MIN_S), trial.cpu()
    time.sleep(seconds)
    shares: Figures = {
        f"{part}_cpu_percent": (used - before[part]) / seconds * 100 for part, used in trial.cpu().items()
    }
    return shares | trial.memory()


def start(trial: Trial) -> Figures:
    """from launch on an empty database to a 200 from /readyz"""
    return {"start_s": trial.node.start_seconds} | trial.memory()


def crash(trial: Trial) -> Figures:
    """from kill -9 under load, and a restart, until every endpoint is served again"""
    node, receiver = trial.node, trial.rig.receiver
    # Five deliveries a second for each endpoint, so that all have some waiting at the kill.
    tenants = trial.add_tenants(trial.rig.tenants, trial.answering("slow"), max_concurrency=1)
    receiver.forget()
    ids, killed_at = publish_until_killed(
        node, trial.singles(tenants), len(tenants) * CRASH_EVENTS_PER_TENANT
    )
    node.stop()
    node.start()
    ready_at = time.time()
    arrivals = receiver.await_arrivals(ids, 1)
    served = first_served(receiver.log(), after=ready_at)
    if not served:
        raise BenchError("No delivery was waiting at the kill.")
    return {
        "events": len(ids),
        "ready_s": ready_at - killed_at,
        "first_attempt_s": min(served) - killed_at,
        "resumed_s": max(served) - killed_at,
        "endpoints_resumed": len(served),
        "all_arrived_s": arrivals.last_at - killed_at,
    }


def cluster(trial: Trial) -> Figures:
    """two nodes join a busy one, which is then killed: until work has spread, and until all is served again"""
    first, receiver = trial.node, trial.rig.receiver
    tenants = trial.add_tenants(trial.rig.tenants, trial.answering("slow"), max_concurrency=1)
    receiver.forget()
    ids = trial.enqueue(tenants, len(tenants) * CLUSTER_EVENTS_PER_TENANT)
    loads = "SELECT count(*) FROM schedules WHERE lease IS NOT NULL GROUP BY lease"
    with first.twin("second"), first.twin("third"):
        joined_at = time.time()
        while sum(held >= len(tenants) / 5 for (held,) in Database(first.database or "").run(loads)) < 3:
            if time.time() - joined_at > SPREAD_TIMEOUT_S:
                raise BenchError("The endpoints did not spread over three nodes.")
            time.sleep(0.1)
        killed_at = time.time()
        first.kill()
        arrivals = receiver.await_arrivals(ids, 1)
    # Past the requests that were at the receiver at the kill.
    served = first_served(receiver.log(), after=killed_at + 1)
    if len(served) < len(tenants):
        raise BenchError("Some endpoints had no delivery waiting at the kill.")
    return {
        "events": len(ids),
        "spread_s": killed_at - joined_at,
        "resumed_s": max(served) - killed_at,
        "repeated_attempts": arrivals.attempts - arrivals.deliveries,
    }


def isolation(trial: Trial) -> Figures:
    """a healthy tenant's latency beside a capped endpoint's --backlog and --hanging endpoints"""
    rig = trial.rig
    capped = trial.add_tenants(1, trial.answering("slow"), max_concurrency=1)
    hung = trial.add_tenants(
        -(-rig.hanging // HANGING_PER_TENANT), trial.answering("hanging"), HANGING_PER_TENANT
    )
    with closing(trial.stopwatch()) as stopwatch:
        healthy = trial.add_tenants(1, stopwatch.url)
        backlog = len(trial.enqueue(capped, rig.backlog))
        trial.enqueue(hung, len(hung) * HANGING_EVENTS_PER_TENANT)
        rig.receiver.forget()
        figures = trial.latency(stopwatch, healthy, max(rig.seconds, ISOLATION_MIN_S))
    served, hangs = rig.receiver.count("slow"), rig.receiver.count("hanging")
    if not served or not hangs:
        raise BenchError(f"The bad neighbours were not served: {served} capped and {hangs} hanging attempts.")
    return figures | {"backlog": backlog, "capped_attempts": served, "hung_attempts": hangs} | trial.memory()


def _one_each(trial: Trial, url: Callable[[int], str]) -> Figures:
    return trial.throughput(trial.singles(trial.add_tenants(trial.rig.tenants, url)))


def _add_wide(trial: Trial) -> list[str]:
    receiver = trial.rig.receiver
    trial.wide_tenants = trial.add_tenants(
        trial.rig.endpoints, lambda number: receiver.url("ok", number, ORIGINS[number % len(ORIGINS)])
    )
    return trial.wide_tenants


SCENARIOS: dict[str, Callable[[Trial], Figures]] = {
    scenario.__name__: scenario
    for scenario in (
        single,
        batch,
        fanout,
        latency,
        large,
        wide,
        slow,
        failing,
        stored,
        idle,
        start,
        crash,
        cluster,
        isolation,
    )
}
IN_EVERY_CONTRACT = {"single", "batch", "fanout", "latency", "stored"}
ON_PEERS = {"single", "fanout", "latency", "large"}
# The others restart the server, or leave retries or a backlog behind.
ON_RUNNING_ARAUTO = ON_PEERS | {"batch", "wide", "slow"}
