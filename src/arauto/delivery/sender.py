"""Sends one POST and says how it ended."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from time import monotonic
from typing import Any

from ada_url import URL
from pycurl import E_ABORTED_BY_CALLBACK, E_SSL_CACERT_BADFILE, RESPONSE_CODE

from arauto.delivery.addresses import AddressPolicy
from arauto.delivery.diagnosis import date_expiry, explain, read_answer
from arauto.delivery.oauth import Token, Tokens
from arauto.delivery.outcome import ErrorCode, Failure, Outcome, stopped, storable, timed_out
from arauto.delivery.pool import Pool
from arauto.delivery.resolver import Resolver
from arauto.delivery.route import OAuth, Route, basic, header_lines
from arauto.delivery.stalls import Stalls
from arauto.delivery.tls import Roots, TlsMaterial, check_tls_material, pem
from arauto.delivery.transfer import Network, Transfer
from arauto.errors import SetupError

__all__ = ["ErrorCode", "OAuth", "Outcome", "Route", "Sender", "check_tls_material"]

Done = Callable[[Any, Outcome], None]

IDLE_TRANSFERS = 512
_BEHIND_SECONDS = 0.1


class Sender:
    def __init__(
        self,
        policy: AddressPolicy,
        roots: Roots,
        *,
        proxy: str | None = None,
        dns_servers: Sequence[str] = (),
    ) -> None:
        proxy = _proxy_url(proxy) if proxy else None
        self._loop = asyncio.get_running_loop()
        self._resolver = Resolver(policy, dns_servers)
        self._pool = Pool(self._finished, proxied=proxy is not None)
        self._network = Network(policy, roots, proxy, self._pool.opened)
        self._tokens = Tokens(self._route, self.post)
        self._idle: list[Transfer] = []
        self._waiting: set[asyncio.Task[Outcome]] = set()
        self._stalls = Stalls(lambda: self._pool.busy or bool(self._waiting))
        self._closed = False

    def route(
        self,
        url: str,
        *,
        timeout: int,
        response_chars: int,
        headers: Mapping[str, str] = {},
        basic_auth: tuple[str, str] | None = None,
        oauth: OAuth | None = None,
        client_cert: str | None = None,
        client_cert_key: str | None = None,
        ca_cert: str | None = None,
    ) -> Route:
        """A route to a URL from `parse_url`. What today's policy refuses in it fails each attempt."""
        tls = TlsMaterial(pem(client_cert), pem(client_cert_key), pem(ca_cert))
        route = self._route(url, timeout, response_chars, tls if any(tls) else None)
        route.oauth = oauth
        if oauth or basic_auth:
            headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
            if basic_auth and not oauth:
                headers["Authorization"] = basic(*basic_auth)
        # Word by word, because of "Bearer abc" a receiver may quote only "abc".
        route.secrets = " ".join(headers.values()).split()
        route.secrets += basic_auth or ()
        try:
            route.header_lines += header_lines(f"{name}: {value}" for name, value in headers.items())
        except Failure as failure:
            route.refusal = failure.with_traceback(None)
        return route

    def _route(self, url: str, timeout: int, response_chars: int, tls: TlsMaterial | None) -> Route:
        route = Route(url, timeout, response_chars, tls)
        if not (route.origin.startswith("https:") or self._network.policy.allow_http):
            route.refusal = Failure("blocked", "Nothing was sent: plain http is not allowed.", "http")
        elif not route.named:
            try:
                route.answer = self._resolver.admit([route.host.strip("[]")], inf)
            except Failure as failure:
                route.refusal = failure.with_traceback(None)
        return route

    def send[T](
        self, route: Route, headers: list[str], body: bytes, done: Callable[[T, Outcome], None], token: T
    ) -> None:
        """Start an attempt. `done(token, outcome)` is called exactly once, later, on the loop."""
        now = monotonic()
        if self._stalls.timer is None and not self._closed:
            self._stalls.watch()
        if route.answer.expires <= now:
            route.answer = self._resolver.cached(route.host) or route.answer
        if route.refusal or self._closed:
            self._loop.call_soon(done, token, (route.refusal or stopped()).outcome(0))
        elif route.oauth is None and route.answer.expires > now:
            self._start(route, headers, body, now, done, token)
        else:
            task = self._loop.create_task(self._prepare_and_send(route, headers, body, now))
            self._waiting.add(task)
            task.add_done_callback(lambda task: self._waited(task, now, done, token))

    def on_room(self, listener: Callable[[], object]) -> None:
        """Calls it when `opening` has fallen."""
        self._pool.on_room = listener

    @property
    def behind(self) -> bool:
        """Whether requests are waiting for this process, so that more of them at once would gain nothing."""
        return monotonic() - self._pool.behind_at < _BEHIND_SECONDS

    @property
    def opening(self) -> int:
        """How many requests wait for their turn to open a connection."""
        return self._pool.cold

    async def post(self, route: Route, headers: list[str], body: bytes) -> Outcome:
        future: asyncio.Future[Outcome] = self._loop.create_future()
        self.send(route, headers, body, _resolve, future)
        return await future

    async def _prepare_and_send(
        self, route: Route, headers: list[str], body: bytes, started: float
    ) -> Outcome:
        """The attempts that must first wait for a look-up or a token."""
        deadline = started + route.timeout / 1000
        if route.answer.expires <= monotonic():
            try:
                async with asyncio.timeout(deadline - monotonic()):
                    route.answer = await self._resolver.resolve(route.host)
            except TimeoutError:
                raise Failure(
                    "dns", f"The look-up of {route.host} timed out.", route.host, in_doubt=True
                ) from None
        if route.oauth is None:
            return await self._exchange(route, headers, body, started)
        if token := self._tokens.cached(route.oauth, route):
            outcome = await self._exchange(route, headers, body, started, token)
            if outcome.status_code != 401:
                return outcome
            token.expires = 0.0
        try:
            async with asyncio.timeout(deadline - monotonic()):
                token = await self._tokens.get(route.oauth, route)
        except TimeoutError:
            # The wait may have been for our resolver or proxy.
            sentence = timed_out(route.timeout, "the OAuth token").sentence
            raise Failure("oauth", sentence, "timeout", in_doubt=True) from None
        return await self._exchange(route, headers, body, started, token)

    async def _exchange(
        self, route: Route, headers: list[str], body: bytes, started: float, token: Token | None = None
    ) -> Outcome:
        future: asyncio.Future[Outcome] = self._loop.create_future()
        if token:
            headers = [*headers, f"Authorization: Bearer {token.value}"]
        self._start(route, headers, body, started, _resolve, future)
        outcome = await future
        if token:
            outcome.hide([token.value])
        return outcome

    def _waited(self, task: asyncio.Task[Outcome], started: float, done: Done, token: object) -> None:
        self._waiting.discard(task)
        error = stopped() if task.cancelled() else task.exception()
        done(token, task.result() if error is None else self._failure(error).outcome(_since(started)))

    def _start(
        self, route: Route, headers: list[str], body: bytes, started: float, done: Done, token: object
    ) -> None:
        load = partial(self._load, route, headers, body, started, done, token)
        self._pool.add(load, warm=route.answered)

    def _load(
        self, route: Route, headers: list[str], body: bytes, started: float, done: Done, token: object
    ) -> Transfer | None:
        try:
            # One look at all the headers finds the rare ones that libcurl cannot be given as they are.
            text = "\t".join(headers) + "\t"
            plain = text.isascii() and not ("\r" in text or "\n" in text or "\0" in text or " \t" in text)
            lines = headers if plain else header_lines(headers)
            reuse = route.tls is None and self._idle
            transfer = self._idle.pop() if reuse else Transfer(self._network, route.tls)
            transfer.started, transfer.done, transfer.token = started, done, token
            transfer.load(route, lines, body)
        except Exception as error:
            self._loop.call_soon(done, token, self._failure(error).outcome(_since(started)))
            return None
        return transfer

    def _finished(self, transfer: Transfer, code: int, message: str) -> None:
        route, duration = transfer.route, int((monotonic() - transfer.started) * 1000)
        outcome: Outcome | None
        status = transfer.curl.getinfo(RESPONSE_CODE)
        if not code and 200 <= status < 300 and transfer.head.endswith(b"\r\n\r\n"):
            outcome = Outcome(True, status, duration)
            if transfer.received:
                outcome.response = storable(transfer.body, route.response_chars)
        else:
            try:
                outcome = self._judge(transfer, code, message, duration)
            except Exception as error:
                outcome = self._failure(error).outcome(duration)
            if outcome is None:
                self._pool.add(lambda: transfer, warm=False)
                return
            if outcome.status_code in (None, 408):
                # A stall of ours runs out our timers, and the receiver's.
                outcome.in_doubt |= self._stalls.within(duration / 1000) >= route.timeout / 1000 / 4
        if route.secrets:
            outcome.hide(route.secrets)
        route.answered = not code
        done, token = transfer.done, transfer.token
        if not code and len(self._idle) < IDLE_TRANSFERS and transfer.clear():
            self._idle.append(transfer)
        else:
            transfer.close()
        report(done, token, outcome)

    def _judge(self, transfer: Transfer, code: int, message: str, duration: int) -> Outcome | None:
        """The outcome, or None if the transfer has been set to run once more."""
        if transfer.expired:
            return date_expiry(transfer, transfer.expired).outcome(duration)
        if code == E_ABORTED_BY_CALLBACK and transfer.sends > 1:
            transfer.try_new_connection()
            return None
        if outcome := read_answer(transfer, duration):
            return outcome
        failure = explain(transfer, code, message)
        if code == E_SSL_CACERT_BADFILE:
            self._restore_roots()
        if failure.own_fault or transfer.sends or duration >= transfer.route.timeout:
            return failure.outcome(duration)
        if failure.code == "certificate_expired":
            transfer.read_certificate(failure)
            return None
        if failure.code in ("proxy", "timeout") and len(transfer.addresses) > 1:
            transfer.try_next_address()
            return None
        return failure.outcome(duration)

    def _restore_roots(self) -> None:
        with suppress(OSError):
            self._network.roots.restore()
        # They hold the old file's path.
        while self._idle:
            self._idle.pop().close()

    def _failure(self, error: BaseException) -> Failure:
        if isinstance(error, Failure):
            return error
        self._loop.call_exception_handler({"message": "The sender failed", "exception": error})
        return Failure("resources", "The sender failed; its log has the cause.", own_fault=True)

    async def close(self) -> None:
        """End the attempts that are in flight, as our own fault, and close every connection."""
        if self._closed:
            return
        self._closed = True
        self._stalls.close()
        for task in self._waiting:
            task.cancel()
        for transfer in self._pool.close():
            done, token = transfer.done, transfer.token
            transfer.close()
            report(done, token, stopped().outcome(_since(transfer.started)))
        while self._idle:
            self._idle.pop().close()
        self._network.roots.close()
        await asyncio.gather(
            *self._waiting, self._tokens.close(), self._resolver.close(), return_exceptions=True
        )


def report(done: Done, token: object, outcome: Outcome) -> None:
    """An error over one attempt must not cost the others theirs."""
    try:
        done(token, outcome)
    except Exception as error:
        asyncio.get_running_loop().call_exception_handler(
            {"message": "Settling an attempt failed", "exception": error}
        )


def _since(started: float) -> int:
    return int((monotonic() - started) * 1000)


def _resolve(future: asyncio.Future[Outcome], outcome: Outcome) -> None:
    if not future.done():
        future.set_result(outcome)


def _proxy_url(typed: str) -> str:
    with suppress(ValueError):
        url = URL(typed if "://" in typed else f"http://{typed.strip()}")
        if url.protocol in ("http:", "https:"):
            # Without a port libcurl would take 1080, and WHATWG parsing drops :80 and :443.
            port = url.port or (443 if url.protocol == "https:" else 80)
            user = f"{url.username}:{url.password}@" if url.username else ""
            return f"{url.protocol}//{user}{url.hostname}:{port}"
    raise SetupError("ARAUTO_PROXY: it must be an http:// or https:// URL, such as http://proxy:3128.")
