"""The accounting: reads the receiver's log and checks, id by id, that everything accepted is in it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from bench import BenchError


class Missing(BenchError):
    def __init__(self, events: int, message: str) -> None:
        super().__init__(message)
        self.events = events


@dataclass(frozen=True)
class Arrivals:
    last_at: float
    deliveries: int
    attempts: int
    failed_attempts: int


def check_arrivals(log: bytes, ids: set[bytes], fanout: int) -> Arrivals:
    """Each event must have reached `fanout` different endpoints. Attempts count until the last arrival."""
    first: dict[tuple[bytes, bytes], bytes] = {}
    attempts: list[tuple[bytes, bytes]] = []
    for at, status, endpoint, event in _attempts(log):
        attempts.append((at, status))
        if event in ids:
            first.setdefault((event, endpoint), at)
    reached = Counter(event for event, _ in first)
    if wrong := [event for event in ids if reached[event] != fanout]:
        raise Missing(
            len(wrong),
            f"{len(wrong):,} of {len(ids):,} accepted events did not arrive at {fanout} endpoint(s): "
            f"{wrong[0].decode()} reached {reached[wrong[0]]}.",
        )
    last = max(first.values())
    statuses = [status for at, status in attempts if at <= last]
    return Arrivals(float(last), len(first), len(statuses), statuses.count(b"500"))


def first_served(log: bytes, after: float) -> list[float]:
    """When each endpoint had its first attempt past that time."""
    first: dict[bytes, float] = {}
    for at, _, endpoint, _ in _attempts(log):
        if float(at) > after:
            first.setdefault(endpoint, float(at))
    return list(first.values())


def closing_rate(log: bytes, seconds: float) -> float:
    """Requests a second over the last `seconds` of the log."""
    times = [float(at) for at, *_ in _attempts(log)]
    if len(set(times)) < 2:
        raise BenchError("Next to nothing reached the receiver. The machine may be too busy to measure on.")
    since = max(times[0], times[-1] - seconds)
    return sum(at > since for at in times) / (times[-1] - since)


def _attempts(log: bytes) -> Iterator[tuple[bytes, bytes, bytes, bytes]]:
    # The last piece is empty, or a line that nginx is still writing.
    for line in log.split(b"\n")[:-1]:
        at, status, endpoint, event = line.split(b" ")
        # nginx logs a 4xx for a request that was malformed or cut short. It answers 500 only on purpose.
        if not status.startswith(b"4"):
            yield at, status, endpoint, event.strip(b"-")
