"""The servers, tenants and commands that the measurements share."""

import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

import httpx

from arauto.client import Client
from arauto.settings import Settings
from bench import BenchError
from bench.authority import Authority
from bench.dialects import Call
from bench.interfaces.figures import seconds_of
from bench.load import Accepted, Load
from bench.node import Node, run_node
from bench.processes import peak_megabytes

CONNECTIONS = 128


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


@dataclass(frozen=True)
class Rig:
    folder: Path
    engine: str
    authority: Authority
    seconds: float
    deliveries: int

    @contextmanager
    def server(self, *flags: str) -> Iterator[tuple[Node, Client]]:
        """On an empty database."""
        with run_node(self.engine, self.authority.file, flags) as node, Client(node.url, node.key) as client:
            # The server loads the portal's templates in its first second, and this waits for them.
            httpx.get(f"{node.url}/portal/", trust_env=False, timeout=30).raise_for_status()
            yield node, client

    def flood(self, node: Node, calls: Sequence[Call], events_each: int = 1, seconds: float = 0) -> Accepted:
        load = Load(self.folder, node.url, CONNECTIONS if events_each == 1 else 8)
        return load.publish([node.request(call) for call in calls], events_each, seconds or self.seconds)

    def repeat_during_flood(
        self, node: Node, call: Call, work: Callable[[], object], seconds: float = 0
    ) -> float:
        """The median seconds of `work` while the server takes publishes as fast as it can."""
        times = []
        with ThreadPoolExecutor(1) as thread:
            flood = thread.submit(self.flood, node, [call], seconds=seconds)
            while not flood.done():
                times.append(seconds_of(work))
            flood.result()
        return median(times)


def settings_beside(node: Node) -> Settings:
    """For a node in this process, on the same database, that sends nothing."""
    return Settings(
        database=node.database,
        api_key=node.key,
        secret_key=node.key,
        role="api",
        allow_networks="127.0.0.0/8",
    )


def command(node: Node, *arguments: object) -> Cost:
    """Runs `arauto` against the server."""
    env = os.environ | {"ARAUTO_URL": node.url, "ARAUTO_API_KEY": node.key}
    # An installed command does not compile its modules at each start.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    line = [str(Path(sys.executable).with_name("arauto")), *map(str, arguments)]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), perf_counter()
    megabytes, output = 0.0, None
    with subprocess.Popen(line, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as done:
        while output is None:
            try:
                output = done.communicate(timeout=0.2)[0]
            except subprocess.TimeoutExpired:
                # A child's ru_maxrss starts at its parent's, so the peak comes from /proc.
                megabytes = max([megabytes, *peak_megabytes([done.pid])])
    seconds, after = perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise BenchError(f"arauto {arguments[0]} failed: {output[-1500:]}")
    return Cost(seconds, sum(after[:2]) - sum(before[:2]), megabytes, output)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BenchError(otherwise)
