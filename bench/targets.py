"""The speed targets, and how a result compares with them."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bench.trial import Figures

MET, MISSED, NOT_MEASURED = "met", "MISSED", "not measured"
_SIGNS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}
# No peer takes batches.
_PEER_SCENARIO = {"batch": "single"}


@dataclass
class Result:
    scenario: str
    server: str
    contract: str
    peer: bool
    figures: Figures = field(default_factory=dict)
    ratios: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    took_s: float = 0

    @property
    def subject(self) -> str:
        return f"{self.scenario} {self.server} {self.contract}"

    def figure(self, name: str) -> float | None:
        value = self.figures.get(name)
        return None if isinstance(value, list) else value


@dataclass(frozen=True)
class Target:
    scenario: str
    figure: str
    bound: float
    # What the figure is divided by: "baseline", the best "peer", or this server's "single".
    against: str | None = None

    @property
    def is_floor(self) -> bool:
        return "_per_s" in self.figure

    @property
    def sign(self) -> str:
        return ">=" if self.is_floor else "<=" if self.against else "<"


@dataclass(frozen=True)
class Verdict:
    subject: str
    measure: str
    value: float | None
    target: str
    outcome: str


TARGETS = [
    Target("single", "events_per_s", 0.05, "baseline"),
    Target("single", "events_per_s", 4, "peer"),
    Target("single", "peak_mb", 150),
    Target("batch", "events_per_s", 8, "peer"),
    Target("fanout", "deliveries_per_s", 6, "peer"),
    Target("latency", "p50_ms", 0.5, "peer"),
    Target("latency", "p99_ms", 0.5, "peer"),
    Target("wide", "attempts_per_s", 0.5, "single"),
    Target("slow", "attempts_per_s", 0.5, "single"),
    Target("failing", "attempts_per_s", 0.5, "single"),
    Target("stored", "events_per_s_over_empty", 0.8),
    Target("idle", "server_cpu_percent", 1),
    Target("start", "start_s", 1.5),
    Target("crash", "resumed_s", 15),
    Target("cluster", "resumed_s", 15),
    Target("isolation", "p99_ms", 50),
    Target("isolation", "total_mb", 400),
]


def compare(result: Result, results: Sequence[Result], baseline: float) -> dict[str, float]:
    """Its rate over the baseline, and the figures that have a target over each peer's."""
    ratios = {}
    if attempts := result.figure("attempts_per_s"):
        ratios["attempts_per_s / baseline"] = attempts / baseline
    for target in _targets_of(result):
        if target.against == "peer" and (value := result.figure(target.figure)) is not None:
            for reference, name in _references(target, result, results, baseline):
                ratios[f"{target.figure} / {name}"] = value / reference
    return ratios


def judge(results: Sequence[Result], baseline: float) -> Iterator[Verdict]:
    """A scenario that failed misses its targets. One side of a ratio never comes from another run."""
    for result in results:
        for target in _targets_of(result):
            references = _references(target, result, results, baseline)
            reference, name = (max if target.is_floor else min)(references, default=(0, target.against or ""))
            figure = result.figure(target.figure)
            value = figure / reference if figure is not None and reference else None
            if value is None:
                outcome = MISSED if result.error else NOT_MEASURED
            else:
                outcome = MET if _SIGNS[target.sign](value, target.bound) else MISSED
            measure = f"{target.figure} / {name}" if name else target.figure
            yield Verdict(result.subject, measure, value, f"{target.sign} {target.bound}", outcome)


def _targets_of(result: Result) -> list[Target]:
    return [target for target in TARGETS if target.scenario == result.scenario and not result.peer]


def _references(
    target: Target, result: Result, results: Sequence[Result], baseline: float
) -> list[tuple[float, str]]:
    match target.against:
        case None:
            return [(1, "")]
        case "baseline":
            return [(baseline, "baseline")]
        case "peer":
            scenario = _PEER_SCENARIO.get(target.scenario, target.scenario)
            others = {other.server: other for other in results if other.peer and other.scenario == scenario}
        case _:
            subject = f"single {result.server} {result.contract}"
            others = {other.scenario: other for other in results if other.subject == subject}
    return [(value, name) for name, other in others.items() if (value := other.figure(target.figure))]
