"""Recognises an event that was published before, by its idempotency key or its id."""

from collections import defaultdict

import msgspec

from arauto.contracts.payloads import decode_keeping_digits
from arauto.errors import Conflict
from arauto.ledger.admission import Admitted, Publication
from arauto.store import events
from arauto.store.database import Tx
from arauto.store.events import SUPPRESSED, Event
from arauto.store.premises import Names


def names_of(admitted: list[Admitted]) -> tuple[Names, Names]:
    """The idempotency keys, and the ids that are not random, each with its tenant."""
    keys = [(tenant.pk, e.idempotency_key) for e, tenant, _, _ in admitted if e.idempotency_key is not None]
    ids = [(tenant.pk, e.id) for e, tenant, contract, _ in admitted if e.given_id or contract.derived_ids]
    return keys, ids


async def drop_repeats(tx: Tx, admitted: list[Admitted]) -> list[Admitted]:
    """Those that are to be stored. The others are marked as duplicates or refused. Hold the tenants' locks."""
    keys, ids = names_of(admitted)
    if not (keys or ids):
        return admitted
    by_key: dict[tuple[int, str | None], Event | Publication] = {
        (earlier.tenant, earlier.idempotency_key): earlier for earlier in await events.with_keys(tx, keys)
    }
    by_id: dict[tuple[int, str], list[Event | Publication]] = defaultdict(list)
    for earlier in await events.with_ids(tx, ids):
        by_id[earlier.tenant, earlier.id].append(earlier)

    new = []
    for entry in admitted:
        event, tenant, contract, _ = entry
        namesakes = by_id[tenant.pk, event.id]
        if first := by_key.get((tenant.pk, event.idempotency_key)):
            if _same(event, first) and event.given_id in (None, first.id):
                event.id, event.duplicate = first.id, True
            else:
                event.refusal = _conflict("idempotency_key", first.id)
            continue
        if namesakes:
            event.duplicate = True
            derived = event.given_id is None
            if any(_same(event, namesake, whenever=derived) for namesake in namesakes):
                continue
            if not derived:
                event.refusal = _conflict("id", event.id)
                continue
            event.kind = SUPPRESSED
            entry = event, tenant, contract, ()
        namesakes.append(event)
        if event.idempotency_key is not None:
            by_key[tenant.pk, event.idempotency_key] = event
        new.append(entry)
    return new


def _same(event: Publication, earlier: Event | Publication, *, whenever: bool = False) -> bool:
    if event.type != earlier.type:
        return False
    if not whenever and event.occurred_at not in (None, earlier.occurred_at):
        return False
    return earlier.data is None or event.data == earlier.data or _sorted(event.data) == _sorted(earlier.data)


def _sorted(data: bytes) -> bytes:
    """A publisher that serialises again for a retry may write its keys in another order."""
    try:
        return msgspec.json.encode(decode_keeping_digits(data), order="sorted")
    except msgspec.ValidationError:
        return data


def _conflict(field: str, id: str) -> Conflict:
    return Conflict(
        "This {name} was used for the event {id}, which has other content.", field=field, name=field, id=id
    )
