"""Turns admitted events into rows: the event, and a delivery for each endpoint that gets it."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct, field

from arauto.contracts import Message
from arauto.ledger.admission import Admitted
from arauto.ledger.batch import Batch, Job
from arauto.store import events, queue, schedules
from arauto.store.database import Row, Statement, Tx
from arauto.store.records import Endpoint


class Fanned(Struct):
    events: list[Row] = field(default_factory=list)
    deliveries: list[Row] = field(default_factory=list)
    pending: list[Row] = field(default_factory=list)
    handovers: list[tuple[Endpoint, int, Job]] = field(default_factory=list)
    # The endpoints that this process does not lease, each with its earliest due time.
    unheld: dict[int, int] = field(default_factory=dict)

    async def lease_free(self, tx: Tx, batch: Batch) -> None:
        """Takes the free endpoints that are due out of `unheld`. The rest are left to be flagged."""
        if batch.lease is not None and batch.takes_more:
            due = [
                pk for pk, due_at in self.unheld.items() if due_at <= batch.now and pk not in batch.shunned
            ]
            for claim in await schedules.take_free(tx, batch.lease, due) if due else ():
                batch.claims.append(claim)
                del self.unheld[claim.endpoint]

    def statements(self) -> list[Statement]:
        return [
            (events.INSERT, self.events),
            (queue.INSERT_DELIVERIES, self.deliveries),
            (queue.INSERT_PENDING, self.pending),
            (schedules.FLAG, list(self.unheld.items())),
        ]

    def hand_over(self, batch: Batch) -> None:
        batch.handovers = self.handovers
        if unheld := self.unheld:
            batch.handovers = [entry for entry in self.handovers if entry[0].pk not in unheld]
            batch.work_for_others |= min(unheld.values()) <= batch.now


def count_numbers(admitted: list[Admitted]) -> int:
    return sum([len(entry[3]) or 1 for entry in admitted])


def fan_out(batch: Batch, admitted: list[Admitted], drawn: Iterable[int]) -> Fanned:
    fanned, numbers, held = Fanned(), iter(drawn), batch.held
    deliveries, pending, handovers, unheld = (
        fanned.deliveries,
        fanned.pending,
        fanned.handovers,
        fanned.unheld,
    )
    for event, tenant, contract, endpoints in admitted:
        # An event shares its number with its first delivery, so one-endpoint tenants see no gaps.
        first = number = next(numbers)
        id, type, data, now, extra = event.id, event.type, event.data, event.accepted_at, event.extra
        occurred_at = now if event.occurred_at is None else event.occurred_at
        fanned.events.append(
            (first, tenant.pk, id, event.kind, type, contract.name, occurred_at, now, tenant.attributes,
             event.idempotency_key, msgspec.json.encode(extra).decode() if extra else None, data)
        )  # fmt: skip
        due_at = contract.first_attempt_at(occurred_at, now)
        for endpoint in endpoints:
            if endpoint is not endpoints[0]:
                number = next(numbers)
            pk, active = endpoint.pk, endpoint.state == "active"
            url = endpoint.url if contract.pending_keeps_url else None
            if not (tenant.enabled and (active or contract.holds_while_paused)):
                deliveries.append((number, pk, first, type, now, "skipped", None, url))
                continue
            deliveries.append((number, pk, first, type, now, None, None, url))
            pending.append((pk, number, due_at, 0, len(data)))
            if active:
                message = Message(id, type, data, occurred_at, now, tenant.attributes, number)
                job = Job(message, contract, 0, 0, url, extra.traceparent if extra else None)
                handovers.append((endpoint, due_at, job))
                if pk not in held and (pk not in unheld or due_at < unheld[pk]):
                    unheld[pk] = due_at
    return fanned
