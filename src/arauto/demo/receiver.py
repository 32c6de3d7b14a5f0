"""The demo's receiver. It checks each request as a customer would."""

import asyncio
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from arauto import views
from arauto.clock import Clock
from arauto.contracts import Contract, VerificationError


@dataclass
class Arrival:
    contract: Contract
    path: str
    headers: list[tuple[str, str]]
    body: str
    status: int
    problem: str | None


class Receiver:
    """Answers 503 on paths that start with /failing, and once on each path in `stumbles`."""

    def __init__(self) -> None:
        self.customers: dict[str, tuple[Contract, views.NewEndpoint]] = {}
        self.stumbles: set[str] = set()
        self.arrivals: asyncio.Queue[Arrival] = asyncio.Queue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        body = await request.body()
        status = 503 if path in self.stumbles or path.startswith("/failing") else 200
        self.stumbles.discard(path)
        if path in self.customers:
            contract, endpoint = self.customers[path]
            secrets = {endpoint.key_id: endpoint.secret} if endpoint.key_id else endpoint.secret
            problem = None
            try:
                contract.verify(
                    headers=request.headers, body=body, secrets=secrets, url=endpoint.url, now=Clock().now()
                )
            except VerificationError as error:
                status, problem = 401, str(error)
            self.arrivals.put_nowait(
                Arrival(contract, path, request.headers.items(), body.decode(), status, problem)
            )
        await PlainTextResponse("ok" if status == 200 else "not now", status)(scope, receive, send)
