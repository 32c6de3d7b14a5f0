"""The usual commit, made in one statement: nothing in it depends on what the database says, if the caches are right.

Otherwise it stores nothing, and `commit` takes the batch.
"""

from arauto.ledger import settling
from arauto.ledger.batch import Batch
from arauto.ledger.commit import tenants_of
from arauto.ledger.fanout import count_numbers, fan_out
from arauto.ledger.repeats import names_of
from arauto.store import premises, tallies
from arauto.store.database import Database
from arauto.store.records import Tenant


async def commit_routine(database: Database, batch: Batch) -> bool:
    if batch.releases or batch.looks or batch.recounts:
        return False
    current = tenants_of(batch)
    keys, ids = names_of(batch.admitted)
    if not _is_routine(batch, current) or len(set(keys)) < len(keys) or len(set(ids)) < len(ids):
        return False
    count = count_numbers(batch.admitted)
    fanned = fan_out(batch, batch.admitted, range(1, count + 1))
    versions = {pk: tenant.version for pk, tenant in current.items()}
    numbers = await database.write_if(
        premises.standing(versions, list(batch.key_pks), batch.lease, batch.era, keys, ids),
        count,
        (tallies.ADD, batch.tallies),
        *fanned.statements(),
        *settling.record(batch.results, batch.now),
    )
    if numbers is None:
        return False
    fanned.hand_over(batch)
    for _, _, job in batch.handovers:
        job.message.delivery_number = numbers[job.message.delivery_number - 1]
    return True


def _is_routine(batch: Batch, current: dict[int, Tenant]) -> bool:
    held, would_lease = batch.held, batch.lease is not None and batch.takes_more
    for event, tenant, _, endpoints in batch.admitted:
        if event.refusal or current[tenant.pk] is not tenant:
            return False
        for endpoint in endpoints:
            if would_lease and endpoint.pk not in held and endpoint.state == "active":
                return False
    for result in batch.results:
        tenant = current[result.tenant.pk]
        if result.counts or not result.ok or tenant.erased or not settling.is_unchanged(result, tenant):
            return False
    return True
