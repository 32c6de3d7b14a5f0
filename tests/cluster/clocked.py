"""`arauto serve` on a clock that a test moves, through a file that both have mapped."""

import mmap
import struct
import sys
from pathlib import Path

from arauto import cli
from arauto.clock import Clock


class SharedClock(Clock):
    def __init__(self, path):
        self.path = path
        with path.open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), 8)
        self._instant = memoryview(self._memory).cast("q")

    @classmethod
    def create(cls, path):
        path.write_bytes(struct.pack("q", Clock().now()))
        return cls(path)

    def now(self):
        return self._instant[0]

    def move(self, span):
        self._instant[0] += span

    @property
    def command(self):
        return [sys.executable, __file__, str(self.path)]


if __name__ == "__main__":
    shared = SharedClock(Path(sys.argv.pop(1)))
    Clock.now = lambda _: shared.now()
    cli.main()
