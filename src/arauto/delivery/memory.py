"""The bound on the jobs that are held in memory. What does not fit waits in the database."""

from arauto.delivery.lane import JOB_BYTES, Lane, Share
from arauto.ledger.batch import Job

_BUDGET = 48 * 1024 * 1024
# When the budget is spent, perhaps on endpoints that hang, each tenant may still have this much.
_ALLOWANCE = 64 * 1024


class Memory:
    def __init__(self) -> None:
        self.used = 0

    def fits(self, share: Share, size: int) -> bool:
        if self.used + size <= _BUDGET or share.bytes + size <= _ALLOWANCE:
            return True
        return share.bytes == 0 and self.used < 2 * _BUDGET

    def room(self, share: Share) -> int:
        """How many bytes a tenant may read. The job that reaches this is still taken."""
        if self.used < _BUDGET:
            return max(_BUDGET - self.used, _ALLOWANCE - share.bytes)
        return _ALLOWANCE - share.bytes

    def keep(self, lane: Lane, job: Job) -> None:
        size = len(job.message.data) + JOB_BYTES
        self.used += size
        lane.share.bytes += size
        lane.known.add(job.message.delivery_number)
        lane.ready.append(job)

    def forget(self) -> None:
        """Every lane has been closed."""
        self.used = 0

    def let_go(self, lane: Lane, job: Job) -> None:
        if lane.closed:
            return
        size = len(job.message.data) + JOB_BYTES
        self.used -= size
        lane.share.bytes -= size
        lane.known.discard(job.message.delivery_number)

    def drop_ready(self, lane: Lane) -> None:
        """They are still pending, and will be read again if they may be sent."""
        while lane.ready:
            self.let_go(lane, lane.ready.pop())
        lane.more_at = 0
