"""Behind the pytest fixture: a real Arauto on a thread, which listens on no port and sends nothing."""

import asyncio
import os
import re
import secrets
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from threading import Thread
from typing import Any, overload
from urllib.parse import unquote

import httpx
import msgspec
import uvloop

from arauto.api.app import build_app
from arauto.api.front import Front
from arauto.client.steps import Request
from arauto.errors import Forbidden, Refusal
from arauto.service import keys, tenants
from arauto.service.access import Caller
from arauto.service.forms import TenantForm
from arauto.service.node import Node
from arauto.service.running import run_node
from arauto.settings import Settings

_UNDER_A_TENANT = re.compile(r"/v1/tenants/([^/]+)/(.+)")


@dataclass(frozen=True)
class PublishedEvent:
    """`data` is as a receiver would parse it, and `text` as it was written, with each number's digits."""

    tenant: str
    type: str
    data: Any
    text: str
    id: str
    occurred_at: datetime | None
    idempotency_key: str
    channels: list[str] | None
    metadata: dict[str, str] | None


class Sandbox:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._stack = AsyncExitStack()

    def submit[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def start(self, folder: Path) -> None:
        contracts = os.environ.get("ARAUTO_CONTRACTS_DIR")
        # Not validated, so that no other variable is read: they may name a real database or broker.
        settings = Settings.model_construct(
            database=str(folder / "arauto.db"),
            role="api",
            allow_http=True,
            contract=os.environ.get("ARAUTO_CONTRACT") or "standard",
            contracts_dir=Path(contracts) if contracts else None,
        )
        self.node: Node = await self._stack.enter_async_context(run_node(settings))
        transport = httpx.ASGITransport(Front(self.node, build_app(self.node)))
        self.http = await self._stack.enter_async_context(
            httpx.AsyncClient(transport=transport, base_url=settings.base_url, trust_env=False)
        )

    async def stop(self) -> None:
        await self._stack.aclose()

    def capture(self) -> Capture:
        """Each has an environment of its own."""
        name = f"test-{secrets.token_hex(8)}"
        key = self.submit(
            keys.create_for_environment(self.node.database, name, "pytest", self.node.clock.now())
        )
        return Capture(self, name, key.result().key)


@contextmanager
def open_sandbox(folder: Path) -> Iterator[Sandbox]:
    loop = uvloop.new_event_loop()
    thread = Thread(target=loop.run_forever, name="arauto-sandbox", daemon=True)
    thread.start()
    sandbox = Sandbox(loop)
    try:
        sandbox.submit(sandbox.start(folder)).result()
        yield sandbox
    finally:
        sandbox.submit(sandbox.stop()).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Capture(Sequence[PublishedEvent]):
    """It compares equal to a list. Events that were refused, and duplicates, are not in it."""

    def __init__(self, sandbox: Sandbox, environment: str, key: str) -> None:
        self._sandbox = sandbox
        self._caller = Caller(environment, "admin", "pytest")
        self._headers = {"Authorization": f"Bearer {key}"}
        self._events: list[PublishedEvent] = []

    @overload
    def __getitem__(self, index: int) -> PublishedEvent: ...
    @overload
    def __getitem__(self, index: slice) -> list[PublishedEvent]: ...
    def __getitem__(self, index: int | slice) -> PublishedEvent | list[PublishedEvent]:
        return self._events[index]

    def __len__(self) -> int:
        return len(self._events)

    def __eq__(self, other: object) -> bool:
        return self._events == other

    def __repr__(self) -> str:
        return repr(self._events)

    @property
    def types(self) -> list[str]:
        return [event.type for event in self]

    def one(self, type: str, tenant: object = None) -> PublishedEvent:
        """The only event of this type. Fails the test unless there is exactly one."""
        __tracebackhide__ = True
        found = [
            each for each in self if each.type == type and (tenant is None or each.tenant == str(tenant))
        ]
        if len(found) != 1:
            all_of_them = ", ".join(f"{each.type} for {each.tenant}" for each in self) or "nothing"
            raise AssertionError(f"Expected one {type}, and found {len(found)}. Published: {all_of_them}.")
        return found[0]

    def clear(self) -> None:
        self._events.clear()

    def send(self, request: Request) -> httpx.Response:
        return self._sandbox.submit(self._answer(request)).result()

    async def send_async(self, request: Request) -> httpx.Response:
        return await asyncio.wrap_future(self._sandbox.submit(self._answer(request)))

    async def _answer(self, request: Request) -> httpx.Response:
        drafts: list[dict[str, Any]] = []
        under = _UNDER_A_TENANT.fullmatch(request.path)
        if under and request.method == "POST":
            if under[2].endswith("/test"):
                raise Forbidden("Nothing is sent from a test, so an endpoint cannot be tested.")
            await self._provide(tenant := unquote(under[1]))
            if under[2] == "events":
                drafts = [_draft(request.body or b"") | {"tenant": tenant}]
        elif request.path == "/v1/events":
            texts = msgspec.json.decode(request.body or b"", type=dict[str, list[msgspec.Raw]])["events"]
            drafts = [_draft(text) for text in texts]
            for id in {str(draft["tenant"]) for draft in drafts if "tenant" in draft}:
                await self._provide(id)
        response = await self._sandbox.http.request(
            request.method, request.path, params=request.query, content=request.body, headers=self._headers
        )
        if drafts and response.is_success:
            answer = response.json()
            for draft, result in zip(drafts, answer.get("results", [answer]), strict=True):
                if result.get("duplicate") is False:
                    self._events.append(_event(draft, result["id"]))
        return response

    async def _provide(self, tenant: str) -> None:
        """A test need not create its tenants. An id that is refused here is refused again by the request."""
        with suppress(Refusal):
            await tenants.put(self._sandbox.node, self._caller, tenant, TenantForm())


def _draft(text: bytes | msgspec.Raw) -> dict[str, Any]:
    fields = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    values = {name: msgspec.json.decode(value) for name, value in fields.items()}
    return values | {"text": bytes(fields.get("data", b"")).decode()}


def _event(draft: dict[str, Any], id: str) -> PublishedEvent:
    return PublishedEvent(
        tenant=str(draft["tenant"]),
        type=draft["type"],
        data=draft["data"],
        text=draft["text"],
        id=id,
        occurred_at=msgspec.convert(draft.get("occurred_at"), datetime | None),
        idempotency_key=str(draft["idempotency_key"]),
        channels=draft.get("channels"),
        metadata=draft.get("metadata"),
    )
