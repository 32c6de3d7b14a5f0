"""Finding what an id names, within an environment or one of its tenants."""

from typing import NamedTuple

from arauto.store.database import Tx

_MOST = 50
_GIVEN = "= ANY($3::text[])"
_OF_DELIVERY = "(SELECT tenant FROM events WHERE number = (SELECT event FROM deliveries WHERE number = {}))"

# Each gives the id as it is stored, the tenant, and the event's or the delivery's number. There is no
# join, so a planner can only start from the id.
_QUERIES = {
    "event": f"SELECT id, tenant, number FROM events WHERE id {_GIVEN}",
    "message": f"""SELECT message_id AS id, {_OF_DELIVERY.format("d.number")} AS tenant, number
        FROM deliveries d WHERE message_id {_GIVEN} AND message_id IS NOT NULL""",
    "delivery": f"""SELECT CAST(number AS text) AS id, {_OF_DELIVERY.format("d.number")} AS tenant, number
        FROM deliveries d WHERE number = ANY($3::bigint[])""",
    "attempt": f"""SELECT id, {_OF_DELIVERY.format("a.delivery")} AS tenant, delivery AS number
        FROM attempts a WHERE id {_GIVEN} AND id IS NOT NULL""",
    "endpoint": f"SELECT id, tenant, 0 AS number FROM endpoints WHERE lower(id) {_GIVEN} AND state <> 'deleted'",
    "tenant": f"SELECT id, pk AS tenant, 0 AS number FROM tenants WHERE lower(id) {_GIVEN}",
}
_TENANT_ID = "(SELECT id FROM tenants WHERE pk = f.tenant AND environment || '' = $1 AND NOT erased)"


class Found(NamedTuple):
    id: str
    tenant_id: str
    number: int


async def find(
    tx: Tx, kind: str, environment: str, tenant: int | None, given: list[str] | list[int]
) -> list[Found]:
    """Tenants and endpoints are compared with their ASCII letters in lower case."""
    rows = await tx.all(
        f"""SELECT f.id, {_TENANT_ID}, number FROM ({_QUERIES[kind]}) AS f
            WHERE tenant + 0 = coalesce($2, tenant) AND {_TENANT_ID} IS NOT NULL LIMIT {_MOST}""",
        environment,
        tenant,
        given,
    )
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
