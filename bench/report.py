"""Results as text."""

from collections.abc import Sequence

from bench.targets import Result, Verdict


def describe(result: Result) -> str:
    lines = [f"\n{result.subject} ({result.took_s:.0f} s with its set-up)"]
    for name, value in result.figures.items():
        values = value if isinstance(value, list) else [value]
        lines.append(f"  {name:30}{'  '.join(map(_rounded, values))}")
    return "\n".join([*lines, f"  FAILED: {result.error}"] if result.error else lines)


def summarise(results: Sequence[Result], verdicts: Sequence[Verdict]) -> str:
    lines = ["\nRatios"]
    for result in results:
        if result.ratios:
            ratios = ", ".join(f"{name} {_rounded(value)}" for name, value in result.ratios.items())
            lines.append(f"  {result.subject:33}{ratios}")
    lines.append("\nTargets")
    for each in verdicts:
        value = "" if each.value is None else _rounded(each.value)
        lines.append(f"  {each.subject:33}{each.measure:33}{value:>8}  {each.target:9}{each.outcome}")
    return "\n".join(lines)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
