"""Publishing one event, or many in batches."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Unpack
from uuid import uuid7

from arauto.client.exchange import Exchange, NoAnswer, at
from arauto.client.fields import EventFields, Id, NewEvent
from arauto.client.steps import Items, Request, Steps, Stream, listing, operation
from arauto.encoding import encode
from arauto.errors import ArautoError, Invalid, Refusal, TooLarge
from arauto.views import Problem, Published, Refused

_BATCH_EVENTS = 1_000
# A quarter of the server's default limit: larger batches take more memory and are no faster.
_BATCH_BYTES = 4 * 1024 * 1024


class SomeRefused(ArautoError):
    """`results` has each event's outcome, in order. Those that were not refused are published."""

    def __init__(self, results: list[Published | Refused]) -> None:
        super().__init__(results)
        self.results = results

    def __str__(self) -> str:
        refused = [(n, each) for n, each in enumerate(self.results) if isinstance(each, Refused)]
        index, first = refused[0]
        return (
            f"{len(refused)} of {len(self.results)} events were refused. "
            f"The first is at index {index}: {first.error.detail}"
        )


@dataclass
class _Result:
    id: str = ""
    duplicate: bool = False
    error: Problem | None = None


@dataclass
class _Results:
    results: list[_Result]


class _Backlog:
    """Events that are written and not yet sent, in order. No more is read than the next batch needs."""

    def __init__(self, events: Iterable[NewEvent]) -> None:
        self._events = iter(events)
        self.waiting: deque[bytes | Refused] = deque()
        self._bytes = 0
        self.most_events, self.most_bytes = _BATCH_EVENTS, _BATCH_BYTES

    def next_batch(self) -> list[bytes | Refused]:
        while len(self.waiting) < self.most_events and self._bytes < self.most_bytes:
            try:
                text = _written(next(self._events))
            except StopIteration:
                break
            self.waiting.append(text)
            self._bytes += _size(text)
        batch: list[bytes | Refused] = []
        size = 0
        for text in self.waiting:
            size += _size(text)
            if batch and (len(batch) == self.most_events or size > self.most_bytes):
                break
            batch.append(text)
        return batch

    def drop(self, count: int) -> None:
        self._bytes -= sum(_size(self.waiting.popleft()) for _ in range(count))


class Publishing(Exchange):
    @operation
    def publish(self, tenant: Id, type: str, data: Any, **fields: Unpack[EventFields]) -> Steps[Published]:
        """Returns once the event is on the server's disk."""
        body = encode(_with_key({"type": type, "data": data, **fields}))
        request = Request("POST", at("/v1/tenants/{}/events", tenant), body=body)
        return self._ask(Published, request, repeatable=True)

    @operation
    def publish_many(self, events: Iterable[NewEvent]) -> Steps[list[Published]]:
        """Publishes all that the server takes, in order, and then raises `SomeRefused` if it refused any."""
        backlog = _Backlog(events)
        results: list[Published | Refused] = []
        while some := (yield from self._publish_next(backlog)):
            results += some
        published = [result for result in results if isinstance(result, Published)]
        if len(published) < len(results):
            raise SomeRefused(results)
        return published

    @listing
    def publish_each(self, events: Iterable[NewEvent]) -> Stream[Published | Refused]:
        """Each event's outcome, in order and in flat memory. It publishes only as it is iterated."""
        backlog = _Backlog(events)
        while some := (yield from self._publish_next(backlog)):
            yield Items(some)

    def _publish_next(self, backlog: _Backlog) -> Steps[list[Published | Refused]]:
        while batch := backlog.next_batch():
            texts = [text for text in batch if isinstance(text, bytes)]
            try:
                answers = yield from self._publish_batch(texts)
            except TooLarge as refusal:
                # The server's limits, or a proxy's, are lower than ours.
                if len(texts) == 1:
                    answers = [_refused(refusal)]
                elif refusal.field == "events":
                    backlog.most_events = len(batch) // 2
                    continue
                else:
                    backlog.most_bytes = sum(map(len, texts)) // 2
                    continue
            backlog.drop(len(batch))
            in_order = iter(answers)
            return [next(in_order) if isinstance(text, bytes) else text for text in batch]
        return []

    def _publish_batch(self, texts: list[bytes]) -> Steps[list[Published | Refused]]:
        if not texts:
            return []
        request = Request("POST", "/v1/events", body=b'{"events":[%b]}' % b",".join(texts))
        try:
            answer = yield from self._ask(_Results, request, repeatable=True)
        except Invalid as refusal:
            # One event, nested too deeply to parse, has spoilt the batch.
            if len(texts) == 1:
                return [_refused(refusal)]
            half = len(texts) // 2
            return (yield from self._publish_batch(texts[:half])) + (
                yield from self._publish_batch(texts[half:])
            )
        if len(answer.results) != len(texts) or not all(each.id or each.error for each in answer.results):
            raise NoAnswer(f"The answer from {self.url} is not Arauto's: it lacks a result for each event.")
        return [
            Refused(each.error) if each.error else Published(each.id, each.duplicate)
            for each in answer.results
        ]


def _with_key(event: Mapping[str, Any]) -> Mapping[str, Any]:
    """The key is made before the first try, so a retry cannot make a second event.

    Keys in order of time fall at the end of the server's index, where random ones would each change a page.
    """
    return event if event.get("idempotency_key") is not None else {**event, "idempotency_key": uuid7().hex}


def _written(event: NewEvent) -> bytes | Refused:
    try:
        return encode(_with_key(event))
    except Invalid as refusal:
        return _refused(refusal)


def _size(text: bytes | Refused) -> int:
    return len(text) if isinstance(text, bytes) else 0


def _refused(refusal: Refusal) -> Refused:
    title = HTTPStatus(refusal.status).phrase
    return Refused(Problem("about:blank", title, refusal.status, str(refusal), refusal.code, refusal.field))
