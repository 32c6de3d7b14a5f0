"""The server under test: an Arauto that the benchmark starts, or a peer that is already running."""

import asyncio
import http.client
import os
import secrets
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg

from bench.dialects import DIALECTS, Call, Dialect
from bench.processes import free_port, running
from bench.samples import encode
from tests.support.postgres import Cluster


@dataclass(frozen=True)
class Server:
    dialect: Dialect
    url: str
    key: str
    pids: tuple[int, ...] = ()
    database_pids: tuple[int, ...] = ()
    database: str | None = None
    start_seconds: float | None = None

    def request(self, call: Call) -> bytes:
        body = encode(call.body)
        address = urlsplit(self.url)
        return (
            f"{call.method} {address.path.rstrip('/')}{call.path} HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Authorization: Bearer {self.key}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        ).encode() + body

    def stored_bytes(self) -> int:
        """Tables and indexes, without the write-ahead log, whose size does not follow the history's."""
        if not self.database:
            return 0
        if "://" in self.database:
            return asyncio.run(_postgres_size(self.database))
        with closing(sqlite3.connect(f"{Path(self.database).resolve().as_uri()}?mode=ro", uri=True)) as file:
            sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(file.execute(sql).fetchone()[0])


async def _postgres_size(url: str) -> int:
    connection = await asyncpg.connect(url, timeout=30, command_timeout=30)
    try:
        return int(await connection.fetchval("SELECT pg_database_size(current_database())"))
    finally:
        await connection.close()


def parse_peer(text: str) -> tuple[str, Server]:
    """Reads `API=URL,key=KEY[,name=NAME][,pids=1+2][,database_pids=3+4][,database=URL]`."""
    (api, url), *rest = (part.split("=", 1) for part in text.split(","))
    options = dict(rest)
    known = {"key", "name", "pids", "database_pids", "database"}
    if api not in DIALECTS or not url.startswith("http://") or not {"key"} <= options.keys() <= known:
        raise ValueError(text)
    pids, database_pids = (
        tuple(map(int, options.get(name, "").replace("+", " ").split())) for name in ("pids", "database_pids")
    )
    server = Server(DIALECTS[api], url, options["key"], pids, database_pids, options.get("database"))
    return options.get("name", api), server


@contextmanager
def run_arauto(engine: str, ca_file: Path, settings: dict[str, str]) -> Iterator[Server]:
    """A new `arauto serve` on an empty database, with only these settings beyond those that it needs."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="arauto-bench-")))
        database, database_pids = str(folder / "arauto.db"), tuple[int, ...]()
        if engine == "postgres":
            cluster = stack.enter_context(Cluster(durable=True))
            database, database_pids = cluster.create_database(), (cluster.pid,)
        listen, key = f"127.0.0.1:{free_port()}", secrets.token_hex(24)
        env = {name: value for name, value in os.environ.items() if not name.startswith("ARAUTO_")} | {
            "ARAUTO_DATABASE": database,
            "ARAUTO_LISTEN": listen,
            "ARAUTO_API_KEY": key,
            "ARAUTO_SECRET_KEY": secrets.token_hex(24),
            "ARAUTO_ALLOW_NETWORKS": "127.0.0.0/8",
            "ARAUTO_CA_FILE": str(ca_file),
        }
        command = [str(Path(sys.executable).with_name("arauto")), "serve"]
        began = time.monotonic()
        pid = stack.enter_context(
            running(command, folder / "arauto.log", lambda: _is_ready(listen), env | settings)
        )
        took = time.monotonic() - began
        yield Server(DIALECTS["arauto"], f"http://{listen}", key, (pid,), database_pids, database, took)


def _is_ready(listen: str) -> bool:
    with closing(http.client.HTTPConnection(listen, timeout=5)) as connection:
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except OSError:
            return False
