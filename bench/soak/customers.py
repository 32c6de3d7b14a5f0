"""The tenants, their endpoints, and the receivers behind those."""

import asyncio
import random
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import monotonic

from arauto.clock import Clock
from arauto.contracts import Secret
from bench.soak.ledger import ATTEMPTS, Ledger
from tests.support.api import Api, built_in
from tests.support.receiver import Answer, Received, Receiver
from tests.support.verifiers import verify

CONTRACTS = ("standard", "stripe", "codewo", "cortecloud", "safemarketing")
HISTORY_S = 90
_TIMEOUT_S = 3
# A change governs the attempts that start a second later, and each arrives within its timeout.
GRACE_S = 1 + _TIMEOUT_S + 1
_FAULTS = ("status", "status", "status", "slow_down", "redirect", "reset", "hang")


def write_contracts(folder: Path) -> Path:
    """The built-in contracts, with their waits and history cut from hours to seconds."""
    folder.mkdir()
    waits = ["200ms..800ms"] * (ATTEMPTS - 1)
    for name in CONTRACTS:
        contract = built_in()[name]
        (folder / f"{name}.toml").write_text(
            f'extends = "{name}"\n'
            f'[delivery]\ntimeout = "{_TIMEOUT_S}s"\nwaits = {waits}\n'
            f'first_attempt_after = "{"1s" if contract.first_attempt_after else "0s"}"\n'
            f"[secret]\noverlap = {repr('3s') if contract.allows_overlap else 'false'}\n"
            f'[history]\nkeep = "{HISTORY_S}s"\n'
        )
    return folder


@dataclass
class Endpoint:
    id: str
    tenant: str
    contract: str
    type: str
    url: str
    flaky: bool
    # Each with the time from which no request may be signed with it alone.
    secrets: dict[Secret, float] = field(default_factory=dict)
    # From then until it is resumed, no request may arrive.
    silent_from: float = inf
    in_use: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def path(self) -> str:
        return f"{self.tenant}/endpoints/{self.id}"

    def new_secret(self) -> dict[str, str | None]:
        secret = built_in()[self.contract].new_secret(Clock().now())
        self.secrets[secret] = inf
        return {"secret": secret.value, "key_id": secret.key_id}

    def retire_old_secrets(self) -> None:
        *old, newest = self.secrets
        now = monotonic()
        ends = {secret: min(self.secrets[secret], now + GRACE_S) for secret in old}
        self.secrets = {secret: end for secret, end in ends.items() if end > now} | {newest: inf}

    def refusals(self, rng: random.Random) -> int:
        """Where failures in a row pause an endpoint, a request that always fails would keep it paused."""
        hopeless = 0 if built_in()[self.contract].spec.pause.after_failures else 2
        return rng.choices((0, 1, 2, ATTEMPTS), (70, 20, 8, hopeless))[0] if self.flaky else 0


class Customers:
    def __init__(self, receiver: Receiver, ledger: Ledger, rng: random.Random) -> None:
        self._receiver = receiver
        self._ledger = ledger
        self._rng = rng
        self.endpoints: dict[str, Endpoint] = {}
        self.tenants: dict[str, list[Endpoint]] = {}

    async def enrol(self, api: Api, per_contract: int) -> None:
        """For each of a tenant's two event types, a steady endpoint and a flaky one."""
        for contract in CONTRACTS:
            types = list(built_in()[contract].event_types) or ["order.created", "order.paid"]
            first, second = types[0], types[1 % len(types)]
            for tenant in (f"{contract}-{n}" for n in range(per_contract)):
                await api.tenant(contract, tenant)
                self.tenants[tenant] = [
                    await self._add(api, tenant, contract, "steady", first),
                    await self._add(api, tenant, contract, "flaky", first),
                    await self._add(api, tenant, contract, "steady-ordered", second, ordered=True),
                    await self._add(api, tenant, contract, "flaky-capped", second, max_concurrency=2),
                ]

    async def _add(
        self, api: Api, tenant: str, contract: str, kind: str, type: str, **options: int
    ) -> Endpoint:
        id = f"{tenant}-{kind}"
        endpoint = Endpoint(id, tenant, contract, type, self._receiver.url(f"/{id}"), "flaky" in kind)
        await api.endpoint(
            endpoint.url, tenant, id=id, event_types=[type], **endpoint.new_secret(), **options
        )
        self._receiver.answer(self._receive, path=f"/{id}")
        self.endpoints[id] = endpoint
        return endpoint

    async def _receive(self, request: Received) -> Answer:
        self._receiver.requests.clear()
        endpoint = self.endpoints[request.target[1:]]
        id = request.json.get("id") or request.headers["webhook-id"]
        if request.at > endpoint.silent_from:
            self._ledger.violation(f"{endpoint.id} got {id} while it was paused")
        if not self._is_signed(endpoint, request):
            self._ledger.violation(f"{endpoint.id} got {id} without a signature by its secret")
        if self._ledger.arrived(endpoint.id, id, request.json["data"]):
            return Answer(200, b"thanks")
        match self._rng.choice(_FAULTS):
            case "slow_down":
                return Answer(429, headers={"Retry-After": "1"})
            case "redirect":
                return Answer(302, headers={"Location": "/elsewhere"})
            case "reset":
                raise ConnectionResetError
            case "hang":
                await asyncio.sleep(_TIMEOUT_S + 1)
        return Answer(500, self._rng.randbytes(300))

    def _is_signed(self, endpoint: Endpoint, request: Received) -> bool:
        sent = {"headers": request.headers, "body": request.body, "url": endpoint.url}
        return any(
            verify(endpoint.contract, secret=secret.value, key_id=secret.key_id, **sent)
            for secret, end in endpoint.secrets.items()
            if request.at < end
        )
