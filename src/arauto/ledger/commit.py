"""One group commit.

Locks are taken in one order, so commits cannot deadlock: the tenants, the lease, their endpoints' scheduling
rows, the configuration counter. Leasing other endpoints comes last, and waits for no lock.
"""

from collections.abc import Mapping

from arauto.clock import SECOND
from arauto.contracts import Contract
from arauto.errors import Refusal
from arauto.ledger import settling
from arauto.ledger.admission import Admission, Admitted
from arauto.ledger.batch import Batch
from arauto.ledger.directory import no_tenant
from arauto.ledger.fanout import count_numbers, fan_out
from arauto.ledger.repeats import drop_repeats
from arauto.store import keys, nodes, premises, schedules, tallies, tenants
from arauto.store.database import Statement, Tx
from arauto.store.records import Tenant

# Endpoints are leased this far ahead of their due time, so that a timer, not the poll, starts the attempt.
LOOKAHEAD = SECOND
_CLAIMS = 500


class KeysRevoked(Exception):
    def __init__(self, pks: set[int]) -> None:
        self.pks = pks


async def commit(tx: Tx, batch: Batch, admission: Admission, contracts: Mapping[str, Contract]) -> None:
    current = await _lock(tx, batch)
    if batch.recounts and batch.lease is not None:
        await nodes.begin_era(tx, batch.lease, batch.era)
    results = [] if batch.fenced else [result for result in batch.results if result.tenant.pk in current]
    admitted = [
        e if current.get(e[1].pk) is e[1] else _admit_again(e, batch, current, admission)
        for e in batch.admitted
    ]
    admitted = await drop_repeats(tx, [entry for entry in admitted if entry[0].refusal is None])

    statements: list[Statement] = [
        (tallies.ADD_AGAIN if batch.tallies_in_doubt else tallies.ADD, batch.tallies)
    ]
    if admitted:
        fanned = fan_out(batch, admitted, await tx.numbers(count_numbers(admitted)))
        await fanned.lease_free(tx, batch)
        fanned.hand_over(batch)
        statements += fanned.statements()
    for result in results:
        # A change that the attempt did not know of may be what mends it.
        result.final = result.final and settling.is_unchanged(result, current[result.tenant.pk])
    if results:
        statements += settling.record(results, batch.now)
    await tx.together(*statements)
    if batch.lease is None or batch.fenced:
        return
    if batch.releases:
        rows = [(endpoint, not_before) for _, endpoint, not_before in batch.releases]
        batch.work_for_others |= await schedules.release(tx, batch.lease, rows)
    await settling.follow_up(tx, batch, results, current, contracts)
    if batch.recounts:
        batch.claims += await schedules.held_by(tx, batch.lease)
    if batch.looks:
        horizon, shunned = batch.now + LOOKAHEAD, list(batch.shunned)
        claims = await schedules.take_due(tx, batch.lease, horizon, shunned, batch.takes_more, _CLAIMS)
        batch.claims += claims
        batch.more_to_claim = len(claims) == _CLAIMS


def tenants_of(batch: Batch) -> dict[int, Tenant]:
    """The newest reading that the batch has of each."""
    current: dict[int, Tenant] = {}
    for tenant in [entry[1] for entry in batch.admitted] + [result.tenant for result in batch.results]:
        if (other := current.setdefault(tenant.pk, tenant)) is not tenant and other.version < tenant.version:
            current[tenant.pk] = tenant
    return current


async def _lock(tx: Tx, batch: Batch) -> dict[int, Tenant]:
    """Locks the batch's tenants, and gives those that still exist, as they now are."""
    current = tenants_of(batch)
    others = {tenant for tenant, _, _ in batch.releases} - current.keys()
    pks = [*current, *others]
    count, versions, revoked, leased = await premises.lock_and_check(
        tx, pks, list(batch.key_pks), batch.lease, batch.era
    )
    if revoked:
        raise KeysRevoked(await keys.revoked_among(tx, list(batch.key_pks)))
    if batch.lease is not None and not leased:
        batch.fenced, batch.held, batch.takes_more = True, (), False
    if others or count != len(current) or versions != sum([tenant.version for tenant in current.values()]):
        stored = await tenants.versions(tx, list(current))
        stale = [pk for pk, version in stored.items() if version != current[pk].version]
        batch.reloaded = await tenants.load(tx, stale) if stale else {}
        current = {pk: batch.reloaded.get(pk) or current[pk] for pk in stored}
    return {pk: tenant for pk, tenant in current.items() if not tenant.erased}


def _admit_again(
    entry: Admitted, batch: Batch, current: Mapping[int, Tenant], admission: Admission
) -> Admitted:
    event, tenant, _, _ = entry
    try:
        if tenant.pk not in current:
            batch.orphans = True
            raise no_tenant(tenant.id)
        return admission.admit(event, current[tenant.pk])
    except Refusal as refusal:
        event.refusal = refusal.with_traceback(None)
        return entry
