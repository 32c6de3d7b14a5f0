"""Access tokens by the OAuth 2.0 client credentials grant (RFC 6749, section 4.4)."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic
from urllib.parse import quote, urlencode

import msgspec

from arauto.delivery.flights import Flights
from arauto.delivery.outcome import Failure, Outcome
from arauto.delivery.route import OAuth, Route, basic
from arauto.delivery.tls import TlsMaterial
from arauto.version import VERSION

_TOKENS = 10_000
_ANSWER_CHARS = 65_536
_TOKEN = re.compile(r"[ -~]{1,16384}")
# Seconds. A token that names no lifetime is replaced after an hour, or sooner if it gets a 401.
_DEFAULT_LIFETIME, _MAX_LIFETIME, _MARGIN = 3600.0, 86_400.0, 30.0
# RFC 6749, section 5.2. Nothing else of a refusal is recorded: it may quote the credentials.
_ERRORS = re.compile(r"invalid_(?:request|client|grant|scope)|unauthorized_client|unsupported_grant_type")
_HEADERS = [
    "Content-Type: application/x-www-form-urlencoded",
    "Accept: application/json",
    f"User-Agent: Arauto/{VERSION}",
]


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


@dataclass(slots=True, eq=False, repr=False)
class Token:
    value: str
    expires: float


class Tokens:
    def __init__(
        self,
        route: Callable[[str, int, int, TlsMaterial | None], Route],
        post: Callable[[Route, list[str], bytes], Awaitable[Outcome]],
    ) -> None:
        self._route = route
        self._post = post
        self._tokens: Flights[tuple[OAuth, TlsMaterial | None], Token] = Flights(_TOKENS)

    def cached(self, oauth: OAuth, route: Route) -> Token | None:
        return self._tokens.fresh((oauth, route.tls))

    async def get(self, oauth: OAuth, route: Route) -> Token:
        return await self._tokens.get((oauth, route.tls), lambda: self._fetch(oauth, route))

    async def _fetch(self, oauth: OAuth, endpoint: Route) -> Token:
        # A receiver with a private CA may well take its tokens from a public provider.
        tls = endpoint.tls and endpoint.tls._replace(public_roots_too=True)
        route = self._route(oauth.token_url, endpoint.timeout, _ANSWER_CHARS, tls)
        fields = {"grant_type": "client_credentials", "scope": oauth.scope, "audience": oauth.audience}
        form = {name: value for name, value in fields.items() if value}
        credentials = basic(quote(oauth.client_id, safe=""), quote(oauth.client_secret, safe=""))
        asked = monotonic()
        answer = await self._post(
            route, [*_HEADERS, f"Authorization: {credentials}"], urlencode(form).encode()
        )
        if answer.status_code in (400, 401, 403):
            # Section 2.3.1 has two ways to send the credentials, and many servers take only one.
            form |= {"client_id": oauth.client_id, "client_secret": oauth.client_secret}
            answer = await self._post(route, _HEADERS, urlencode(form).encode())
        return _token(answer, asked)

    async def close(self) -> None:
        await self._tokens.close()


def _token(answer: Outcome, asked: float) -> Token:
    if answer.status_code is None:
        sentence = f"No OAuth token could be had from the token URL. {answer.error}"
        raise Failure(
            "oauth", sentence, answer.error_code, own_fault=answer.own_fault, in_doubt=answer.in_doubt
        )
    if not answer.ok:
        known = _ERRORS.search(answer.response)
        cause = known[0] if known else f"HTTP {answer.status_code}"
        raise Failure("oauth", f"The OAuth token URL refused to give a token ({cause}).", cause)
    try:
        # Not strict, because some providers send `expires_in` as a string.
        grant = msgspec.json.decode(answer.response, type=_Grant, strict=False)
    except msgspec.DecodeError, RecursionError:
        grant = _Grant("")
    if not _TOKEN.fullmatch(grant.access_token):
        raise Failure("oauth", "The OAuth token URL's answer has no usable access_token.", "access_token")
    lifetime = _DEFAULT_LIFETIME if grant.expires_in is None else min(_MAX_LIFETIME, grant.expires_in)
    return Token(grant.access_token, asked + lifetime - min(_MARGIN, lifetime / 2))
