"""A local receiver that prints and verifies each request, fails on purpose or forwards it."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from arauto.clock import SECOND, Clock
from arauto.contracts import Contract, new_ulid
from arauto.contracts.headers import TRANSPORT_HEADERS
from arauto.errors import SetupError
from arauto.guide.example import pretty
from arauto.workbench import guesses, targets
from arauto.workbench.capture import Capture
from arauto.workbench.causes import examine
from arauto.workbench.credentials import Credentials
from arauto.workbench.terminal import plain, verdict_lines

_LARGEST_BODY = 64 * 2**20
_LONGEST_PRINTED = 16_384
_LARGEST_ANSWER = 2**20
_RELAYED = ("content-type", "content-encoding", "location", "retry-after")


@dataclass(frozen=True)
class Behaviour:
    """The first `failures` requests that pass verification get `status`. `delay` is in milliseconds."""

    failures: float = 0
    status: int = 500
    retry_after: str | None = None
    delay: int = 0
    forward: str | None = None
    save: Path | None = None


class Listener:
    """An ASGI application. With no secret in `known` it verifies nothing, and says so."""

    def __init__(
        self,
        contract: Contract,
        known: Credentials,
        behaviour: Behaviour,
        show: Callable[[str], None],
        others: Sequence[Contract] = (),
    ) -> None:
        self._contract = contract
        self._known = known
        self._behaviour = behaviour
        self._show = show
        self._others = others
        self._failures_left = behaviour.failures
        self._count = 0
        self._client = targets.open_client() if behaviour.forward else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._count += 1
        target = (scope["raw_path"] + b"?" + scope["query_string"]).decode("latin-1").removesuffix("?")
        lines = [plain(f"#{self._count}  {datetime.now().astimezone():%H:%M:%S}  {request.method} {target}")]
        try:
            response = await self._answer(request, target, lines)
        except ClientDisconnect:
            self._show("\n".join([*lines, "The sender left before the body ended.", ""]))
            return
        self._show("\n".join([*lines, f"Answered {response.status_code}", ""]))
        await asyncio.sleep(self._behaviour.delay / SECOND)
        await response(scope, receive, send)

    async def _answer(self, request: Request, target: str, lines: list[str]) -> Response:
        if request.method != "POST":
            return PlainTextResponse("Webhooks come by POST.\n", 405, {"Allow": "POST"})
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LARGEST_BODY:
                return PlainTextResponse(f"The body is over {_LARGEST_BODY} bytes.\n", 413)
        capture = Capture(dict(request.headers), bytes(body), target)
        lines += [plain(f"{name}: {value}") for name, value in capture.headers.items()]
        lines += ["", _readable(capture.body), ""]
        behaviour, now = self._behaviour, Clock().now()
        if behaviour.save:
            path = behaviour.save / f"{new_ulid(now)}.http"
            path.write_bytes(bytes(capture))
            lines.append(f"Saved as {path}")
        if not self._known.secrets:
            lines.append("Not verified: no --secret was given.")
        else:
            known = replace(self._known, url=self._known.url or capture.url(request.scope["scheme"]))
            verdict = examine(self._contract, capture, known, now, self._others)
            lines += verdict_lines(verdict)
            if verdict.error:
                return PlainTextResponse(f"{verdict.error}\n", 401)
        if self._failures_left > 0:
            self._failures_left -= 1
            headers = {"Retry-After": behaviour.retry_after} if behaviour.retry_after else {}
            return PlainTextResponse("Failing on purpose.\n", behaviour.status, headers)
        if self._client and behaviour.forward:
            return await self._forward(self._client, behaviour.forward, capture, lines)
        return PlainTextResponse("OK\n")

    async def _forward(
        self, client: httpx.AsyncClient, to: str, capture: Capture, lines: list[str]
    ) -> Response:
        """A target with no path of its own gets the request's."""
        parts = urlsplit(to)
        keeps_path = parts.path == "/" and not parts.query
        url = f"{to}{(capture.target or '').removeprefix('/')}" if keeps_path else to
        headers = {name: value for name, value in capture.headers.items() if name not in TRANSPORT_HEADERS}
        try:
            async with asyncio.timeout(self._contract.timeout / SECOND):
                answer, content = await targets.post(client, url, headers, capture.body, _LARGEST_ANSWER)
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            lines.append(plain(f"Could not forward to {url}: {str(error) or 'no answer in time'}"))
            return PlainTextResponse("The application behind this listener did not answer.\n", 502)
        lines.append(plain(f"Forwarded to {url}"))
        relayed = {name: answer.headers[name] for name in _RELAYED if name in answer.headers}
        return Response(content, answer.status_code, relayed)


def _readable(body: bytes) -> str:
    text = pretty(body) if guesses.as_sent(body) else body.decode(errors="backslashreplace")
    cut = f"\n… {len(body)} bytes in all" if len(text) > _LONGEST_PRINTED else ""
    return plain(text[:_LONGEST_PRINTED]) + cut


def serve(listener: Listener, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Runs until interrupted. `ready` gets the URL once connections are accepted."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None
    with bound:
        ready(f"http://{f'[{host}]' if ':' in host else host}:{bound.getsockname()[1]}/")
        config = uvicorn.Config(
            listener, lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=1
        )
        uvicorn.Server(config).run([bound])
