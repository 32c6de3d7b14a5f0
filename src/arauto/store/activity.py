"""Sums for the portal's charts and the console. Every count stops at a limit, so none grows with the history."""

from collections.abc import Sequence
from typing import NamedTuple

from arauto.store.database import Row, Tx
from arauto.store.events import TEST

_OF_ENVIRONMENT = """FROM tenants t JOIN endpoints n ON n.tenant = t.pk
    WHERE t.environment = $1 AND NOT t.erased"""


class Hour(NamedTuple):
    start: int
    successes: int
    failures: int
    duration_ms: int


class Standing(NamedTuple):
    tenant_id: str
    tenant_name: str
    id: str
    url: str
    state: str
    failures: int
    failing_since: int | None
    waiting: int
    due_at: int | None


async def hours(tx: Tx, environment: str, tenant: int | None, endpoint: int | None, since: int) -> list[Hour]:
    """Attempts by hour: of one endpoint, else of one tenant, else of the environment."""
    scope = "n.pk = $3" if endpoint else "t.pk = $3" if tenant else "$3::bigint IS NULL"
    rows = await tx.all(
        f"""SELECT hour, sum(successes)::bigint, sum(failures)::bigint, sum(duration_ms)::bigint FROM tallies
            WHERE hour >= $2 AND endpoint IN (SELECT n.pk {_OF_ENVIRONMENT} AND {scope}) GROUP BY hour""",
        environment,
        since,
        endpoint or tenant,
    )
    return [Hour(*row) for row in rows]


async def held(tx: Tx, endpoint: int, most: int) -> int:
    sql = "SELECT count(*) FROM (SELECT 1 FROM pending WHERE endpoint = $1 LIMIT $2) AS few"
    count: int = await tx.value(sql, endpoint, most)
    return count


async def missed(tx: Tx, endpoint: int, state: str, since: int, most: int) -> Row:
    """How many deliveries are in that state, tests aside, and when the first of their events was accepted."""
    (row,) = await tx.all(
        f"""SELECT count(*), min(e.accepted_at) FROM (
              SELECT event FROM deliveries WHERE endpoint = $1 AND missed IS NOT NULL AND missed = $2
              AND created_at >= $3 ORDER BY created_at LIMIT $4) AS d
            CROSS JOIN events e WHERE e.number = d.event AND e.kind <> {TEST}""",
        endpoint,
        state,
        since,
        most,
    )
    return row


async def unread_notices(tx: Tx, tenant: int, most: int) -> int:
    sql = "SELECT count(*) FROM (SELECT 1 FROM notices WHERE tenant = $1 AND read_at IS NULL LIMIT $2) AS few"
    count: int = await tx.value(sql, tenant, most)
    return count


async def last_resumed(tx: Tx, environment: str, tenant_id: str, endpoint_id: str) -> int | None:
    at: int | None = await tx.value(
        """SELECT at FROM audit WHERE environment = $1 AND tenant_id = $2 AND subject = $3
           AND action = 'endpoint.resumed' ORDER BY pk DESC LIMIT 1""",
        environment,
        tenant_id,
        endpoint_id,
    )
    return at


async def sizes(tx: Tx, environment: str) -> Sequence[int]:
    """The numbers of tenants and of endpoints."""
    (row,) = await tx.all(
        f"""SELECT (SELECT count(*) FROM tenants WHERE environment = $1 AND NOT erased),
              (SELECT count(*) {_OF_ENVIRONMENT} AND n.state <> 'deleted')""",
        environment,
    )
    return row


async def standings(tx: Tx, environment: str, most: int) -> list[Standing]:
    """The endpoints that are failing or have deliveries waiting, counted up to `most` each."""
    rows = await tx.all(
        """SELECT t.id, t.name, n.id, n.url, n.state, s.failures, s.failing_since,
             (SELECT count(*) FROM (SELECT 1 FROM pending p WHERE p.endpoint = n.pk LIMIT $2) AS few),
             (SELECT min(due_at) FROM pending p WHERE p.endpoint = n.pk)
           FROM tenants t JOIN endpoints n ON n.tenant = t.pk JOIN schedules s ON s.endpoint = n.pk
           WHERE t.environment = $1 AND NOT t.erased AND n.state <> 'deleted'
           AND (s.failures > 0 OR (SELECT min(due_at) FROM pending p WHERE p.endpoint = n.pk) IS NOT NULL)""",
        environment,
        most,
    )
    return [Standing(*row) for row in rows]
