"""Durations, waits, sizes, percentages and numbers as people write them."""

import re
from fractions import Fraction

from arauto.clock import DAY, HOUR, MINUTE, SECOND

_SPANS = {"ms": 1, "s": SECOND, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}
_SIZES = {"b": 1, "kb": 1000, "mb": 1000**2, "kib": 1024, "mib": 1024**2}
_AMOUNT = r"([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*"
_PART = re.compile(_AMOUNT + r"(ms|min|s|m|h|d)\s*")
_LONGEST = 36_500 * DAY


def reads_two_ways(number: str) -> bool:
    """Whether, like 1,000, it is a thousand to some readers and one to others."""
    return re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number) is not None


def parse_duration(text: str) -> int:
    """Milliseconds in a text such as "500ms", "30 s" or "1h30m"."""
    written = text.strip().lower()
    if not written or _PART.sub("", written):
        raise ValueError(f'"{text}" is not a duration: write a number and ms, s, m, h or d, as in "30s"')
    total = sum(Fraction(amount) * _SPANS[unit] for amount, unit in _PART.findall(written))
    if total != int(total):
        raise ValueError(f'"{text}" is not a whole number of milliseconds')
    if total > _LONGEST:
        raise ValueError(f'"{text}" is longer than 100 years')
    return int(total)


def parse_positive_duration(text: str) -> int:
    if span := parse_duration(text):
        return span
    raise ValueError("it must be longer than zero")


def parse_wait(text: str) -> tuple[int, int]:
    """The shortest and the longest wait of "30s" or "15s..30s"."""
    first, dots, last = text.partition("..")
    shortest, longest = parse_duration(first), parse_duration(last if dots else first)
    if shortest > longest:
        raise ValueError(f'"{text}" runs backwards: write "{last.strip()}..{first.strip()}"')
    return shortest, longest


def parse_size(text: str) -> int:
    found = re.fullmatch(_AMOUNT + "([a-z]+)", text.strip().lower())
    size = int(Fraction(found[1]) * _SIZES.get(found[2], 0)) if found else 0
    if not size:
        raise ValueError(f'"{text}" is not a size: write a number and B, KiB or MiB, as in "8MiB"')
    return size


def parse_percentage(text: str) -> float:
    found = re.fullmatch(_AMOUNT + "%", text.strip())
    if not found or float(found[1]) > 100:
        raise ValueError(f'"{text}" is not a percentage between "0%" and "100%"')
    return float(found[1]) / 100
