"""API keys: making, listing, revoking and recognising them."""

import hashlib
import hmac
import re
import secrets

from arauto import views
from arauto.clock import to_datetime
from arauto.contracts import new_ulid
from arauto.errors import Invalid, NotFound, Unauthorized
from arauto.service import paging
from arauto.service.access import ADMINISTER, Caller, require
from arauto.service.changes import change
from arauto.service.forms import KeyForm
from arauto.service.node import Node
from arauto.store import audit, keys
from arauto.store.database import Database, Tx
from arauto.store.keys import Key

FIRST_ENVIRONMENT = "production"
# How the audit log names the key that has no row.
SETTING_ACTOR = "ARAUTO_API_KEY"
_CACHED_PUBLISHERS = 10_000


def hash_of(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


async def authenticate(node: Node, text: str) -> Caller:
    hash = hash_of(text)
    own = node.settings.api_key
    if own and hmac.compare_digest(hash, hash_of(own.get_secret_value())):
        return Caller(FIRST_ENVIRONMENT, "admin", SETTING_ACTOR)
    key = await node.database.read(lambda tx: keys.by_hash(tx, hash))
    if key is None:
        raise Unauthorized("This API key is not valid.")
    if key.revoked_at is not None:
        raise Unauthorized("This API key has been revoked.")
    return Caller(key.environment, key.role, key.id, key.tenant_id, key.pk)


async def authenticate_publisher(node: Node, text: str) -> Caller:
    """Also remembers the caller in `node.publishers`, or forgets it.

    Only a publish's commit checks a remembered key, so call this again before a refusal or any other change.
    """
    if len(node.publishers) >= _CACHED_PUBLISHERS:
        node.publishers.clear()
    try:
        caller = node.publishers[text] = await authenticate(node, text)
    except Unauthorized:
        node.publishers.pop(text, None)
        raise
    return caller


async def create(node: Node, caller: Caller, form: KeyForm) -> views.NewKey:
    require(caller, ADMINISTER)
    if form.role == "tenant" and form.tenant_id is None:
        raise Invalid("A key with the role tenant needs a tenant_id.", field="tenant_id")
    if form.role == "admin" and form.tenant_id is not None:
        raise Invalid("An admin key cannot be limited to one tenant.", field="tenant_id")
    now = node.clock.now()
    if form.tenant_id is not None:
        # Under the tenant's lock, or a key could outlive its tenant's deletion and reach the next of that id.
        return await change(
            node,
            caller,
            ADMINISTER,
            form.tenant_id,
            lambda c: _add(c.tx, caller.environment, caller.actor, form, now),
        )
    return await node.database.write(lambda tx: _add(tx, caller.environment, caller.actor, form, now))


async def create_for_environment(database: Database, environment: str, actor: str, now: int) -> views.NewKey:
    """An admin key, and so a new environment. No key reaches another environment, so this takes the database."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", environment):
        raise Invalid("An environment's name has lower-case letters, digits, _ and -.", field="environment")
    form = KeyForm(role="admin", name="first key")
    return await database.write(lambda tx: _add(tx, environment, actor, form, now))


async def make_first(database: Database, now: int) -> str | None:
    async def work(tx: Tx) -> str | None:
        await tx.lock_schema()
        if await keys.page(tx, FIRST_ENVIRONMENT, 0, 1):
            return None
        return (await _add(tx, FIRST_ENVIRONMENT, "arauto", KeyForm(role="admin", name="first key"), now)).key

    return await database.write(work)


async def _add(tx: Tx, environment: str, actor: str, form: KeyForm, now: int) -> views.NewKey:
    text = f"ark_{secrets.token_hex(24)}"
    key = Key(
        0, f"key_{new_ulid(now)}", environment, form.name, form.role, form.tenant_id, f"ark_…{text[-4:]}", now
    )
    await keys.create(tx, key, hash_of(text))
    await _log(tx, key, actor, "key.created", now)
    return views.NewKey(**vars(_view(key)), key=text)


async def page(node: Node, caller: Caller, cursor: str | None, limit: int) -> views.Page[views.Key]:
    require(caller, ADMINISTER)
    after = paging.read_cursor(cursor, 0)
    found = await node.database.read(lambda tx: keys.page(tx, caller.environment, after, limit + 1))
    shown, next_cursor = paging.cut(found, limit, lambda key: key.pk)
    return views.Page([_view(key) for key in shown], next_cursor)


async def revoke(node: Node, caller: Caller, id: str) -> views.Key:
    require(caller, ADMINISTER)
    now = node.clock.now()

    async def work(tx: Tx) -> Key:
        if (key := await keys.revoke(tx, caller.environment, id, now)) is None:
            raise NotFound("There is no API key {id!r}.", id=id[:256])
        if key.revoked_at == now:
            await _log(tx, key, caller.actor, "key.revoked", now)
        return key

    key = await node.database.write(work)
    node.publishers.clear()
    return _view(key)


async def _log(tx: Tx, key: Key, actor: str, action: str, now: int) -> None:
    entry = audit.entry(
        key.environment, key.tenant_id, now, actor, action, key.id, name=key.name, role=key.role
    )
    await audit.add(tx, entry)


def _view(key: Key) -> views.Key:
    created_at, revoked_at = to_datetime(key.created_at), paging.moment(key.revoked_at)
    return views.Key(
        key.id, key.name, key.environment, key.role, key.tenant_id, key.hint, created_at, revoked_at
    )
