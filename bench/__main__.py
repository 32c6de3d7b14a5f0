"""Runs the chosen scenarios on each server and reports them."""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path

from bench import BenchError
from bench.authority import Authority
from bench.dialects import Arauto
from bench.load import baseline
from bench.options import SIZES, read_options
from bench.receiver import run_receiver
from bench.samples import sample_for
from bench.scenarios import IN_EVERY_CONTRACT, ON_PEERS, SCENARIOS
from bench.servers import Server, run_arauto
from bench.targets import Result, judge
from bench.trial import Rig, Trial

BASELINE_MAX_S = 5
FAULTS = (BenchError, OSError, subprocess.TimeoutExpired)


def plan(options: argparse.Namespace, ca: Path) -> Iterator[tuple[Result, AbstractContextManager[Server]]]:
    """Scenario by scenario, so that the figures being compared are taken close together."""
    for scenario in options.scenarios:
        for name, peer in options.peer if scenario in ON_PEERS else []:
            if scenario != "batch" or isinstance(peer.dialect, Arauto):
                yield Result(scenario, name, "standard", peer=True), nullcontext(peer)
        for contract in options.contract if scenario in IN_EVERY_CONTRACT else ["standard"]:
            for engine in options.database:
                yield (
                    Result(scenario, engine, contract, peer=False),
                    run_arauto(engine, ca, dict(options.set)),
                )


def describe(result: Result) -> str:
    lines = [f"\n{result.scenario} {result.server} {result.contract}"]
    for name, value in result.figures.items():
        values = value if isinstance(value, list) else [value]
        lines.append(f"  {name:27}{'  '.join(map(_rounded, values))}")
    return "\n".join([*lines, f"  FAILED: {result.error}"] if result.error else lines)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def run(options: argparse.Namespace, folder: Path) -> bool:
    progress = sys.stderr if options.json else sys.stdout
    authority = Authority(options.ca_dir or folder)
    sizes = {name: getattr(options, name) for name in SIZES}
    results = []
    with run_receiver(folder, authority) as receiver:
        rig = Rig(folder, authority, receiver, **sizes)
        direct = baseline(folder, receiver.url("ok", 0), rig.connections, min(rig.seconds, BASELINE_MAX_S))
        print(f"baseline: {direct:,.0f} requests/s from wrk to the receiver", file=progress, flush=True)
        for result, serving in plan(options, authority.file):
            try:
                with serving as server:
                    trial = Trial(rig, server, sample_for(result.contract))
                    result.figures = SCENARIOS[result.scenario](trial)
            except FAULTS as error:
                result.error = str(error) or repr(error)
            if isinstance(rate := result.figures.get("events_per_s"), float):
                result.figures["percent_of_baseline"] = rate / direct * 100
            results.append(result)
            print(describe(result), file=progress, flush=True)

    verdicts = list(judge(results, direct))
    print(file=progress)
    for each in verdicts:
        line = f"{each.subject:32}{each.measure:30}{_rounded(each.value):>8}  target {each.target:9}"
        print(line + ("met" if each.met else "MISSED"), file=progress)
    if options.json:
        document = {
            "cores": len(os.sched_getaffinity(0)),
            "sizes": sizes,
            "baseline_per_s": direct,
            "results": [asdict(result) for result in results],
            "targets": [asdict(verdict) for verdict in verdicts],
        }
        print(json.dumps(document, indent=2))
    sound = not any(result.error for result in results)
    return sound and (not options.check or all(verdict.met for verdict in verdicts))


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
