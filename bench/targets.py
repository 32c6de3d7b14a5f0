"""The speed targets, and how a result compares with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bench.trial import Figures


@dataclass
class Result:
    scenario: str
    server: str
    contract: str
    peer: bool
    figures: Figures = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class Target:
    scenario: str
    figure: str
    bound: float
    # What the figure is divided by: "baseline", the best "peer", or this server's "single".
    against: str | None = None
    # The peers' scenario, where they cannot run this one.
    peer_scenario: str | None = None

    @property
    def is_floor(self) -> bool:
        return self.figure.endswith("_per_s")


@dataclass(frozen=True)
class Verdict:
    subject: str
    measure: str
    value: float
    target: str
    met: bool


TARGETS = [
    Target("single", "events_per_s", 0.05, "baseline"),
    Target("single", "events_per_s", 4, "peer"),
    Target("single", "peak_mb", 150),
    Target("batch", "events_per_s", 8, "peer", peer_scenario="single"),
    Target("fanout", "deliveries_per_s", 6, "peer"),
    Target("latency", "p50_ms", 0.5, "peer"),
    Target("latency", "p99_ms", 0.5, "peer"),
    Target("wide", "attempts_per_s", 0.5, "single"),
    Target("slow", "attempts_per_s", 0.5, "single"),
    Target("failing", "attempts_per_s", 0.5, "single"),
    Target("stored", "events_per_s", 0.8, "single"),
    Target("idle", "server_cpu_percent", 1),
    Target("start", "start_s", 1.5),
    Target("isolation", "p99_ms", 50),
    Target("isolation", "peak_mb", 400),
]


def judge(results: Sequence[Result], baseline: float) -> Iterator[Verdict]:
    """A verdict for each target whose two sides were both measured in this run."""
    sound = [result for result in results if not result.error]
    for target in TARGETS:
        for result in sound:
            if result.peer or result.scenario != target.scenario:
                continue
            if references := _references(target, result, sound, baseline):
                reference, name = (max if target.is_floor else min)(references)
                value = _figure(result, target) / reference
                yield Verdict(
                    f"{result.scenario} {result.server} {result.contract}",
                    f"{target.figure} / {name}" if name else target.figure,
                    value,
                    f"{'>=' if target.is_floor else '<='} {target.bound}",
                    value >= target.bound if target.is_floor else value <= target.bound,
                )


def _references(
    target: Target, result: Result, results: Sequence[Result], baseline: float
) -> list[tuple[float, str]]:
    match target.against:
        case "baseline":
            return [(baseline, "baseline")]
        case "peer":
            scenario = target.peer_scenario or target.scenario
            return [(_figure(r, target), r.server) for r in results if r.peer and r.scenario == scenario]
        case "single":
            same = ("single", result.server, result.contract)
            return [
                (_figure(r, target), "single") for r in results if (r.scenario, r.server, r.contract) == same
            ]
    return [(1, "")]


def _figure(result: Result, target: Target) -> float:
    value = result.figures[target.figure]
    assert not isinstance(value, list)
    return value
