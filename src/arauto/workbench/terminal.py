"""Text from a request or an answer, made safe to print."""

import re

import typer

lazy from arauto.workbench.causes import Verdict

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Spells out the characters that a terminal would obey, except line ends."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def verdict_lines(verdict: Verdict) -> list[str]:
    if event := verdict.event:
        about = ", ".join(
            f"{name} {value}" for name, value in (("type", event.type), ("id", event.id)) if value
        )
        return [typer.style("Verified", fg="green", bold=True) + plain(f": {about}" if about else "")]
    return [
        typer.style("Rejected", fg="red", bold=True) + plain(f": {verdict.error}"),
        *(plain(f"Likely cause: {cause}") for cause in verdict.causes),
    ]
