"""What the receivers saw and what the history says, held against how each delivery had to end."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

ATTEMPTS = 6


@dataclass
class Expected:
    """One event to one endpoint. The receiver refuses the first `refusals` requests."""

    refusals: int
    requests: int = 0
    successes: int = 0
    last_state: str | None = None

    @property
    def end(self) -> str:
        return "delivered" if self.refusals < ATTEMPTS else "failed"


@dataclass
class Entry:
    """Opened before its event is published, since a request may arrive before the 202 does."""

    tenant: str
    data: dict[str, Any]
    opened_at: float
    deliveries: dict[str, Expected]
    id: str | None = None
    ids_seen: set[str] = field(default_factory=set)


class Ledger:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.violations: list[str] = []
        self._entries: dict[int, Entry] = {}
        self._open: dict[int, Entry] = {}

    def violation(self, text: str) -> None:
        self.violations.append(text)

    def open(self, entry: Entry) -> None:
        self._entries[entry.data["n"]] = self._open[entry.data["n"]] = entry

    def unsettled(self, tenant: str | None = None) -> list[Entry]:
        """Oldest first."""
        return [entry for entry in self._open.values() if tenant in (None, entry.tenant)]

    def accepted(self, number: int, id: str) -> None:
        self.counts["events accepted"] += 1
        self._entries[number].id = id
        self._saw_id(self._entries[number], id)

    def arrived(self, endpoint: str, id: str, data: dict[str, Any]) -> bool:
        """Whether the receiver is to take this request."""
        self.counts["requests"] += 1
        entry = self._entries.get(data.get("n", 0))
        if entry is None or entry.data != data or endpoint not in entry.deliveries:
            self.violation(f"{endpoint} got {id}, which was not published for it with that data")
            return True
        self._saw_id(entry, id)
        expected = entry.deliveries[endpoint]
        expected.requests += 1
        if expected.end == "failed" or expected.requests <= expected.refusals:
            return False
        self.counts["duplicates"] += expected.successes > 0
        expected.successes += 1
        return True

    def _saw_id(self, entry: Entry, id: str) -> None:
        if entry.ids_seen and id not in entry.ids_seen:
            self.violation(f"One event has two ids: {id} and {min(entry.ids_seen)}")
        entry.ids_seen.add(id)

    def audit(self, entry: Entry, history: list[dict[str, Any]]) -> None:
        """`history` is the event's deliveries as the API lists them. Settles the entry once all have ended."""
        if sorted(delivery["endpoint_id"] for delivery in history) != sorted(entry.deliveries):
            self._refute(entry, f"has deliveries to {[delivery['endpoint_id'] for delivery in history]}")
            return
        for delivery in history:
            endpoint, state = delivery["endpoint_id"], delivery["state"]
            expected = entry.deliveries[endpoint]
            expected.last_state = state
            if state == "delivered" and not expected.successes:
                self._refute(entry, f"is delivered, but {endpoint} never took it")
                return
            if state == "failed" and (expected.end != state or delivery["attempt_count"] < ATTEMPTS):
                self._refute(entry, f"was given up on at {endpoint} after {expected.requests} requests")
                return
        if all(expected.last_state == expected.end for expected in entry.deliveries.values()):
            self.counts.update(f"deliveries {expected.end}" for expected in entry.deliveries.values())
            del self._open[entry.data["n"]]

    def give_up_on(self, opened_before: float) -> None:
        for entry in self.unsettled():
            if entry.opened_at < opened_before:
                self._refute(entry, f"did not end in time: {entry.deliveries}")

    def _refute(self, entry: Entry, why: str) -> None:
        self.violation(f"Event {entry.id} of {entry.tenant} {why}")
        self._open.pop(entry.data["n"], None)
