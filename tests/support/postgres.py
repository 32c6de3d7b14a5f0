"""A throwaway PostgreSQL cluster on loopback, for the tests and the benchmark."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

USER = "arauto"
COMMAND_TIMEOUT_S = 120


class Cluster:
    """Entering creates and starts the cluster; leaving stops it and deletes its files."""

    def __init__(self, durable: bool = False) -> None:
        self.durable = durable
        self._binaries = _find_binaries()
        self._owner = _unprivileged_owner()
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="arauto-postgres-"))
        self._data = self.folder / "data"
        self._log = self.folder / "log"
        try:
            self._initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._halt("immediate")
        finally:
            shutil.rmtree(self.folder)

    @property
    def pid(self) -> int:
        """The postmaster's, which changes at each start."""
        return int((self._data / "postmaster.pid").read_text().split()[0])

    def start(self) -> None:
        self._run("pg_ctl", "start", "--wait", f"--pgdata={self._data}", f"--log={self._log}")

    def stop(self) -> None:
        """Drops every connection, and keeps the data and the port for `start`."""
        self._halt("fast")

    def restart(self) -> None:
        self.stop()
        self.start()

    def create_database(self) -> str:
        name = f"arauto_{next(self._numbers)}"
        self.query(f"CREATE DATABASE {name}")
        return self._url(name)

    def drop_database(self, url: str) -> None:
        self.query(f"DROP DATABASE IF EXISTS {urlsplit(url).path[1:]} WITH (FORCE)")

    def query(self, sql: str, url: str | None = None) -> str:
        """Runs one statement, in the database at `url` if given, and returns its rows as text."""
        return self._run("psql", "-XAtq", "-c", sql, url or self._url("postgres")).strip()

    def _url(self, database: str) -> str:
        return f"postgresql://{USER}@127.0.0.1:{self.port}/{database}"

    def _initialise(self) -> None:
        if self._owner:
            os.chown(self.folder, self._owner.pw_uid, self._owner.pw_gid)
        options = [f"--username={USER}", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._run("initdb", *options, str(self._data))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        settings = [
            "listen_addresses = '127.0.0.1'",
            f"port = {self.port}",
            "unix_socket_directories = ''",
            "max_connections = 300",
        ]
        if not self.durable:
            settings += ["fsync = off", "full_page_writes = off"]
        with (self._data / "postgresql.conf").open("a") as file:
            file.write("\n".join(settings) + "\n")

    def _halt(self, mode: str) -> None:
        if (self._data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}", f"--pgdata={self._data}")

    def _run(self, program: str, *arguments: str) -> str:
        done = subprocess.run(
            [self._binaries / program, *arguments],
            cwd=self.folder,
            user=self._owner.pw_uid if self._owner else None,
            group=self._owner.pw_gid if self._owner else None,
            # PGPORT, PGSSLMODE and the like describe the developer's own server, not this one.
            env={"PATH": os.defpath, "HOME": str(self.folder), "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_TIMEOUT_S,
        )
        if done.returncode:
            log = self._log.read_text()[-2000:] if self._log.exists() else ""
            raise RuntimeError(f"{program} failed: {done.stderr}{log}")
        return done.stdout


def _find_binaries() -> Path:
    folders = [Path(initdb).resolve().parent] if (initdb := shutil.which("initdb")) else []
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        folders.append(Path(answer.stdout.strip()))
    for folder in folders:
        if (folder / "initdb").exists():
            return folder
    raise RuntimeError("PostgreSQL's server is not installed: no initdb on PATH or in its usual folders.")


def _unprivileged_owner() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
