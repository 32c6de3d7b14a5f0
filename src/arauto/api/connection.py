"""One client's connection: uvicorn's, with limits on what a client can make it hold, and a short way to publish.

A small single publish needs no scope, task or timer of its own, so it is spared their cost.
"""

import asyncio
import re
from functools import lru_cache
from itertools import chain
from types import SimpleNamespace
from typing import Any, ClassVar, cast
from urllib.parse import unquote

import httptools
from starlette.responses import Response
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from arauto.api import problems
from arauto.api.front import Front
from arauto.api.gathering import Gathering
from arauto.errors import Refusal, TooSlow, Unavailable

HEAD_BYTES = 32 * 1024
MOST_HEADERS = 128
MOST_CONNECTIONS = 8_192
MOST_PIPELINED = 16
UNSENT_BYTES = 64 * 1024 * 1024
_SMALL_BODY = 32 * 1024
_NAME = rb"((?:[^/?#%\x80-\xff]++|%(?!2[fF]|00))++)"
_PUBLISH = re.compile(rb"/v1/tenants/%b/events|/api/v1/app/%b/msg/?(?:\?([\w=&]*))?" % (_NAME, _NAME))
_ACCEPTED = STATUS_LINE[202] + b"content-type: application/json\r\ncontent-length: %d\r\n%b\r\n%b"


class _HeadTooLarge(Refusal):
    status, code = 431, "too_large"


class Connection(HttpToolsProtocol):
    # Those whose clients are behind with reading, longest first, and by how many bytes.
    _unsent: ClassVar[dict[Connection, int]] = {}
    # What each publish reads. uvicorn's attributes and ours are too many for Python's compact layout.
    __slots__ = (
        *("_arriving", "_deaf", "_gathering", "_short", "_since", "_stand_in", "_stray"),
        *("cycle", "expect_100_continue", "flow", "headers", "loop", "parser", "pipeline"),
        *("server_state", "timeout_keep_alive_task", "transport", "url"),
    )

    def __init__(self, gathering: Gathering, **options: Any) -> None:
        super().__init__(**options)
        self._gathering = gathering

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._patience = cast(Front, self.app).request_seconds
        # When the request that is still arriving began, or else when the last one ended.
        self._since = self.loop.time()
        self._arriving = False
        # Bytes received since a head ended or a body last grew, and bytes unsent at the last look.
        self._stray = self._behind = 0
        # Set once no further request is taken.
        self._deaf = False
        self._running: Any = None
        # The route, headers and body of a publish that takes the short way.
        self._short: tuple[re.Match[bytes], dict[bytes, bytes], list[bytes]] | None = None
        # Stands in for uvicorn's request object, so that it queues a pipelined request and stops gracefully.
        self._stand_in: Any = SimpleNamespace(
            keep_alive=True, response_started=False, message_event=asyncio.Event()
        )
        self._timer = self.loop.call_later(self._patience, self._check_time)
        if len(self.connections) > MOST_CONNECTIONS:
            self._hang_up(Unavailable("This process has {limit} connections open.", limit=MOST_CONNECTIONS))

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._unsent.pop(self, None)
        # uvicorn tells only the last of the pipelined requests.
        if self._running and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def pause_writing(self) -> None:
        super().pause_writing()
        unsent = self._unsent
        while sum(unsent.values()) > UNSENT_BYTES:
            del unsent[slowest := next(iter(unsent))]
            slowest._abort()
        unsent[self] = self.transport.get_write_buffer_size()

    def resume_writing(self) -> None:
        self._unsent.pop(self, None)
        super().resume_writing()

    def _abort(self) -> None:
        if self._running:
            self._running.disconnected = True
        self.transport.abort()

    def data_received(self, data: bytes | memoryview) -> None:
        if self._deaf:
            return
        if self.timeout_keep_alive_task:
            self._unset_keepalive_if_required()
        self._stray += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._go_on_without_upgrade(bytes(data[upgrade.args[0] :]))
        except httptools.HttpParserError:
            self._hang_up(Refusal("This is not a valid HTTP/1.1 request."))
        # httptools gathers a header or a trailer without bound, and calls back only at its end.
        if self._arriving and (self._stray > HEAD_BYTES or len(self.headers) > MOST_HEADERS):
            self._refuse_head()

    def _go_on_without_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 this way. httptools would take the request's body for the new protocol."""
        method = self.parser.get_method()
        if method == b"CONNECT":
            self._hang_up(Refusal("This server is not a proxy."))
            return
        lines = _lines([pair for pair in self.headers if pair[0] != b"upgrade"])
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"%b %b HTTP/1.1\r\n%b\r\n%b" % (method, self.url, lines, rest))

    def on_message_begin(self) -> None:
        self.url, self.headers, self.expect_100_continue = b"", [], False
        self._since, self._arriving = self.loop.time(), True

    def _begin_in_full(self) -> None:
        """What uvicorn does when a request begins, put off until it is known not to take the short way."""
        read = self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.headers, self.expect_100_continue = read
        self.scope["headers"] = self.headers
        super().on_headers_complete()

    def on_headers_complete(self) -> None:
        self._stray, parser = 0, self.parser
        if self._deaf or parser.should_upgrade():
            return
        if len(self.headers) > MOST_HEADERS or self._head_bytes() > HEAD_BYTES:
            self._refuse_head()
        elif len(self.pipeline) >= MOST_PIPELINED:
            # uvicorn would queue them without bound. RFC 9112, section 9.3.2, has the client send the rest again.
            self._deaf, self.cycle.keep_alive = True, False
        elif (
            (route := _PUBLISH.fullmatch(self.url))
            and (self.cycle is None or self.cycle.response_complete)
            and not (self.expect_100_continue or self.flow.write_paused)
            and (parser.get_method(), parser.get_http_version(), parser.should_keep_alive())
            == (b"POST", "1.1", True)
            and 0 < int((headers := dict(self.headers)).get(b"content-length", 0)) <= _SMALL_BODY
            and b"host" in headers
            and len(headers) == len(self.headers)
        ):
            self._short = route, headers, []
        else:
            self._begin_in_full()

    def _head_bytes(self) -> int:
        return len(self.url) + sum(map(len, chain.from_iterable(self.headers)))

    def on_body(self, body: bytes) -> None:
        self._stray = 0
        if self._short:
            self._short[2].append(body)
        elif not self._deaf:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._arriving = False
        if len(self.headers) > MOST_HEADERS:
            self._refuse_head()
        elif self._short:
            self.cycle = self._stand_in
            self.cycle.response_complete = False
            (route, headers, chunks), self._short = self._short, None
            tenant, app, query = route.groups(b"")
            name, body = unquote((tenant or app).decode()), b"".join(chunks)
            if tenant:
                self._gathering.add(name, headers, body, self._reply)
            else:
                self._gathering.add_message(name, query, headers, body, self._reply)
        elif not (self.parser.should_upgrade() or self._deaf):
            super().on_message_complete()

    def _reply(self, answer: bytes | Response) -> None:
        if isinstance(answer, bytes):
            response = _ACCEPTED % (len(answer), _same_lines(*self.server_state.default_headers), answer)
        else:
            response = self._written(answer)
        self._stand_in.response_complete = True
        if self.transport.is_closing():
            return
        self.transport.write(response)
        if not self._stand_in.keep_alive:
            self.transport.close()
        elif self.pipeline:
            self.on_response_complete()

    def _check_time(self) -> None:
        waited, behind = self.loop.time() - self._since, self.transport.get_write_buffer_size()
        # `close` waits without end for a client that does not read.
        if behind and behind == self._behind and waited >= self._patience:
            self._abort()
            return
        self._behind = behind
        if self._arriving and waited >= self._patience:
            self._hang_up(TooSlow("The request took over {seconds:g} s to arrive.", seconds=self._patience))
        elif waited >= self.timeout_keep_alive and not self._arriving and not self._answering():
            self.transport.close()
        left = self._patience - waited if self._arriving and waited < self._patience else self._patience
        self._timer = self.loop.call_later(left, self._check_time)

    def _answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _refuse_head(self) -> None:
        self._hang_up(
            _HeadTooLarge(
                "The request's URL and headers are over the limit of {limit} bytes or {count} headers.",
                limit=HEAD_BYTES,
                count=MOST_HEADERS,
            )
        )

    def _hang_up(self, refusal: Refusal) -> None:
        if self._deaf or self.transport.is_closing():
            return
        self._deaf, self._short = True, None
        if self._answering() and not getattr(self.cycle, "more_body", False):
            # The refusal would be taken for the answer to an earlier request, which may well be carried out.
            self.cycle.keep_alive = False
            return
        if not (self.pipeline or (self._answering() and self.cycle.response_started)):
            self.transport.write(self._written(problems.response_of(refusal), (b"connection", b"close")))
        if self._running:
            self._running.disconnected = True
        self.transport.close()

    def _written(self, response: Response, *more: tuple[bytes, bytes]) -> bytes:
        lines = _lines([*self.server_state.default_headers, *response.raw_headers, *more])
        return b"%b%b\r\n%b" % (STATUS_LINE[response.status_code], lines, bytes(response.body))


@lru_cache(maxsize=1)
def _same_lines(*headers: tuple[bytes, bytes]) -> bytes:
    return _lines(list(headers))


def _lines(headers: list[tuple[bytes, bytes]]) -> bytes:
    return b"".join([b"%b: %b\r\n" % pair for pair in headers])
