"""The two clients, which differ only in how they wait."""

import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Self
lazy import asyncio

import httpx

from arauto.client.administration import Administration
from arauto.client.catalog import Catalog
from arauto.client.connecting import reset_as_connect_error
from arauto.client.endpoints import Endpoints
from arauto.client.history import History
from arauto.client.publishing import Publishing
from arauto.client.records import Records
from arauto.client.steps import Items, Request, Steps, Stream, Wait, as_stream
from arauto.errors import SetupError, Unauthorized
from arauto.version import VERSION

# For what waits on a receiver or on a long transaction.
_SLOW_SECONDS = 300.0
_LOOPBACK_OF = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


def _server_url(given: str | None) -> str:
    url = (given or os.environ.get("ARAUTO_URL") or "").strip()
    if not url:
        host, _, port = (os.environ.get("ARAUTO_LISTEN") or ":8750").strip().rpartition(":")
        url = f"http://{_LOOPBACK_OF.get(host, host)}:{port}"
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query:
        raise SetupError("The server's URL (ARAUTO_URL) must look like https://HOST or http://HOST:PORT.")
    return url.rstrip("/").removesuffix("/v1")


class _Base[Http: (httpx.Client, httpx.AsyncClient)](
    Publishing, Endpoints, History, Catalog, Records, Administration
):
    _new_http: Callable[[], Http]

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30.0,
        retries: int = 4,
        parse_float: Callable[[str], Any] | None = None,
        http: Http | None = None,
    ) -> None:
        """`url` and `api_key` default to ARAUTO_URL and ARAUTO_API_KEY.

        `parse_float=Decimal` keeps the digits of the numbers in data that is read back. `http` is an httpx
        client of your own, for a private CA or a proxy; it is yours to close.
        """
        self.url = _server_url(url)
        self.timeout = timeout
        self.retries = max(0, retries)
        self._key = (api_key if api_key is not None else os.environ.get("ARAUTO_API_KEY", "")).strip()
        self._parse_float = parse_float
        self._owns_http = http is None
        self._http: Http = http or self._new_http()

    def _build(self, request: Request) -> httpx.Request:
        headers = {b"User-Agent": f"arauto-python/{VERSION}".encode(), b"Content-Type": b"application/json"}
        if not self._key.isprintable():
            raise Unauthorized("The API key must be on one line.")
        if self._key:
            headers[b"Authorization"] = b"Bearer " + self._key.encode()
        elif request.path.startswith("/v1/"):
            raise Unauthorized("There is no API key: set ARAUTO_API_KEY.")
        seconds = max(self.timeout, _SLOW_SECONDS) if request.slow else self.timeout
        return self._http.build_request(
            request.method,
            self.url + request.path,
            params=request.query or None,
            content=request.body,
            headers=headers,
            timeout=httpx.Timeout(seconds, connect=min(self.timeout, 5)),
        )


class Client(_Base[httpx.Client]):
    """Make one and share it: it keeps its connections, and threads may use it at once."""

    _new_http = httpx.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def _send(self, request: Request) -> httpx.Response:
        return self._http.send(self._build(request))

    def _iterate[T](self, stream: Stream[T]) -> Iterator[T]:
        outcome: object = None
        while step := _next(stream, outcome):
            outcome = None
            if isinstance(step, Items):
                yield from step.items
            elif isinstance(step, Wait):
                time.sleep(step.seconds)
            else:
                try:
                    outcome = self._send(step)
                except httpx.RequestError as error:
                    outcome = error

    def _iterating[T](self, write: Callable[..., Stream[T]]) -> Callable[..., Iterator[T]]:
        return lambda *args, **named: self._iterate(write(self, *args, **named))

    def _returning[T](self, write: Callable[..., Steps[T]]) -> Callable[..., T]:
        def call(*args: Any, **named: Any) -> T:
            (result,) = self._iterate(as_stream(write(self, *args, **named)))
            return result

        return call


class AsyncClient(_Base[httpx.AsyncClient]):
    """The same methods as `Client`, for asyncio. Use it in one event loop."""

    _new_http = httpx.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def _send(self, request: Request) -> httpx.Response:
        built = self._build(request)
        with reset_as_connect_error(built):
            return await self._http.send(built)

    async def _iterate[T](self, stream: Stream[T]) -> AsyncIterator[T]:
        outcome: object = None
        while step := _next(stream, outcome):
            outcome = None
            if isinstance(step, Items):
                for item in step.items:
                    yield item
            elif isinstance(step, Wait):
                await asyncio.sleep(step.seconds)
            else:
                try:
                    outcome = await self._send(step)
                except httpx.RequestError as error:
                    outcome = error

    def _iterating[T](self, write: Callable[..., Stream[T]]) -> Callable[..., AsyncIterator[T]]:
        return lambda *args, **named: self._iterate(write(self, *args, **named))

    def _returning[T](self, write: Callable[..., Steps[T]]) -> Callable[..., Coroutine[Any, Any, T]]:
        async def call(*args: Any, **named: Any) -> T:
            (result,) = [each async for each in self._iterate(as_stream(write(self, *args, **named)))]
            return result

        return call


def _next[T](stream: Stream[T], outcome: object) -> Request | Wait | Items[T] | None:
    try:
        return stream.send(outcome)
    except StopIteration:
        return None
