"""Who is calling, and what each role may do."""

from dataclasses import dataclass
from typing import NamedTuple

from arauto.errors import Forbidden
from arauto.store.records import Person
from arauto.views import Role


@dataclass(frozen=True, slots=True)
class Caller:
    """A portal link is a caller too: `manage` has the role `tenant`, and `view` is `read` with a tenant."""

    environment: str
    role: Role
    # For the audit log.
    actor: str
    tenant_id: str | None = None
    key_pk: int | None = None
    person: Person | None = None
    by_link: bool = False


class Right(NamedTuple):
    verb: str
    roles: frozenset[Role]


READ = Right("read", frozenset({"admin", "read", "tenant"}))
MANAGE = Right("manage endpoints or see their secrets", frozenset({"admin", "tenant"}))
PUBLISH = Right("publish", frozenset({"admin", "publish"}))
ADMINISTER = Right("do this; it takes an admin key", frozenset({"admin"}))


def require(caller: Caller, right: Right, tenant_id: str | None = None) -> None:
    """Without `tenant_id`, the operation spans the environment."""
    if caller.role not in right.roles:
        raise Forbidden("This credential may not {verb}.", verb=right.verb)
    if caller.tenant_id not in (None, tenant_id):
        raise Forbidden("This credential reaches only the tenant {id}.", id=caller.tenant_id)
