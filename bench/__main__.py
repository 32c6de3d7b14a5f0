"""Runs the chosen scenarios on each server and reports them."""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict
from pathlib import Path

import apsw
import asyncpg

from bench import BenchError
from bench.authority import Authority
from bench.dialects import Arauto
from bench.load import baseline
from bench.node import Node, run_node
from bench.options import SIZES, read_options
from bench.receiver import run_receiver
from bench.report import describe, summarise
from bench.samples import sample_for
from bench.scenarios import IN_EVERY_CONTRACT, ON_PEERS, ON_RUNNING_ARAUTO, SCENARIOS
from bench.servers import Server
from bench.targets import MET, Result, compare, judge
from bench.trial import Rig, Trial

BASELINE_MAX_S = 3
FAULTS = (BenchError, OSError, subprocess.TimeoutExpired, apsw.Error, asyncpg.PostgresError)

Step = tuple[list[Result], AbstractContextManager[Server]]


def plan(options: argparse.Namespace, ca: Path) -> Iterator[Step]:
    """Scenario by scenario, so that the figures being compared are taken close together."""
    groups = [[scenario] for scenario in options.scenarios]
    if ["wide"] in groups and ["idle"] in groups:
        # They share a server, as creating its endpoints takes longer than measuring.
        groups.remove(["idle"])
        groups[groups.index(["wide"])].append("idle")
    for group in groups:
        scenario = group[0]
        contracts = options.contract if scenario in IN_EVERY_CONTRACT else ["standard"]
        for name, server in options.peer:
            peer = not isinstance(server.dialect, Arauto)
            if scenario in (ON_PEERS if peer else ON_RUNNING_ARAUTO):
                for contract in ["standard"] if peer else contracts:
                    yield [Result(scenario, name, contract, peer)], nullcontext(server)
        for contract in contracts:
            for engine in options.database:
                kept = (
                    options.keep / f"{engine}-{contract}" if options.keep and scenario == "stored" else None
                )
                results = [Result(each, engine, contract, peer=False) for each in group]
                yield results, run_node(engine, ca, options.serve, kept)


def measure(rig: Rig, step: Step) -> Iterator[Result]:
    results, serving = step
    with ExitStack() as stack:
        trial = None
        for result in results:
            began = time.monotonic()
            try:
                trial = trial or Trial(rig, stack.enter_context(serving), sample_for(result.contract))
                result.figures = SCENARIOS[result.scenario](trial)
            except FAULTS as error:
                result.error = str(error) or repr(error)
                if trial and isinstance(trial.server, Node):
                    result.error += f"\nIts log ends:\n{trial.server.last_words()}"
            result.took_s = time.monotonic() - began
            yield result
            if not trial:
                return


def run(options: argparse.Namespace, folder: Path) -> bool:
    authority = Authority(options.ca_dir or folder)
    sizes = {name: getattr(options, name) for name in SIZES}
    conditions = {"cores": len(os.sched_getaffinity(0)), "sizes": sizes, "serve": options.serve}
    results: list[Result] = []
    with run_receiver(folder, authority) as receiver:
        rig = Rig(folder, authority, receiver, **sizes)
        direct = baseline(folder, receiver, rig.connections, min(rig.seconds, BASELINE_MAX_S))
        print(f"baseline: {direct:,.0f} requests/s from wrk to the receiver", flush=True)
        for step in plan(options, authority.file):
            for result in measure(rig, step):
                results.append(result)
                for each in results:
                    each.ratios = compare(each, results, direct)
                print(describe(result), flush=True)
                if options.json:
                    document = conditions | {
                        "baseline_per_s": direct,
                        "results": [asdict(each) for each in results],
                        "targets": [asdict(verdict) for verdict in judge(results, direct)],
                    }
                    options.json.write_text(json.dumps(document, indent=2) + "\n")

    verdicts = list(judge(results, direct))
    print(summarise(results, verdicts))
    sound = not any(result.error for result in results)
    return sound and (not options.check or all(verdict.outcome == MET for verdict in verdicts))


def main() -> int:
    options = read_options()
    # Unwinding, as on Ctrl-C, is what stops the servers.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        with tempfile.TemporaryDirectory(prefix="arauto-bench-") as folder:
            return 0 if run(options, Path(folder)) else 1
    except FAULTS as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
