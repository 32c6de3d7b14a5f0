"""`arauto serve` as a real process."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.api import Api
from tests.support.waiting import until

ARAUTO = [sys.executable, "-m", "arauto"]


def environment(**settings):
    own = {name: value for name, value in os.environ.items() if not name.startswith("ARAUTO_")}
    return own | {
        f"ARAUTO_{name.upper()}": str(value) for name, value in settings.items() if value is not None
    }


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Process(Api):
    """`start` may be called again after it has ended, and takes the same port."""

    def __init__(self, settings, folder, command=ARAUTO, **options):
        self._command = command
        port = free_port()
        self.settings = settings | {"listen": f"127.0.0.1:{port}"}
        self._log = folder / f"arauto-{port}.log"
        self._options = {"cwd": folder, **options}
        self.process = None
        super().__init__(f"http://127.0.0.1:{port}")

    @property
    def log(self):
        return self._log.read_text()

    async def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, "serve"],
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._options,
            )
        await until(self._is_up, 60)
        return self

    async def _is_up(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return (await self.http.get("/healthz")).is_success

    def children(self):
        pid = self.process.pid
        return {int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()}

    def signal(self, number):
        self.process.send_signal(number)

    async def wait(self):
        """The exit status."""
        await until(lambda: self.process.poll() is not None, 60)
        return self.process.returncode

    def kill(self):
        """Its children too."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    async def stop(self):
        self.kill()
        await self.http.aclose()
