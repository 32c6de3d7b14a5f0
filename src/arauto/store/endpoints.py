"""Endpoints' rows."""

import msgspec
from cryptography.exceptions import InvalidTag

from arauto.store import key_check
from arauto.store.cipher import Cipher
from arauto.store.database import Row, Tx
from arauto.store.records import Credentials, Endpoint, Options

_COLUMNS = "tenant, id, url, state, sweep, version, options, credentials, created_at, updated_at"
_TYPED = """tenant bigint, id text, url text, state text, sweep text, version bigint, options text,
    credentials bytea, created_at bigint, updated_at bigint"""
_options = msgspec.json.Decoder(Options).decode
_credentials = msgspec.json.Decoder(Credentials).decode


def place(tenant: int, id: str) -> str:
    """What an endpoint's sealed credentials are bound to."""
    return f"endpoint/{tenant}/{id}"


def _read(tx: Tx, row: Row) -> Endpoint:
    pk, tenant, id, url, state, sweep, version, options, sealed, created_at, updated_at = row
    try:
        credentials = _credentials(tx.database.cipher.open(sealed, place(tenant, id)))
    except InvalidTag:
        raise key_check.rekeyed() from None
    return Endpoint(
        pk, tenant, id, url, state, sweep, version, _options(options), credentials, created_at, updated_at
    )


async def _cipher(tx: Tx) -> Cipher:
    if not await key_check.is_current(tx):
        raise key_check.rekeyed()
    return tx.database.cipher


def _sealed(cipher: Cipher, endpoint: Endpoint) -> list[object]:
    values = list(msgspec.structs.astuple(endpoint)[1:])
    values[6] = msgspec.json.encode(endpoint.options).decode()
    values[7] = cipher.seal(msgspec.json.encode(endpoint.credentials), place(endpoint.tenant, endpoint.id))
    return values


async def of_tenants(tx: Tx, tenants: list[int]) -> list[Endpoint]:
    rows = await tx.all(
        f"SELECT pk, {_COLUMNS} FROM endpoints WHERE tenant = ANY($1::bigint[]) AND state <> 'deleted'",
        tenants,
    )
    return sorted((_read(tx, row) for row in rows), key=lambda endpoint: endpoint.pk)


async def create(tx: Tx, *new: Endpoint) -> set[int]:
    """The keys of the new rows."""
    cipher = await _cipher(tx)
    made = await tx.all(
        f"INSERT INTO endpoints ({_COLUMNS}) SELECT * FROM rows($1: {_TYPED}) AS r RETURNING pk, tenant",
        [tuple(_sealed(cipher, endpoint)) for endpoint in new],
    )
    await tx.run(
        "INSERT INTO schedules (endpoint, tenant) SELECT * FROM rows($1: endpoint bigint, tenant bigint) AS r",
        [tuple(row) for row in made],
    )
    return {pk for pk, _ in made}


async def save(tx: Tx, *changed: Endpoint) -> None:
    cipher = await _cipher(tx)
    await tx.run(
        f"""UPDATE endpoints SET ({_COLUMNS}) = (r.{_COLUMNS.replace(", ", ", r.")})
            FROM rows($1: pk bigint, {_TYPED}) AS r WHERE endpoints.pk = r.pk""",
        [(endpoint.pk, *_sealed(cipher, endpoint)) for endpoint in changed],
    )


async def to_sweep(tx: Tx) -> list[tuple[int, int]]:
    """The (tenant, endpoint) of each unfinished sweep."""
    return [
        (row[0], row[1]) for row in await tx.all("SELECT tenant, pk FROM endpoints WHERE sweep IS NOT NULL")
    ]


async def sweeps_of(tx: Tx, *pks: int) -> dict[int, str]:
    """For each of these endpoints that is being swept, the state in which its deliveries end."""
    rows = await tx.all("SELECT pk, sweep FROM endpoints WHERE pk = ANY($1::bigint[])", list(pks))
    return {pk: missed for pk, missed in rows if missed}


async def end_sweeps(tx: Tx, *pks: int) -> None:
    await tx.run("UPDATE endpoints SET sweep = NULL WHERE pk = ANY($1::bigint[])", list(pks))
