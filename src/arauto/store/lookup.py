"""Finding what an id names, within an environment or one of its tenants."""

from typing import NamedTuple

from arauto.store.database import Tx

_MOST = 50
_IN_SCOPE = f"t.environment || '' = $1 AND NOT t.erased AND t.pk + 0 = coalesce($2, t.pk) LIMIT {_MOST}"
_GIVEN = "rows($3: given text) AS r CROSS JOIN"
_THROUGH_EVENT = "CROSS JOIN events e CROSS JOIN tenants t WHERE e.number = d.event AND t.pk = e.tenant + 0"

# Each gives the id as it is stored, the tenant's id, and the event's or the delivery's number.
_QUERIES = {
    "event": f"""SELECT e.id, t.id, e.number FROM {_GIVEN} events e CROSS JOIN tenants t
        WHERE e.id = r.given AND t.pk = e.tenant + 0""",
    "message": f"""SELECT d.message_id, t.id, d.number FROM {_GIVEN} deliveries d {_THROUGH_EVENT}
        AND d.message_id = r.given""",
    "delivery": f"""SELECT CAST(d.number AS text), t.id, d.number FROM rows($3: given bigint) AS r
        CROSS JOIN deliveries d {_THROUGH_EVENT} AND d.number = r.given""",
    "attempt": f"""SELECT a.id, t.id, d.number FROM {_GIVEN} attempts a CROSS JOIN deliveries d {_THROUGH_EVENT}
        AND a.id = r.given AND d.number = a.delivery""",
    "endpoint": f"""SELECT n.id, t.id, 0 FROM {_GIVEN} endpoints n CROSS JOIN tenants t
        WHERE lower(n.id) = lower(r.given) AND t.pk = n.tenant + 0 AND n.state <> 'deleted'""",
    "tenant": f"SELECT t.id, t.id, 0 FROM {_GIVEN} tenants t WHERE lower(t.id) IN (r.given, lower(r.given))",
}


class Found(NamedTuple):
    id: str
    tenant_id: str
    number: int


async def find(
    tx: Tx, kind: str, environment: str, tenant: int | None, given: list[str] | list[int]
) -> list[Found]:
    sql = f"{_QUERIES[kind]} AND {_IN_SCOPE}"
    rows = await tx.all(sql, environment, tenant, [(each,) for each in given])
    return sorted({Found(*row) for row in rows})


async def event_id_spellings(tx: Tx, text: str) -> list[str]:
    """The starts of stored event ids that are `text` but for letter case.

    Follows the index a character at a time, as an index on folded ids would slow every publish.
    """
    starts = [""]
    for character in text:
        longer = [(start + each,) for start in starts for each in {character.lower(), character.upper()}]
        if character.isalpha() and longer:
            starts = await tx.column(
                f"""SELECT r.head FROM rows($1: head text) AS r WHERE (SELECT id FROM events WHERE id >= r.head
                    AND id < r.head || '~' ORDER BY id LIMIT 1) IS NOT NULL LIMIT {_MOST}""",
                longer,
            )
        else:
            starts = [start for (start,) in longer]
    return starts


async def deliveries_of(tx: Tx, event: int, limit: int) -> list[int]:
    """Newest first."""
    sql = "SELECT number FROM deliveries WHERE event = $1 ORDER BY number + 0 DESC LIMIT $2"
    return await tx.column(sql, event, limit)
