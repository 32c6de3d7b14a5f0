"""One request with its retries, the reading of its answer, and the pages of a list."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from arauto import errors, views
from arauto.client.steps import Items, Request, Steps, Stream, Wait
from arauto.encoding import encode
from arauto.errors import ArautoError, BadRows, Busy, Invalid, Refusal

_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_ASKED_WAIT = 0.5, 8.0, 60
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_PASSING = {408, 429, 500, 502, 503, 504}
_REFUSALS = {
    kind.status: kind
    for kind in (
        errors.Unauthorized,
        errors.Forbidden,
        errors.NotFound,
        errors.TooSlow,
        errors.Conflict,
        errors.TooLarge,
        errors.Invalid,
        errors.Busy,
        errors.Unavailable,
    )
}


class NoAnswer(ArautoError):
    """The server was not reached, or failed. The operation may or may not have been carried out."""


@dataclass
class _Problem:
    detail: str
    field: str | None = None
    errors: list[_Problem] | None = None


class Exchange:
    url: str
    retries: int
    _parse_float: Callable[[str], Any] | None

    def _ask[T](self, answer: type[T], request: Request, *, repeatable: bool | None = None) -> Steps[T]:
        response = yield from self._respond(request, repeatable)
        try:
            result: T = _decoder(answer, self._parse_float).decode(response.content)  # type: ignore[arg-type]
        except msgspec.DecodeError as error:
            raise NoAnswer(f"The answer from {self.url} is not Arauto's: {error}.") from None
        return result

    def _respond(self, request: Request, repeatable: bool | None = None) -> Steps[httpx.Response]:
        """What is not repeatable is tried again only when it surely was not carried out."""
        if repeatable is None:
            repeatable = request.method in ("GET", "PUT", "PATCH")
        for tries in range(self.retries + 1):
            outcome: httpx.Response | httpx.RequestError = yield request
            wait = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(tries, 10)) * random.uniform(0.5, 1)
            if isinstance(outcome, httpx.RequestError):
                again = repeatable or isinstance(outcome, _NEVER_SENT)
            elif outcome.is_success:
                return outcome
            else:
                again = outcome.status_code in (_PASSING if repeatable else {429})
                wait = max(wait, _asked_wait(outcome))
            if not again or tries == self.retries or wait > _LONGEST_ASKED_WAIT:
                break
            yield Wait(wait)
        if isinstance(outcome, httpx.RequestError):
            cause = str(outcome).rstrip(".") or type(outcome).__name__
            raise NoAnswer(f"No answer from {self.url}: {cause}.") from outcome
        raise self._error_of(outcome)

    def _error_of(self, response: httpx.Response) -> ArautoError:
        status = response.status_code
        try:
            problem = msgspec.json.decode(response.content, type=_Problem)
        except msgspec.DecodeError, UnicodeDecodeError:
            moved = f" to {response.headers['location']}" if response.has_redirect_location else ""
            problem = _Problem(f"{self.url} answered {status}{moved}, and not as Arauto does.")
            # Only these say the same when they come from a proxy.
            if status not in (413, 429):
                return NoAnswer(problem.detail)
        if problem.errors:
            return BadRows([_refusal(Invalid, row) for row in problem.errors])
        if status >= 500 and status not in _REFUSALS:
            return NoAnswer(problem.detail)
        refusal = _refusal(_REFUSALS.get(status, Refusal), problem)
        if isinstance(refusal, Busy):
            refusal.retry_after = _asked_wait(response) or refusal.retry_after
        return refusal

    def _pages[T](self, item: type[T], path: str, values: Mapping[str, object]) -> Stream[T]:
        page: views.Page[T] | None = None
        while page is None or page.next_cursor is not None:
            request = get(path, **values, cursor=page and page.next_cursor)
            page = yield from self._ask(views.Page[item], request)  # type: ignore[valid-type]
            yield Items(page.data)


@lru_cache(maxsize=256)
def _decoder(answer: Any, parse_float: Callable[[str], Any] | None) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(answer, float_hook=parse_float)


def _refusal(kind: type[Refusal], problem: _Problem) -> Refusal:
    return kind("{detail}", field=problem.field, detail=problem.detail)


def _asked_wait(response: httpx.Response) -> int:
    asked = response.headers.get("retry-after", "")
    return int(asked) if asked.isdecimal() and len(asked) < 10 else 0


def at(template: str, *ids: object) -> str:
    """A path in which each id stays one segment, whatever it holds."""
    segments = [str(id) for id in ids]
    for id, segment in zip(ids, segments, strict=True):
        # The server decodes %2F before it routes, so quoting is not enough.
        if id is None or segment in ("", ".", "..") or "/" in segment:
            raise Invalid("{id!r} is not an id.", id=id)
    return template.format(*(quote(segment, safe="", errors="replace") for segment in segments))


def get(path: str, **values: object) -> Request:
    query = {
        name: value.isoformat() if isinstance(value, datetime) else str(value)
        for name, value in values.items()
        if value is not None
    }
    return Request("GET", path, query)


def send(
    method: str, path: str, fields: Mapping[str, object] | None = None, *, slow: bool = False
) -> Request:
    return Request(method, path, body=None if fields is None else encode(fields), slow=slow)
