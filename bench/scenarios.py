"""What is measured. Each function is a scenario, and its docstring is its line in `--help`."""

import time
from collections.abc import Callable
from contextlib import closing

from bench import BenchError
from bench.receiver import ORIGINS
from bench.trial import BATCH, Figures, Trial

FANOUT = 10
IDLE_SETTLE_S = 2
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


def wide(trial: Trial) -> Figures:
    """--endpoints endpoints, each of its own tenant, on 500 origins"""
    return trial.throughput(trial.singles(_add_wide(trial)))


def slow(trial: Trial) -> Figures:
    """receivers take 200 ms"""
    return _one_each(trial, trial.answering("slow"))


def failing(trial: Trial) -> Figures:
    """30% of attempts get a 500"""
    return _one_each(trial, trial.answering("failing"))


def stored(trial: Trial) -> Figures:
    """as single, with --stored events already delivered"""
    tenants = trial.add_tenants(trial.rig.tenants, trial.answering())
    trial.fill(tenants, trial.rig.stored)
    return {"already_stored": trial.rig.stored} | trial.throughput(trial.singles(tenants))


def idle(trial: Trial) -> Figures:
    """CPU at rest with --endpoints endpoints that have each had a delivery"""
    tenants = _add_wide(trial)
    trial.fill(tenants, len(tenants))
    time.sleep(IDLE_SETTLE_S)
    before = trial.cpu()
    time.sleep(trial.rig.seconds)
    shares: Figures = {
        f"{part}_cpu_percent": (used - before[part]) / trial.rig.seconds * 100
        for part, used in trial.cpu().items()
    }
    return shares | trial.memory()


def start(trial: Trial) -> Figures:
    """from launch on an empty database to a 200 from /readyz"""
    assert trial.server.start_seconds is not None
    return {"start_s": trial.server.start_seconds} | trial.memory()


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
    return trial.add_tenants(trial.rig.endpoints, lambda n: receiver.url("ok", n, ORIGINS[n % len(ORIGINS)]))


SCENARIOS: dict[str, Callable[[Trial], Figures]] = {
    scenario.__name__: scenario
    for scenario in (single, batch, fanout, latency, wide, slow, failing, stored, idle, start, isolation)
}
IN_EVERY_CONTRACT = {"single", "batch", "fanout", "latency", "stored"}
# The others leave retries or a backlog behind, which would slow a server that outlives the trial.
ON_PEERS = {"single", "batch", "fanout", "latency"}
