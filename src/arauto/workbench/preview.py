"""The exact request that a contract would send, for comparing with another sender's."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from arauto.contracts import Contract
from arauto.errors import Invalid
from arauto.guide.example import Example
from arauto.workbench import capture
from arauto.workbench.credentials import Credentials

# The server's own limits are settings, which a preview does not read.
_ANY_SIZE, _ANY_DEPTH = 2**31, 256


@dataclass(frozen=True)
class Draft:
    """What is None comes from the catalog's example. Times are instants."""

    sent_at: int
    attributes: Mapping[str, object]
    type: str | None = None
    data: bytes | None = None
    id: str | None = None
    occurred_at: int | None = None
    test: bool = False


def preview(contract: Contract, draft: Draft, known: Credentials) -> bytes:
    example = Example(contract)
    type, data = draft.type or example.type, draft.data
    if draft.test:
        type, data = contract.test_event(
            draft.type, endpoint_id="ep_0", endpoint_name="preview", subscribed=None
        )
    elif data is None:
        kind = contract.event_types.get(type)
        data = (kind and kind.example) or example.data
    if draft.id:
        contract.check_id(draft.id)
    at = draft.sent_at if draft.occurred_at is None else draft.occurred_at
    id = draft.id or contract.fresh_id(at)
    message = example.message(type, id=id, at=at, attributes=draft.attributes, test=draft.test)
    if draft.test:
        message.data = data
    else:
        message.data = contract.admit(
            type, data, message.attributes, max_bytes=_ANY_SIZE, max_depth=_ANY_DEPTH
        )
    secrets = known.for_signing(contract) or [example.secret]
    if len(secrets) > 1 and not contract.allows_overlap:
        raise Invalid("This contract signs with one secret at a time.")
    url = known.url or example.url
    signer = contract.bind(
        url=url, secrets=secrets, client_key=known.client_key, query_order=known.query_order
    )
    request = signer.render(message, draft.sent_at)
    parts = urlsplit(url)
    target = f"{parts.path or '/'}{'?' if parts.query else ''}{parts.query}"
    return capture.write(target, [f"Host: {parts.netloc}", *request.headers], request.body)
