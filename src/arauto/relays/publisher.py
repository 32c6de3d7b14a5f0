"""Publishes entries, and tells a refusal of one event from trouble that concerns them all."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from arauto.client import AsyncClient, NoAnswer
from arauto.errors import (
    ArautoError,
    Busy,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    SetupError,
    TooLarge,
    Unauthorized,
)
from arauto.relays.entry import Entry
from arauto.views import Problem, Refused

_ABOUT_THE_EVENT = {400, 403, 404, 409, 413, 422}
# To a key of another environment every tenant is missing, and the server's advice to create it is then wrong.
_DOUBT = " But first check that the API key is not another environment's: no event has gone through yet."


class NotNow(ArautoError):
    """The server may not have taken the events, and none of them is to blame."""

    def __init__(self, error: ArautoError) -> None:
        super().__init__(str(error))
        self.wait = error.retry_after if isinstance(error, Busy) else 0
        self.throttled = type(error) is Busy


class Publisher:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._has_published = False

    async def check(self) -> None:
        """Returns if the server is there and takes the key. It refuses an empty event only after both."""
        [problem] = [problem async for problem in self._post([{}])]
        if problem is None or problem.status != Invalid.status:
            raise NotNow(NoAnswer(f"{self._client.url} does not answer as Arauto does."))

    async def publish(self, entries: Sequence[Entry]) -> None:
        """Once this returns, each entry is `published` or has its `refusal`.

        If it raises, another call goes on from where it stopped. Starting again would never end under a
        rate limit that lets only part of the entries through.
        """
        left = [entry for entry in entries if not (entry.published or entry.refusal)]
        in_order = iter(left)
        async for problem in self._post([entry.event() for entry in left]):
            entry = next(in_order)
            if problem is None or await self._is_repeat(entry, problem):
                entry.published = self._has_published = True
                continue
            # Choosing an id takes an admin key. Any other 403 says that the key is for another tenant.
            if problem.status == Forbidden.status and "id" not in entry.fields:
                raise _wrong_key(problem.detail)
            if problem.status == TooLarge.status:
                # A proxy that finds every request too large says nothing about this event.
                await self.check()
                # It may also have been mended between the two requests.
                if [again async for again in self._post([entry.event()])] == [None]:
                    entry.published = True
                    continue
            in_doubt = problem.status == NotFound.status and not self._has_published
            entry.refuse(problem.detail + (_DOUBT if in_doubt else ""))

    async def _is_repeat(self, entry: Entry, problem: Problem) -> bool:
        """An event that was written twice under its own key differs from the first only in the source's time."""
        if not (problem.status == Conflict.status and entry.time):
            return False
        return [again async for again in self._post([entry.event(timed=False)])] == [None]

    async def _post(self, events: list[Any]) -> AsyncIterator[Problem | None]:
        try:
            async for result in self._client.publish_each(events):
                problem = result.error if isinstance(result, Refused) else None
                if problem and problem.status not in _ABOUT_THE_EVENT:
                    raise NoAnswer(f"{self._client.url} answered {problem.status}: {problem.detail}")
                yield problem
        except (Unauthorized, Forbidden) as error:
            raise _wrong_key(str(error)) from None
        except ArautoError as error:
            raise NotNow(error) from None


def _wrong_key(cause: str) -> SetupError:
    return SetupError(f"The API key cannot publish these events. {cause}")
