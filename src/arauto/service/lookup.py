"""Look-up by any id that a receiver would quote to support."""

from typing import Any, get_args, get_type_hints

from arauto import views
from arauto.errors import Invalid
from arauto.service import deliveries, paging
from arauto.service.access import READ, Caller, require
from arauto.service.changes import reach
from arauto.service.node import Node
from arauto.store import history, lookup
from arauto.store.database import Tx

_KINDS: tuple[Any, ...] = get_args(get_type_hints(views.Match)["kind"])
_LONGEST = 512
_DELIVERIES = 100
# What comes along when an id is copied out of a log, a JSON text or a chat.
_WRAPPING = " \"'`“”‘’<>()[]{},;.:#"


async def find(
    node: Node, caller: Caller, text: str, tenant_id: str | None = None
) -> views.Page[views.Match]:
    """Within one tenant, or else the environment; a caller that is limited to a tenant gets its own."""
    tenant_id = caller.tenant_id if tenant_id is None else tenant_id
    require(caller, READ, tenant_id)
    tenant = None if tenant_id is None else (await reach(node, caller, READ, tenant_id)).pk
    if len(text) > _LONGEST:
        raise Invalid("An id has at most {limit} characters.", field="id", limit=_LONGEST)
    spaced = "".join(filter(str.isprintable, " ".join(text.split()))).strip()
    if not spaced:
        raise Invalid("{name} is required.", field="id", name="id")
    bare = spaced.replace(" ", "").strip(_WRAPPING)
    spellings = {each for form in (spaced, spaced.strip(_WRAPPING), bare) for each in _spellings(node, form)}
    number = paging.number_of(bare.replace(",", "").replace(".", ""))

    async def read(tx: Tx) -> list[views.Match]:
        matches = []
        for kind in _KINDS:
            given: list[str] | list[int] = list(spellings)
            if kind == "delivery":
                given = [] if number is None else [number]
            found = await lookup.find(tx, kind, caller.environment, tenant, given)
            if kind == "event" and not found and bare.isascii():
                stored = await lookup.event_id_spellings(tx, bare)
                found = await lookup.find(tx, kind, caller.environment, tenant, stored)
            # A suppressed event shares its id with the first, which sorts ahead of it.
            for each in {(each.id, each.tenant_id): each for each in reversed(found)}.values():
                matches.append(views.Match(kind, each.id, each.tenant_id, await _deliveries(tx, kind, each)))
        return matches

    matches = await node.database.read(read)
    matches.sort(key=lambda match: (match.id not in (spaced, bare), not match.deliveries, match.tenant_id))
    return views.Page(matches, None)


def _spellings(node: Node, text: str) -> set[str]:
    """Ids are made in one letter case, after a contract's prefix. Tenants' ids may have accents."""
    spellings = {text, text.lower(), text.upper(), text.capitalize(), text.title()}
    for prefix in {contract.spec.id.prefix for contract in node.contracts.values()}:
        if text.lower().startswith(prefix.lower()):
            spellings |= {prefix + text[len(prefix) :].upper(), prefix + text[len(prefix) :].lower()}
    return spellings | {each.encode().lower().decode() for each in spellings}


async def _deliveries(tx: Tx, kind: str, found: lookup.Found) -> list[views.Delivery]:
    if not found.number:
        return []
    numbers = await lookup.deliveries_of(tx, found.number, _DELIVERIES) if kind == "event" else [found.number]
    return [deliveries.view(delivery) for delivery in await history.deliveries(tx, numbers)]
