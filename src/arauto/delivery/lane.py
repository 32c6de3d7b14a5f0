"""What the holder of an endpoint's lease keeps in memory."""

from collections import deque
from math import inf
from time import monotonic

from arauto.contracts import Contract, Signer
from arauto.delivery.sender import Route
from arauto.ledger.batch import Job
from arauto.store.records import Endpoint, Tenant
from arauto.store.schedules import Claim

FIRST_WINDOW = 4
_JOBS_PER_SLOT = 16
_FEWEST_JOBS = 128
# What a job weighs beside its data.
JOB_BYTES = 500


class Share:
    """One tenant's lanes, and its part of the process's slots and memory."""

    __slots__ = ("answers", "bytes", "lanes", "pk", "sending", "tenant", "waiting")

    def __init__(self, pk: int) -> None:
        self.pk = pk
        self.tenant: Tenant | None = None
        self.lanes: dict[int, Lane] = {}
        self.waiting: deque[Lane] = deque()
        self.sending = 0
        self.bytes = 0
        # Whether any of its endpoints has answered.
        self.answers = False


class Lane:
    __slots__ = (
        "active_at",
        "busy",
        "cap",
        "channels",
        "closed",
        "endpoint",
        "failing",
        "hangs",
        "known",
        "leaving",
        "loading",
        "more_at",
        "not_before",
        "ordered",
        "pk",
        "proven",
        "ready",
        "share",
        "spacing",
        "timed",
        "waiting",
        "window",
    )

    def __init__(self, share: Share, claim: Claim) -> None:
        self.share = share
        self.pk = claim.endpoint
        # None while it may not be sent to: not read yet, paused or deleted.
        self.endpoint: Endpoint | None = None
        self.channels: dict[tuple[Contract, str | None], tuple[Signer, Route]] = {}
        self.ready: deque[Job] = deque()
        # The deliveries that are ready, in flight, or finished and not yet committed.
        self.known: set[int] = set()
        # The earliest due time of the pending deliveries that are not known.
        self.more_at: float = inf
        self.not_before: float = claim.not_before
        self.failing = claim.failures > 0
        self.busy = 0
        self.cap = self.window = FIRST_WINDOW
        self.spacing = 0.0
        self.active_at = monotonic()
        # Whether its last attempt got an answer, and whether it timed out.
        self.proven = self.hangs = False
        self.ordered = False
        self.loading = self.waiting = self.timed = self.leaving = self.closed = False

    def follow(self, endpoint: Endpoint | None, contract: Contract | None) -> None:
        self.endpoint, self.channels = None, {}
        if endpoint is None or contract is None or endpoint.state != "active" or self.leaving:
            return
        options = endpoint.options
        self.endpoint, self.ordered = endpoint, options.ordered
        self.cap = 1 if options.ordered else options.max_concurrency or contract.max_concurrency
        self.window = min(max(self.window, FIRST_WINDOW), self.cap)
        # The 2% leaves room for a start that was late, so that no second holds more than the limit.
        spacing = 1020 / options.rate_limit if options.rate_limit else 0.0
        if spacing < self.spacing:
            # The wait that the lower limit began can last a quarter of an hour.
            self.not_before = 0
        self.spacing = spacing

    @property
    def appetite(self) -> int:
        """How many jobs are worth having ready."""
        return max(self.window * _JOBS_PER_SLOT, _FEWEST_JOBS) if self.proven else 2 * self.window
