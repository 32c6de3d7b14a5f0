"""A measured figure, and the one of the same run that it is compared with."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from time import perf_counter

from bench.report import _rounded


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    versus: Figure | None = None

    def __str__(self) -> str:
        line = f"  {self.name:62}{_rounded(self.value):>9} {self.unit:12}"
        if self.versus:
            line += f"{self.value / self.versus.value:6.2f} × {self.versus.name}"
        return line.rstrip()


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return median(times)
