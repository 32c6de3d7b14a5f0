"""What a group commit takes for granted from its caches, and the SQL that locks its tenants and checks it."""

from typing import NamedTuple

from arauto.store import events
from arauto.store.database import Condition, Tx
from arauto.store.nodes import first_beat
from arauto.store.tenants import LOCK

# The lease's row stays locked, so no one can take its endpoints over before the commit ends. Naming
# `tenants` makes it the last lock.
_FINDINGS = f"""SELECT tenants, versions,
    EXISTS (SELECT 1 FROM api_keys WHERE pk = ANY($2::bigint[]) AND revoked_at IS NOT NULL) AS revoked,
    EXISTS (SELECT 1 FROM nodes WHERE lease = $3 AND beat < $4 AND tenants >= 0 FOR KEY SHARE) AS leased
    FROM (SELECT count(*) AS tenants, coalesce(sum(version), 0)::bigint AS versions FROM ({LOCK}) AS locked) AS t"""
_STAND = f"""SELECT 1 FROM ({_FINDINGS}) AS found
    WHERE tenants = $5 AND versions = $6 AND NOT revoked AND leased = ($3::bigint IS NOT NULL)"""
_STAND_AND_NEW = f"""{_STAND} AND NOT EXISTS (SELECT 1 {events.namesakes("idempotency_key", 7)})
    AND NOT EXISTS (SELECT 1 {events.namesakes("id", 8)})"""

Names = list[tuple[int, str]]


class Findings(NamedTuple):
    # How many of the tenants exist, and the sum of their versions. Versions only grow, so an equal sum
    # means that none has changed.
    tenants: int
    versions: int
    # Whether any of the keys is revoked, and whether the lease still stands.
    revoked: bool
    leased: bool


async def lock_and_check(tx: Tx, pks: list[int], key_pks: list[int], lease: int | None, era: int) -> Findings:
    (row,) = await tx.all(_FINDINGS, pks, key_pks, lease, first_beat(era + 1))
    return Findings(*row)


def standing(
    versions: dict[int, int], key_pks: list[int], lease: int | None, era: int, keys: Names, ids: Names
) -> Condition:
    """That the tenants have these versions, the keys and the lease stand, and no event has those keys or ids."""
    pks = list(versions)
    parameters = [pks, key_pks, lease, first_beat(era + 1), len(pks), sum(versions.values())]
    if not (keys or ids):
        return Condition(_STAND, parameters)
    # An event stored while the statement waited for the locks is not seen by it. A unique index still
    # catches its key, but nothing would catch its id.
    first = LOCK.replace("$1", f"ARRAY{pks}") if ids else None
    return Condition(_STAND_AND_NEW, [*parameters, keys, ids], first)
