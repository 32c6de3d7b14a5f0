"""Tenants, their locks and their configuration versions."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from msgspec.structs import astuple

from arauto.store import endpoints
from arauto.store.database import Row, Tx
from arauto.store.records import Tenant

_COLUMNS = (
    "environment, id, name, contract, attributes, metadata, enabled, erased, version, created_at, updated_at"
)
_SELECT = f"SELECT pk, {_COLUMNS}, alias"
_WIDTH = len(_SELECT.split(","))
_BY_PKS = f"{_SELECT} FROM tenants WHERE pk = ANY($1::bigint[])"
_ACCENTS = re.compile("[\u0300-\u036f]")
_SEARCH_STEP = 1_000
LOCK = "SELECT version FROM tenants WHERE pk = ANY($1::bigint[]) ORDER BY pk FOR NO KEY UPDATE"


async def load(tx: Tx, pks: Iterable[int]) -> dict[int, Tenant]:
    return await _with_endpoints(tx, await tx.many(_BY_PKS, list(pks), width=_WIDTH))


async def named(tx: Tx, names: list[tuple[str, str]]) -> list[Tenant]:
    """The tenants with these (environment, id)."""
    sql = f"""{_SELECT} FROM rows($1: within text, given text) AS r
              CROSS JOIN tenants WHERE environment = r.within AND id = r.given AND NOT erased"""
    return [*(await _with_endpoints(tx, await tx.many(sql, names, width=_WIDTH))).values()]


async def _with_endpoints(tx: Tx, rows: Sequence[Row]) -> dict[int, Tenant]:
    tenants = {row[0]: Tenant(*row) for row in rows}
    for endpoint in await endpoints.of_tenants(tx, list(tenants)) if tenants else ():
        tenants[endpoint.tenant].endpoints[endpoint.pk] = endpoint
    return tenants


async def find(tx: Tx, environment: str, id: str) -> Tenant | None:
    return next(iter(await named(tx, [(environment, id)])), None)


async def pks_of(tx: Tx, environment: str, ids: list[str]) -> dict[str, int]:
    rows = await tx.all(
        "SELECT id, pk FROM tenants WHERE environment = $1 AND id = ANY($2::text[]) AND NOT erased",
        environment,
        ids,
    )
    return {row[0]: row[1] for row in rows}


async def page(tx: Tx, environment: str, after: str, limit: int, search: str = "") -> list[Tenant]:
    """Tenants in order of id, without their endpoints. `search` is compared here, as SQL folds only ASCII."""
    wanted, step, found = _folded(search), _SEARCH_STEP if search else limit, list[int]()
    while len(found) < limit:
        rows = await tx.many(
            """SELECT pk, id, name FROM tenants WHERE environment = $1 AND id > $2 AND NOT erased
               ORDER BY id LIMIT $3""",
            environment,
            after,
            step,
            width=3,
        )
        found += [pk for pk, id, name in rows if wanted in _folded(f"{id} {name}")]
        if len(rows) < step:
            break
        after = rows[-1][1]
    return [Tenant(*row) for row in await tx.all(f"{_BY_PKS} ORDER BY id", found[:limit])]


def _folded(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()


async def create(tx: Tx, *new: Tenant) -> dict[str, int]:
    """The key of each new row, by id. A tenant whose id is taken is left out."""
    rows = await tx.all(
        f"""INSERT INTO tenants ({_COLUMNS}) SELECT * FROM rows($1: environment text, id text, name text,
              contract text, attributes text, metadata text, enabled boolean, erased boolean, version bigint,
              created_at bigint, updated_at bigint) AS r WHERE true ON CONFLICT DO NOTHING RETURNING id, pk""",
        [astuple(tenant)[1:12] for tenant in new],
    )
    return {row[0]: row[1] for row in rows}


async def save(tx: Tx, *changed: Tenant) -> None:
    await tx.run(
        """UPDATE tenants SET (name, contract, attributes, metadata, enabled, erased, updated_at)
           = (r.name, r.contract, r.attributes, r.metadata, r.enabled, r.erased, r.updated_at)
           FROM rows($1: pk bigint, name text, contract text, attributes text, metadata text, enabled boolean,
             erased boolean, updated_at bigint) AS r WHERE tenants.pk = r.pk""",
        [
            (
                t.pk,
                t.name,
                t.contract,
                t.attributes,
                t.metadata,
                bool(t.enabled),
                bool(t.erased),
                t.updated_at,
            )
            for t in changed
        ],
    )


async def lock(tx: Tx, pks: Iterable[int]) -> None:
    """Whoever writes a tenant's rows takes this first, for all its tenants at once, so none can deadlock."""
    await tx.run(LOCK, list(pks))


async def versions(tx: Tx, pks: list[int]) -> dict[int, int]:
    rows = await tx.all("SELECT pk, version FROM tenants WHERE pk = ANY($1::bigint[])", pks)
    return {row[0]: row[1] for row in rows}


async def advance(tx: Tx, counter: str) -> int:
    """A counter's row stays locked until the commit, so its values become visible in order."""
    value: int = await tx.value(
        "UPDATE counters SET value = value + 1 WHERE name = $1 RETURNING value", counter
    )
    return value


async def touch(tx: Tx, *pks: int) -> int:
    """Give locked tenants a new version, which tells every node to read them again."""
    version = await advance(tx, "config")
    await tx.run("UPDATE tenants SET version = $2 WHERE pk = ANY($1::bigint[])", list(pks), version)
    return version


async def counters(tx: Tx) -> dict[str, int]:
    return {row[0]: row[1] for row in await tx.all("SELECT name, value FROM counters")}


async def changed_since(tx: Tx, version: int) -> list[int]:
    return await tx.column("SELECT pk FROM tenants WHERE version > $1", version)


async def contracts_in_use(tx: Tx) -> list[str]:
    return await tx.column("SELECT DISTINCT contract FROM tenants WHERE NOT erased")
