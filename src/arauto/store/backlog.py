"""What is waiting in the whole database."""

from typing import NamedTuple

from arauto.store.database import Tx
from arauto.store.schedules import DUE_AT

# Steps from each endpoint that has pending rows to the next, so its cost does not grow with their number.
_SURVEY = f"""
    WITH RECURSIVE busy (endpoint) AS (
      SELECT min(endpoint) FROM pending
      UNION ALL
      SELECT (SELECT min(p.endpoint) FROM pending p WHERE p.endpoint > busy.endpoint)
      FROM busy WHERE busy.endpoint IS NOT NULL
    ), heads AS MATERIALIZED (
      SELECT s.lease, {DUE_AT} AS due_at,
        CASE WHEN n.state = 'paused' THEN (SELECT count(*) FROM pending p WHERE p.endpoint = n.pk) END AS held
      FROM busy CROSS JOIN endpoints n CROSS JOIN schedules s WHERE n.pk = busy.endpoint AND s.endpoint = n.pk
    )
    SELECT sum(held)::bigint, min(due_at), min(CASE WHEN lease IS NULL THEN due_at END) FROM heads"""


class Backlog(NamedTuple):
    pending: int
    held: int
    # Ages in milliseconds; 0 when nothing is due.
    oldest_due: int
    oldest_unleased: int
    workers: int


async def survey(tx: Tx, now: int) -> Backlog:
    ((held, *due_ats),) = await tx.all(_SURVEY)
    due, unleased = (0 if due_at is None else max(0, now - due_at) for due_at in due_ats)
    total = await tx.value("SELECT count(*) FROM pending")
    workers = await tx.value("SELECT count(*) FROM nodes WHERE works")
    return Backlog(total - (held or 0), held or 0, due, unleased, workers)


async def is_only_of(tx: Tx, environment: str) -> bool:
    """Whether every tenant is in this environment."""
    return not await tx.all(
        """SELECT 1 WHERE EXISTS (SELECT 1 FROM tenants WHERE environment < $1 AND NOT erased)
           OR EXISTS (SELECT 1 FROM tenants WHERE environment > $1 AND NOT erased)""",
        environment,
    )
