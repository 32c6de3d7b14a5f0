"""This process's lease: renewing it, and ending those of processes that have gone silent.

No two machines' clocks are compared. A lease ends once another node has watched its beat stand still for
the whole term, and its holder stops sending sooner than that by its own clock.
"""

from math import ceil
from time import monotonic

from arauto.store import nodes
from arauto.store.database import Database, Tx
from arauto.store.nodes import Member

_BEATS_PER_TERM = 6
_USABLE_PART = 0.75


class Lease:
    def __init__(self, database: Database, term_ms: int, *, works: bool) -> None:
        self._database = database
        self._term = term_ms / 1000
        self._works = works
        self._watched: dict[int, tuple[int, float]] = {}
        self.interval = self._term / _BEATS_PER_TERM
        self.number: int | None = None
        self.good_until = 0.0
        self.others: list[Member] = []

    async def beat(self, endpoints: int) -> bool:
        """Renews the lease, or takes a new one if it has ended. True if that left endpoints free."""
        started, number = monotonic(), self.number
        silent = [
            (lease, beat) for lease, (beat, since) in self._watched.items() if started - since > self._term
        ]

        async def work(tx: Tx) -> tuple[int, list[Member], bool]:
            stands = number is not None and await nodes.renew(tx, number, endpoints)
            mine = number if number is not None and stands else await nodes.join(tx, self._works)
            for lease, beat in silent:
                await nodes.end(tx, lease, beat)
            return mine, await nodes.members(tx), await nodes.free_orphans(tx)

        try:
            mine, members, freed = await self._database.write(work, hot=True)
        except Exception:
            # The others may be silent only because the database is.
            self._watched = {}
            raise
        if self.number == number:
            self.number, self.good_until = mine, started + self._term * _USABLE_PART
        self.others = [member for member in members if member.lease != mine]
        before, now = self._watched, monotonic()
        self._watched = {
            lease: before[lease] if lease in before and before[lease][0] == beat else (beat, now)
            for lease, _, beat, _ in self.others
        }
        return freed

    def abandon(self) -> None:
        """Stops renewing this lease. It then ends as a dead node's does, and the next beat takes another."""
        self.number, self.good_until = None, 0.0

    def excess(self, endpoints: int) -> int:
        """How many endpoints to give up so that the workers hold about as many each."""
        now = monotonic()
        loads = [
            member.endpoints
            for member in self.others
            if member.works
            and member.beat
            and now - self._watched.get(member.lease, (0, 0))[1] < 2 * self.interval
        ]
        fair = ceil((endpoints + sum(loads)) / (len(loads) + 1))
        return endpoints - fair if endpoints > fair * 1.2 else 0

    async def end(self) -> None:
        number = self.number
        self.abandon()

        async def work(tx: Tx) -> None:
            if number is not None:
                await nodes.end(tx, number)
                await nodes.free_orphans(tx)

        await self._database.write(work, hot=True)
        self._database.notify()
