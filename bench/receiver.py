"""The nginx HTTPS receiver, and the check that everything accepted has reached it."""

import os
import re
import shutil
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError
from bench.authority import Authority
from bench.processes import free_port, running

ORIGINS = [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(500)]
STALL_TIMEOUT_S = 30
DRAIN_TIMEOUT_S = 900


class Missing(BenchError):
    def __init__(self, events: int, message: str) -> None:
        super().__init__(message)
        self.events = events


@dataclass(frozen=True)
class Arrivals:
    last_at: float
    deliveries: int
    attempts: int
    failed_attempts: int


class Receiver:
    def __init__(self, port: int, log: Path) -> None:
        self._port = port
        self._log = log

    def url(self, behaviour: str, number: int, host: str = "127.0.0.1") -> str:
        """`behaviour` is a location in nginx.conf; `number` tells endpoints apart in the log."""
        return f"https://{host}:{self._port}/{behaviour}/{number}"

    def forget(self) -> None:
        os.truncate(self._log, 0)

    def count(self, behaviour: str) -> int:
        return self._log.read_bytes().count(f" /{behaviour}/".encode())

    def await_arrivals(self, ids: set[bytes], fanout: int) -> Arrivals:
        """Waits until each event has reached `fanout` different endpoints.

        The server is still being timed, so this only counts lines until there are enough to be worth parsing.
        """
        lines, enough = 0, len(ids) * fanout
        began = grew = time.monotonic()
        with self._log.open("rb") as log:
            while True:
                time.sleep(0.25)
                now = time.monotonic()
                if added := log.read().count(b"\n"):
                    lines, grew = lines + added, now
                given_up = now - grew > STALL_TIMEOUT_S or now - began > DRAIN_TIMEOUT_S
                if given_up or lines >= enough:
                    try:
                        return check_arrivals(self._log.read_bytes(), ids, fanout)
                    except Missing as missing:
                        if given_up:
                            raise
                        enough = lines + missing.events


def check_arrivals(log: bytes, ids: set[bytes], fanout: int) -> Arrivals:
    first: dict[tuple[bytes, bytes], bytes] = {}
    attempts: list[tuple[bytes, bytes]] = []
    # The last piece is empty, or a line that nginx is still writing.
    for line in log.split(b"\n")[:-1]:
        at, status, endpoint, event = line.split(b" ")
        if (event := event.strip(b"-")) in ids:
            first.setdefault((event, endpoint), at)
            attempts.append((at, status))
    reached = Counter(event for event, _ in first)
    if wrong := [event for event in ids if reached[event] != fanout]:
        raise Missing(
            len(wrong),
            f"{len(wrong):,} of {len(ids):,} accepted events did not arrive at {fanout} endpoint(s): "
            f"{wrong[0].decode()} reached {reached[wrong[0]]}.",
        )
    last = max(first.values())
    statuses = [status for at, status in attempts if at <= last]
    return Arrivals(float(last), len(first), len(statuses), sum(status >= b"300" for status in statuses))


@contextmanager
def run_receiver(folder: Path, authority: Authority) -> Iterator[Receiver]:
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not nginx:
        raise BenchError("nginx is not installed.")
    port = free_port()
    authority.issue(folder / "receiver.pem", "127.0.0.1")
    authority.issue(folder / "origins.pem", *ORIGINS)
    config = (
        Path(__file__)
        .with_name("nginx.conf")
        .read_text()
        .replace("@modules@", _load_echo(nginx))
        .replace("@port@", str(port))
        .replace("@origins@", " ".join(f"listen {origin}:{port} ssl;\n" for origin in ORIGINS))
    )
    (folder / "nginx.conf").write_text(config)

    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running([nginx, "-p", str(folder), "-c", "nginx.conf"], folder / "nginx.log", listening):
        yield Receiver(port, folder / "arrivals.log")


def _load_echo(nginx: str) -> str:
    """Where nginx has no such file the module may be built in, and nginx itself says if it is not."""
    build = subprocess.run([nginx, "-V"], capture_output=True, text=True).stderr
    modules = [Path(path, "ngx_http_echo_module.so") for path in re.findall(r"--modules-path=(\S+)", build)]
    return "".join(f"load_module {module};" for module in modules if module.exists())
