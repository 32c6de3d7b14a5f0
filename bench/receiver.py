"""The nginx HTTPS receiver."""

import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import BenchError
from bench.arrivals import Arrivals, Missing, check_arrivals
from bench.authority import Authority
from bench.processes import free_port, running
from bench.samples import ID_HEADERS, ID_IN_BODY

ORIGINS = [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(500)]
# A sender parses and keeps every name in a certificate, for each connection.
NAMES_PER_CERTIFICATE = 10
STALL_TIMEOUT_S = 30
DRAIN_TIMEOUT_S = 900


class Receiver:
    def __init__(self, port: int, log: Path) -> None:
        self._port = port
        self._log = log

    def url(self, behaviour: str, number: int | str, host: str = "127.0.0.1") -> str:
        """`behaviour` is a location in nginx.conf; `number` tells endpoints apart in the log."""
        return f"https://{host}:{self._port}/{behaviour}/{number}"

    def forget(self) -> None:
        os.truncate(self._log, 0)

    def log(self) -> bytes:
        return self._log.read_bytes()

    def count(self, behaviour: str) -> int:
        return self.log().count(f" /{behaviour}/".encode())

    def await_arrivals(self, ids: set[bytes], fanout: int) -> Arrivals:
        """Waits until each event has reached `fanout` different endpoints.

        The server is still being timed, so this only counts lines until there are enough to be worth parsing.
        """
        lines, enough = 0, len(ids) * fanout
        began = grew = time.monotonic()
        with self._log.open("rb") as log:
            while True:
                time.sleep(0.1)
                now = time.monotonic()
                if added := log.read().count(b"\n"):
                    lines, grew = lines + added, now
                given_up = now - grew > STALL_TIMEOUT_S or now - began > DRAIN_TIMEOUT_S
                if given_up or lines >= enough:
                    try:
                        return check_arrivals(self.log(), ids, fanout)
                    except Missing as missing:
                        if given_up:
                            raise
                        enough = lines + missing.events


@contextmanager
def run_receiver(folder: Path, authority: Authority) -> Iterator[Receiver]:
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not nginx:
        raise BenchError("nginx is not installed.")
    port = free_port()
    authority.issue(folder / "receiver.pem", "127.0.0.1")
    config = (
        Path(__file__)
        .with_name("nginx.conf")
        .read_text()
        .replace("@modules@", _load_echo(nginx))
        .replace("@id_headers@", "".join(f"$http_{name.replace('-', '_')}" for name in ID_HEADERS))
        .replace("@id_in_body@", ID_IN_BODY)
        .replace("@port@", str(port))
        .replace("@origins@", "\n".join(_origin_servers(folder, authority, port)))
    )
    (folder / "nginx.conf").write_text(config)

    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running([nginx, "-p", str(folder), "-c", "nginx.conf"], folder / "nginx.log", listening):
        yield Receiver(port, folder / "arrivals.log")


def _origin_servers(folder: Path, authority: Authority, port: int) -> Iterator[str]:
    for first in range(0, len(ORIGINS), NAMES_PER_CERTIFICATE):
        origins = ORIGINS[first : first + NAMES_PER_CERTIFICATE]
        file = authority.issue(folder / f"origins-{first}.pem", *origins).name
        listen = " ".join(f"listen {origin}:{port} ssl;" for origin in origins)
        yield f"server {{ {listen} ssl_certificate {file}; ssl_certificate_key {file}; return 204; }}"


def _load_echo(nginx: str) -> str:
    """Where nginx has no such file the module may be built in, and nginx itself says if it is not."""
    build = subprocess.run([nginx, "-V"], capture_output=True, text=True).stderr
    modules = [Path(path, "ngx_http_echo_module.so") for path in re.findall(r"--modules-path=(\S+)", build)]
    return "".join(f"load_module {module};" for module in modules if module.exists())
