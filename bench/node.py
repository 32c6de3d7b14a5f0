"""An `arauto serve` that the benchmark starts, and the database under it."""

import http.client
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from arauto.store.opening import is_postgres
from bench.dialects import DIALECTS
from bench.processes import free_port, kill, running
from bench.servers import Server
from tests.support.postgres import Cluster


class Node(Server):
    """Has default settings, but for those that it needs to reach the receiver and for `flags`."""

    def __init__(self, folder: Path, database: str, ca_file: Path, flags: Sequence[str]) -> None:
        key_file = folder / "key"
        if not key_file.exists():
            key_file.write_text(secrets.token_hex(24))
        self._listen = f"127.0.0.1:{free_port()}"
        super().__init__(
            DIALECTS["arauto"], f"http://{self._listen}", key_file.read_text(), database=database
        )
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("ARAUTO_")} | {
            "ARAUTO_DATABASE": database,
            "ARAUTO_LISTEN": self._listen,
            "ARAUTO_API_KEY": self.key,
            "ARAUTO_SECRET_KEY": self.key,
            "ARAUTO_ALLOW_NETWORKS": "127.0.0.0/8",
            "ARAUTO_CA_FILE": str(ca_file),
        }
        self.flags = flags
        self.engine = "postgres" if is_postgres(database) else "sqlite"
        self._command = [str(Path(sys.executable).with_name("arauto")), "serve", *flags]
        self._log = folder / "arauto.log"
        self._process = ExitStack()

    def twin(self, name: str) -> Node:
        """Another node on the same database, not yet started."""
        folder = self._log.with_name(name)
        folder.mkdir()
        (folder / "key").write_text(self.key)
        return Node(folder, self._env["ARAUTO_DATABASE"], Path(self._env["ARAUTO_CA_FILE"]), self.flags)

    def __enter__(self) -> Node:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.stop()

    def start(self) -> None:
        began = time.monotonic()
        self.pids = (self._process.enter_context(running(self._command, self._log, self._ready, self._env)),)
        self.start_seconds = time.monotonic() - began

    def stop(self) -> None:
        self._process.close()
        self.pids = ()

    def kill(self) -> None:
        kill(self.pids)

    def last_words(self) -> str:
        return self._log.read_text()[-1500:]

    def _ready(self) -> bool:
        with closing(http.client.HTTPConnection(self._listen, timeout=5)) as connection:
            try:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == 200
            except OSError:
                return False


@contextmanager
def run_node(engine: str, ca_file: Path, flags: Sequence[str], kept: Path | None = None) -> Iterator[Node]:
    """On an empty database, or on the one that an earlier run left in the folder `kept`."""
    with ExitStack() as stack:
        folder = kept or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="arauto-bench-")))
        folder.mkdir(parents=True, exist_ok=True)
        database, database_pids = str(folder / "arauto.db"), tuple[int, ...]()
        if engine == "postgres":
            cluster = stack.enter_context(Cluster(durable=True))
            database = cluster.create_database()
            if kept:
                stack.enter_context(_keeping(cluster, kept / "postgres"))
            database_pids = (cluster.pid,)
        node = stack.enter_context(Node(folder, database, ca_file, flags))
        node.database_pids = database_pids
        yield node


@contextmanager
def _keeping(cluster: Cluster, kept: Path) -> Iterator[None]:
    """Swaps the kept files into the throwaway cluster, and takes them out again before it is deleted."""
    data = cluster.folder / "data"
    if kept.exists():
        cluster.stop()
        # It holds this cluster's port.
        shutil.copyfile(data / "postgresql.conf", kept / "postgresql.conf")
        shutil.rmtree(data)
        kept.rename(data)
        cluster.start()
    try:
        yield
    finally:
        cluster.stop()
        data.rename(kept)
