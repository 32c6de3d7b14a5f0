"""Whether memory, descriptors and the database stay flat."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple


class Sample(NamedTuple):
    memory_mb: float
    descriptors: float
    database_mb: float


# The share by which each may grow. Descriptors follow the connections that happen to be open.
_ALLOWED = Sample(memory_mb=0.05, descriptors=0.25, database_mb=0.15)


def take_sample(pid: int, database_bytes: int) -> Sample:
    (resident,) = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return Sample(int(resident) * 1024 / 1e6, descriptors, database_bytes / 1e6)


def quarters(samples: Sequence[Sample]) -> dict[str, list[float]]:
    """Each figure's median in each quarter of the run."""
    count = len(samples)
    parts = [samples[count * n // 4 : count * (n + 1) // 4] for n in range(4)]
    return {
        name: [median(getattr(sample, name) for sample in part) for part in parts] for name in Sample._fields
    }


def leaks(samples: Sequence[Sample]) -> list[str]:
    """Holds the last quarter against the second. In the first, the history window and the caches fill."""
    return [
        f"{name} grew from {second:.1f} to {last:.1f}"
        for name, (_, second, _, last) in quarters(samples).items()
        if last > second * (1 + getattr(_ALLOWED, name))
    ]
