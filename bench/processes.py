"""Starts and stops programs, and reads their CPU time and memory from Linux's /proc."""

import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bench import BenchError

START_TIMEOUT_S = 60
STOP_TIMEOUT_S = 20


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(
    command: Sequence[str], log: Path, ready: Callable[[], bool], env: Mapping[str, str] | None = None
) -> Iterator[int]:
    """Yields the program's id once it is ready, and ends its whole process group afterwards."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, cwd=log.parent, env=env, start_new_session=True
        )
    try:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{command[0]} did not start. Its log ends:\n{log.read_text()[-1500:]}")
            time.sleep(0.01)
        yield process.pid
    finally:
        process.terminate()
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_TIMEOUT_S)
        finally:
            kill([process.pid])
            process.wait()


def kill(leaders: Sequence[int]) -> None:
    """SIGKILL, to the process groups of programs that `running` started."""
    for pid in leaders:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


def cpu_seconds(roots: Sequence[int]) -> float:
    """User and system time of these processes and all their descendants, living or reaped."""
    return sum(_tree(roots).values()) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(roots: Sequence[int]) -> list[float]:
    """The largest resident size that each process has had since it started, largest first."""
    peaks: list[float] = []
    for pid in _tree(roots):
        with suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_text()
            peaks += [round(int(kib) * 1024 / 1e6, 1) for kib in re.findall(r"VmHWM:\s+(\d+)", status)]
    return sorted(peaks, reverse=True)


def _tree(roots: Sequence[int]) -> dict[int, int]:
    """The clock ticks of each process under the roots."""
    ticks: dict[int, int] = {}
    children: dict[int, list[int]] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            # proc(5): after the name come state and ppid, and from the twelfth utime, stime, cutime, cstime.
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            ticks[int(folder.name)] = sum(map(int, fields[11:15]))
            children.setdefault(int(fields[1]), []).append(int(folder.name))
    if gone := set(roots) - ticks.keys():
        raise BenchError(f"Process {min(gone)} is not running.")
    found = list(roots)
    for pid in found:
        found += children.get(pid, [])
    return {pid: ticks[pid] for pid in found}
