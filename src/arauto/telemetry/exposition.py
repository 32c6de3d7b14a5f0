"""The metrics, in Prometheus's text format. No label names a tenant, an endpoint or an environment."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from arauto.clock import SECOND
from arauto.store.backlog import Backlog
from arauto.telemetry import board as cells
from arauto.telemetry.board import BOUNDS, Board
from arauto.version import VERSION

_COUNTERS = [
    ("events_accepted", cells.ACCEPTED, "New events that were committed."),
    ("events_duplicate", cells.DUPLICATES, "Publishes that repeated an earlier event."),
    ("commit_failures", cells.FAILED_COMMITS, "Commits that failed."),
]
_HISTOGRAMS = [
    ("publish_duration_seconds", cells.PUBLISH_TIME, "From reading an event to having it on disk."),
    ("attempt_duration_seconds", cells.ATTEMPT_TIME, "From the start of an attempt to its end."),
    ("commit_duration_seconds", cells.COMMIT_TIME, "One group commit."),
]


def expose(board: Board, backlog: Backlog | None) -> bytes:
    """`backlog` is None when the database did not answer."""

    class Figures(Collector):
        def collect(self) -> Iterator[Metric]:
            yield from _of_node(board)
            yield _gauge("database_up", backlog is not None, "Whether the database answered.")
            if backlog:
                yield from _of_database(backlog)

    registry = CollectorRegistry()
    registry.register(Figures())
    return generate_latest(registry)


def _of_node(board: Board) -> Iterator[Metric]:
    build = GaugeMetricFamily("arauto_build_info", "The release that is running.", labels=["version"])
    build.add_metric([VERSION], 1)
    yield build
    for name, cell, text in _COUNTERS:
        yield CounterMetricFamily(f"arauto_{name}", text, board.total(cell))
    attempts = CounterMetricFamily("arauto_attempts", "Attempts, by how they ended.", labels=["outcome"])
    for outcome, cell in cells.OUTCOMES.items():
        attempts.add_metric([outcome], board.total(cell))
    yield attempts
    for name, first, text in _HISTOGRAMS:
        counts = accumulate(board.total(first + bucket) for bucket in range(len(BOUNDS)))
        buckets = [(floatToGoString(bound / SECOND), n) for bound, n in zip(BOUNDS, counts, strict=True)]  # type: ignore[no-untyped-call]
        yield HistogramMetricFamily(
            f"arauto_{name}", text, buckets, board.total(first + len(BOUNDS)) / SECOND
        )
    yield _gauge("attempts_in_flight", sum(board.present(cells.IN_FLIGHT)), "Requests that await an answer.")
    yield _gauge("endpoints_leased", sum(board.present(cells.LEASED)), "Endpoints that this node sends to.")
    yield _gauge("processes", len(board.present(cells.SEEN_AT)), "This node's processes that are running.")
    yield _gauge("stalled", any(board.present(cells.STALLED)), "Whether delivery has stalled on this node.")


def _of_database(backlog: Backlog) -> Iterator[Metric]:
    waiting = GaugeMetricFamily("arauto_backlog", "Deliveries that have not ended.", labels=["state"])
    waiting.add_metric(["pending"], backlog.pending)
    waiting.add_metric(["held"], backlog.held)
    yield waiting
    yield _gauge(
        "oldest_due_delivery_age_seconds",
        backlog.oldest_due / SECOND,
        "How long the oldest due delivery of an active endpoint has been due.",
    )
    yield _gauge(
        "oldest_unleased_delivery_age_seconds",
        backlog.oldest_unleased / SECOND,
        "The same, among endpoints that no worker has taken.",
    )
    yield _gauge("workers", backlog.workers, "Processes that deliver, on all nodes.")


def _gauge(name: str, value: float, text: str) -> Metric:
    return GaugeMetricFamily(f"arauto_{name}", text, value)
