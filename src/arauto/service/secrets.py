"""An endpoint's signing secrets: the first, reading the current one, and rotation."""

from datetime import datetime

from msgspec.structs import replace

from arauto import views
from arauto.clock import DAY, to_instant
from arauto.contracts import Secret, algorithm_of
from arauto.errors import Forbidden, Invalid
from arauto.ledger import lifecycle
from arauto.service import paging
from arauto.service.access import ADMINISTER, MANAGE, Caller, require
from arauto.service.changes import Change, change, endpoint_of, reach
from arauto.service.forms import EndpointForm, RotationForm, read_span
from arauto.service.node import Node
from arauto.store.records import Endpoint

_LONGEST_OVERLAP_DAYS = 365


def first_secrets(change: Change, form: EndpointForm) -> list[Secret]:
    contract = change.contract
    current = _new(change, form.secret, form.key_id, form.algorithm)
    if form.previous_secret is None:
        if form.previous_secret_ends_at or form.previous_key_id:
            raise Invalid("{name} is required.", field="previous_secret", name="previous_secret")
        return [current]
    require(change.caller, ADMINISTER)
    if form.previous_secret_ends_at is None:
        raise Invalid("Say when the previous secret stops signing.", field="previous_secret_ends_at")
    ends_at = max(change.now, to_instant(form.previous_secret_ends_at))
    try:
        previous = [contract.import_secret(form.previous_secret, form.previous_key_id)]
        if contract.allows_activate_at and not contract.allows_overlap:
            return contract.rotate(previous, current, change.now, overlap=None, activate_at=ends_at)
        return contract.rotate(previous, current, change.now, overlap=ends_at - change.now, activate_at=None)
    except Invalid as refusal:
        refusal.field = "previous_key_id" if refusal.field == "key_id" else "previous_secret"
        raise


def _new(change: Change, secret: str | None, key_id: str | None, algorithm: str | None) -> Secret:
    if secret is None and key_id is None:
        return change.contract.new_secret(change.now, algorithm)
    require(change.caller, ADMINISTER)
    if secret is None:
        raise Invalid("A key id comes with its secret.", field="secret")
    imported = change.contract.import_secret(secret, key_id)
    if algorithm not in (None, algorithm_of(imported)):
        raise Invalid("This secret is not an {name} one.", field="algorithm", name=algorithm)
    return imported


async def get(node: Node, caller: Caller, tenant_id: str, endpoint_id: str) -> views.Secret:
    tenant = await reach(node, caller, MANAGE, tenant_id)
    endpoint = endpoint_of(tenant, endpoint_id)
    contract = node.directory.contract(tenant.contract)
    if not contract.secret_readable:
        raise Forbidden("Under this contract a secret is shown only once. Rotate it to get a new one.")
    return _view(endpoint, contract.shown_secret(endpoint.credentials.secrets[0]), node.clock.now())


async def rotate(
    node: Node, caller: Caller, tenant_id: str, endpoint_id: str, form: RotationForm
) -> views.Secret:
    overlap = None if form.overlap is None else _span(form.overlap)
    activate_at = to_instant(form.activate_at) if form.activate_at else None

    async def work(change: Change) -> views.Secret:
        endpoint, contract = endpoint_of(change.tenant, endpoint_id), change.contract
        old = endpoint.credentials.secrets
        algorithm = form.algorithm or (None if form.secret else algorithm_of(old[0]))
        new = _new(change, form.secret, form.key_id, algorithm)
        secrets = contract.rotate(old, new, change.now, overlap=overlap, activate_at=activate_at)
        endpoint = replace(endpoint, credentials=replace(endpoint.credentials, secrets=secrets))
        await lifecycle.save(change.tx, endpoint, change.now)
        await change.log("secret.rotated", endpoint_id, key_id=new.key_id)
        return _view(endpoint, contract.shown_secret(new), change.now)

    return await change(node, caller, MANAGE, tenant_id, work)


def _span(overlap: str | int) -> int:
    span = read_span(overlap)
    if span is None or not 0 <= span <= _LONGEST_OVERLAP_DAYS * DAY:
        raise Invalid(
            'The overlap is a duration such as "24h", of at most {days} days.',
            field="overlap",
            days=_LONGEST_OVERLAP_DAYS,
        )
    return span


def overlap_end(endpoint: Endpoint, now: int) -> datetime | None:
    ends = [
        secret.ends_at
        for secret in endpoint.credentials.secrets[1:]
        if secret.ends_at and secret.ends_at > now
    ]
    return paging.moment(max(ends, default=None))


def _view(endpoint: Endpoint, shown: str, now: int) -> views.Secret:
    newest = endpoint.credentials.secrets[0]
    return views.Secret(shown, newest.key_id, paging.moment(newest.starts_at), overlap_end(endpoint, now))
