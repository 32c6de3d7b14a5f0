"""What one group commit is given, and what it found out."""

from collections.abc import Container
from dataclasses import dataclass, field

import msgspec

from arauto.contracts import Contract, Message
from arauto.ledger.admission import Admitted
from arauto.store.database import Row
from arauto.store.records import Endpoint, Tenant
from arauto.store.schedules import Claim


class Job(msgspec.Struct, gc=False):
    """A pending delivery, with all that it takes to send it."""

    message: Message
    contract: Contract
    round: int
    failures: int
    # Set when the contract keeps a delivery on the URL that it was queued for.
    url: str | None
    traceparent: str | None


class Result(msgspec.Struct, gc=False):
    """A finished attempt. `attempt` is its row, in the order of `queue.Attempt`."""

    job: Job
    tenant: Tenant
    endpoint: Endpoint
    ok: bool
    attempt: Row
    retry_after: str | None
    # Whether it bears on the endpoint's run of failures. A success on a healthy endpoint does not.
    counts: bool
    # Whether the delivery fails, whatever retries are left.
    final: bool = False
    next_attempt_at: int | None = None


@dataclass(slots=True)
class Holdings:
    """The lease of this process, as the scheduler keeps it up to date."""

    lease: int | None = None
    endpoints: Container[int] = ()
    takes_more: bool = False
    # Just given up so that another node may have them.
    shunned: dict[int, float] = field(default_factory=dict)


@dataclass(slots=True)
class Batch:
    now: int
    lease: int | None
    held: Container[int]
    takes_more: bool
    shunned: set[int]
    admitted: list[Admitted] = field(default_factory=list)
    key_pks: set[int] = field(default_factory=set)
    results: list[Result] = field(default_factory=list)
    # (tenant, endpoint, not_before)
    releases: list[tuple[int, int, int]] = field(default_factory=list)
    tallies: list[Row] = field(default_factory=list)
    looks: bool = False
    # The last commit may or may not have been stored, so the scheduler must hear what the lease holds.
    recounts: bool = False
    tallies_in_doubt: bool = False
    era: int = 0

    fenced: bool = False
    # Some events were refused because their tenant had been deleted.
    orphans: bool = False
    reloaded: dict[int, Tenant] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)
    # (endpoint, due_at, job): new deliveries of held endpoints, which need not be read back.
    handovers: list[tuple[Endpoint, int, Job]] = field(default_factory=list)
    work_for_others: bool = False
    more_to_claim: bool = False
