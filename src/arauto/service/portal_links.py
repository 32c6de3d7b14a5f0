"""Short-lived links to a tenant's portal, and the console's sessions, which are links with no tenant.

The token is in the link's fragment, which a browser puts in no request line and no Referer.
"""

import hmac
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import msgspec
from cryptography.exceptions import InvalidTag
from pydantic import Field

from arauto import views
from arauto.clock import DAY, HOUR, to_datetime
from arauto.errors import Forbidden, Invalid, Unauthorized
from arauto.service import keys
from arauto.service.access import ADMINISTER, MANAGE, READ, Caller, require
from arauto.service.changes import reach
from arauto.service.forms import Form, PersonForm, Word, read_span
from arauto.service.node import Node
from arauto.store import portal_links
from arauto.store.portal_links import Link
from arauto.store.records import Person

PREFIX = "arp_"
_LIFETIME = HOUR
_LONGEST_DAYS = 7
_CONSOLE_LIFETIME = 8 * HOUR


class PortalLinkForm(Form):
    role: Literal["manage", "view"]
    locale: Literal["en", "pt-BR"] | None = None
    user: PersonForm | None = Field(default=None, description="Named in the audit log, and told of pauses.")
    lifetime: Word | int | None = Field(
        default=None, description='A duration such as "15m", or seconds. One hour if absent; 7 days at most.'
    )


@dataclass(frozen=True)
class Session:
    caller: Caller
    locale: str | None
    expires_at: datetime


async def create(node: Node, caller: Caller, tenant_id: str, form: PortalLinkForm) -> views.PortalLink:
    _require_key(caller)
    require(caller, MANAGE if form.role == "manage" else READ, tenant_id)
    expires_at = node.clock.now() + _span(form.lifetime)
    tenant = await reach(node, caller, READ, tenant_id)
    token = _new_token()
    user = form.user and msgspec.json.encode(Person(form.user.id, form.user.email))
    link = Link(
        caller.environment,
        tenant.pk,
        "tenant" if form.role == "manage" else "read",
        caller.key_pk,
        _key_proof(node, caller.key_pk, token),
        form.locale,
        node.database.cipher.seal(user, keys.hash_of(token).hex()) if user else None,
        expires_at,
    )
    await _save(node, link, token)
    return views.PortalLink(f"{node.settings.base_url}/portal/#{token}", token, to_datetime(expires_at))


async def sign_in(node: Node, key: str) -> str:
    """A token for the console, so that the browser need not keep the admin key."""
    caller = await keys.authenticate(node, key.strip())
    require(caller, ADMINISTER)
    token, expires_at = _new_token(), node.clock.now() + _CONSOLE_LIFETIME
    proof = _key_proof(node, caller.key_pk, token)
    await _save(
        node, Link(caller.environment, None, "admin", caller.key_pk, proof, None, None, expires_at), token
    )
    return token


async def authenticate(node: Node, token: str) -> Caller:
    """The caller of a tenant's link. A console session is not one."""
    return (await session(node, token)).caller


async def session(node: Node, token: str, *, console: bool = False) -> Session:
    hash, now = keys.hash_of(token), node.clock.now()
    found = await node.database.read(lambda tx: portal_links.live(tx, hash, now))
    if found is None:
        raise _ended()
    link, tenant_id, key_id = found
    if console != (link.tenant is None) or link.key_proof != _key_proof(node, link.key_pk, token):
        raise _ended()
    actor, person = key_id or keys.SETTING_ACTOR, None
    if link.person:
        try:
            person = msgspec.json.decode(node.database.cipher.open(link.person, hash.hex()), type=Person)
        except InvalidTag:
            # This node has not been restarted since the database's secret key was changed.
            raise _ended() from None
    if not console:
        name = person and (person.id or person.email)
        actor = f"portal:{name} ({actor})" if name else f"portal ({actor})"
    caller = Caller(link.environment, link.role, actor, tenant_id, link.key_pk, person, by_link=not console)
    return Session(caller, link.locale, to_datetime(link.expires_at))


async def end(node: Node, token: str) -> None:
    await node.database.write(lambda tx: portal_links.delete(tx, keys.hash_of(token)))


async def end_all(node: Node, caller: Caller, tenant_id: str) -> None:
    _require_key(caller)
    require(caller, MANAGE, tenant_id)
    tenant = await reach(node, caller, READ, tenant_id)
    await node.database.write(lambda tx: portal_links.delete_of_tenant(tx, tenant.pk))


def _require_key(caller: Caller) -> None:
    """A link that could make another would never expire."""
    if caller.by_link:
        raise Forbidden("This takes an API key, not a portal link.")


def _ended() -> Unauthorized:
    return Unauthorized("This link has expired or is not valid.")


def _new_token() -> str:
    return PREFIX + secrets.token_hex(24)


def _key_proof(node: Node, key_pk: int | None, token: str) -> bytes | None:
    """ARAUTO_API_KEY has no row to revoke, so its links are tied to its text."""
    if key_pk is not None:
        return None
    own = node.settings.api_key
    return hmac.digest(token.encode(), own.get_secret_value().encode() if own else b"", "sha256")


async def _save(node: Node, link: Link, token: str) -> None:
    now = node.clock.now()
    await node.database.write(lambda tx: portal_links.create(tx, link, keys.hash_of(token), now))


def _span(lifetime: str | int | None) -> int:
    if lifetime is None:
        return _LIFETIME
    span = read_span(lifetime)
    if span is None or not 0 < span <= _LONGEST_DAYS * DAY:
        raise Invalid(
            'The lifetime is a duration such as "15m", of at most {days} days.',
            field="lifetime",
            days=_LONGEST_DAYS,
        )
    return span
