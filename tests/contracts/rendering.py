"""Short ways to load a contract and render a request."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from arauto.contracts import Message, load_contracts

BUILT_IN = load_contracts(None)
NOW = 1_790_609_483_123  # 2026-09-28T15:31:23.123Z
URL = "https://erp.example.com/hook"
ATTRIBUTES = '{"store_code":"1785271125408","company_id":123,"company_internal_code":"CENTRAL-01"}'
DATA = '{"z":7615917337495251231,"a":1.10,"t":"ação 😱 a/b 100%s"}'.encode()
OWN_FILE = """
[body]
template = '{"id": "{id}", "data": {data}}'

[signatures.main]
header = "X-Signature"
signs = "{body}"
"""


class Sent(NamedTuple):
    headers: dict
    body: bytes


def load_own(text, **other_files):
    """The contract in acme.toml, beside any other files."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"acme": text, **other_files}.items():
            Path(folder, f"{name}.toml").write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        return load_contracts(Path(folder))["acme"]


def message(contract, **changes):
    fields = {
        "id": contract.fresh_id(NOW),
        "type": "order.created",
        "data": DATA,
        "occurred_at": NOW - 60_000,
        "accepted_at": NOW - 45_000,
        "attributes": ATTRIBUTES,
        "delivery_number": 9001,
    }
    return Message(**fields | changes)


def sent(request):
    headers = dict(line.split(": ", 1) for line in request.headers)
    assert len(headers) == len(request.headers)
    return Sent(headers, request.body)


def render(contract, secrets, *, now=NOW, url=URL, client_key=None, query_order=None, **changes):
    signer = contract.bind(url=url, secrets=secrets, client_key=client_key, query_order=query_order)
    return sent(signer.render(message(contract, **changes), now))


def admit(contract, data, type="order.created", attributes=ATTRIBUTES, **options):
    return contract.admit(type, data, attributes, **{"max_bytes": 2**20, "max_depth": 64} | options)


def check_endpoint(contract, url=URL, **changes):
    fields = {"typed_url": url, "event_types": None, "headers": {}, "client_key": None, "query_order": None}
    contract.check_endpoint(url=url, **fields | changes)
