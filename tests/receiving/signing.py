"""Signed requests for any contract, with no server."""

from dataclasses import dataclass, replace
from pathlib import Path

from typer.testing import CliRunner

from arauto.cli import build
from arauto.clock import Clock
from arauto.contracts import load_contracts
from arauto.guide.example import Example, split_headers

FOLDER = Path(__file__).parent / "contracts"
BUILT_IN = sorted(load_contracts(None))
CONTRACTS = load_contracts(FOLDER)
URL = "https://hooks.example:8443/in/a%20b?z=1&central=0+1&e=&n=%C3%A7%27(*)~"


class ManualClock(Clock):
    def __init__(self, at=1_800_000_000_000):
        self.at = at

    def now(self):
        return self.at


@dataclass(frozen=True)
class Signed:
    """A request, and what its receiver knows."""

    contract: str
    headers: dict
    body: bytes
    secret: str
    key_id: str | None = None
    url: str = URL
    client_key: str | None = None

    def with_header(self, name, value):
        others = {key: text for key, text in self.headers.items() if key.lower() != name.lower()}
        return replace(self, headers=others if value is None else others | {name: value})


def sign(name, *, secrets=None, at=None, type=None, data=None, id=None, url=URL, attributes=None, test=False):
    contract = CONTRACTS[name]
    at = at or Clock().now()
    secrets = secrets or [contract.new_secret(at)]
    client_key = "chave própria" if contract.takes_client_key else None
    message = Example(contract).message(
        type, data, id=id or contract.fresh_id(at), at=at, attributes=attributes, test=test
    )
    request = contract.bind(url=url, secrets=secrets, client_key=client_key, query_order=None).render(
        message, at
    )
    shown = contract.shown_secret(secrets[0])
    return Signed(name, split_headers(request), request.body, shown, secrets[0].key_id, url, client_key)


def arauto(*arguments, input=None):
    """A refusal, which `main` would print, is left in `exception`."""
    unset = dict.fromkeys(("ARAUTO_CONTRACT", "ARAUTO_CONTRACTS_DIR", "ARAUTO_WEBHOOK_SECRET"))
    return CliRunner().invoke(build(), [str(argument) for argument in arguments], input=input, env=unset)
