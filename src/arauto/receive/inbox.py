"""Stores events so that a receiver can answer at once, and hands each over afterwards."""

import asyncio
import inspect
import logging
import os
import threading
import uuid
from collections.abc import Callable, Coroutine
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple, Self

import msgspec

from arauto.clock import HOUR, SECOND, Clock, to_datetime, to_instant
from arauto.contracts import Contract
from arauto.contracts.payloads import parse
from arauto.contracts.template import value_at
from arauto.receive import statements
from arauto.receive.databases import open_database
from arauto.receive.event import Event, object_in, position_of, tenant_in
from arauto.receive.lookup import ContractName, load_contract

_log = logging.getLogger("arauto.receive")

_FIRST_RETRY, _LONGEST_RETRY = 5 * SECOND, HOUR
_POLL_S = 1.0
# Marks a key made up for an event that came with no id.
_NO_ID = "arauto:no-id:"


class Backlog(NamedTuple):
    """`waiting` includes those `failing`, whose handler raised at the last attempt."""

    waiting: int
    failing: int
    oldest: datetime | None


class Inbox:
    """`database` is the path of a SQLite file or a postgresql:// URL. Threads and processes may share it.

    `name` keeps apart inboxes that share a database; it defaults to the contract's. `object_of` names an
    event's object where the contract does not. A handler that runs longer than `lease` is taken for dead.
    """

    def __init__(
        self,
        database: str | os.PathLike[str],
        contract: ContractName,
        *,
        name: str | None = None,
        object_of: Callable[[Event], object] | None = None,
        lease: timedelta = timedelta(minutes=5),
        clock: Clock | None = None,
    ) -> None:
        self._contract = load_contract(contract)
        self._database = open_database(database, statements.SCHEMA)
        self._name = name or self._contract.name
        self._object_of = object_of
        self._lease = lease // timedelta(milliseconds=1)
        self._clock = clock or Clock()
        self._arrived = threading.Event()
        self._forget_at = 0

    def store(self, event: Event) -> bool:
        """False for a repeat. Either way the event is on disk when this returns, so answer 2xx."""
        contract = self._contract
        # Two events with no id may be equal and still be two, so neither is dropped.
        id = event.id or f"{_NO_ID}{uuid.uuid4()}"
        sent_at = event.sent_at and to_instant(event.sent_at)
        columns = (id, event.type, event.raw, int(event.test), sent_at, self._object(event))
        position = position_of(contract, event)
        stored = self._database.run(statements.STORE, self._name, *columns, position, self._clock.now())
        self._arrived.set()
        return bool(stored)

    async def astore(self, event: Event) -> bool:
        return await asyncio.to_thread(self.store, event)

    def process(self, handler: Callable[[Event], object], stop: threading.Event | None = None) -> int:
        """Hands over every event that is due, and returns how many the handler took without raising."""
        if self._clock.now() >= self._forget_at:
            self.forget()
        done = 0
        while not (stop and stop.is_set()) and (claim := self._claim()):
            done += self._handle(handler, *claim)
        return done

    def work(self, handler: Callable[[Event], object], stop: threading.Event | None = None) -> None:
        """Processes events as they come until `stop` is set, and outlasts a database that is down."""
        stop = stop or threading.Event()
        while not stop.is_set():
            self._arrived.clear()
            try:
                self.process(handler, stop)
            except Exception:
                _log.exception("The inbox could not use its database, and will try again.")
                stop.wait(_POLL_S)
            else:
                self._arrived.wait(_POLL_S)

    async def awork(self, handler: Callable[[Event], Coroutine[Any, Any, object]]) -> None:
        """`work` for an async handler, which runs on the caller's loop. Cancelling lets its event finish."""
        loop, stop = asyncio.get_running_loop(), threading.Event()

        def on_loop(event: Event) -> object:
            return asyncio.run_coroutine_threadsafe(handler(event), loop).result()

        worker = loop.run_in_executor(None, self.work, on_loop, stop)
        try:
            await asyncio.shield(worker)
        finally:
            stop.set()
            self._arrived.set()
            await worker

    def backlog(self) -> Backlog:
        [(waiting, failing, oldest)] = self._database.run(statements.BACKLOG, self._name)
        return Backlog(waiting, failing, None if oldest is None else to_datetime(oldest))

    def forget(self) -> int:
        """Deletes the ids that can no longer come again. `process` calls it once an hour."""
        now, forgotten = self._clock.now(), 0
        while rows := self._database.run(statements.FORGET, self._name, now - _repeats_end(self._contract)):
            forgotten += len(rows)
        self._forget_at = now + HOUR
        return forgotten

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _object(self, event: Event) -> str | None:
        # A test carries an example's ids and times, which must not make a real event look old.
        if event.test:
            return None
        found = self._object_of(event) if self._object_of else object_in(self._contract, event)
        if found is None:
            return None
        return sha256(msgspec.json.encode([tenant_in(self._contract, event), found])).hexdigest()

    def _claim(self) -> tuple[int, Event] | None:
        now = self._clock.now()
        rows = self._database.run(statements.CLAIM, self._name, now, now + self._lease, alone=True)
        if not rows:
            return None
        number, id, type, raw, test, sent_at, object, position, attempt = rows[0]
        body = parse(raw)
        return number, Event(
            id=None if id.startswith(_NO_ID) else id,
            type=type,
            data=value_at(body, self._contract.wire.body.paths["data"]),
            body=body,
            raw=raw,
            sent_at=None if sent_at is None else to_datetime(sent_at),
            test=bool(test),
            stale=bool(object and self._database.run(statements.NEWER_APPLIED, self._name, object, position)),
            attempt=attempt,
        )

    def _handle(self, handler: Callable[[Event], object], number: int, event: Event) -> bool:
        try:
            if inspect.iscoroutine(result := handler(event)):
                result.close()
                raise TypeError("The handler is async, so it did not run. Pass it to `awork`.")
        except Exception as error:
            wait = min(_FIRST_RETRY << min(event.attempt - 1, 16), _LONGEST_RETRY)
            _log.exception("The handler failed on event %r; next attempt in %d s.", event.id, wait // SECOND)
            cause = ascii(error)[:1000]
            self._database.run(statements.FAILED, number, event.attempt, self._clock.now() + wait, cause)
            return False
        self._database.run(statements.DONE, number, self._clock.now())
        return True


def _repeats_end(contract: Contract) -> int:
    """A delivery can be resent until its history ends, and then goes through every retry again."""
    asked = contract.spec.delivery.retry_after_up_to or 0
    retries = sum(max(longest, asked) + contract.timeout for _, longest in contract.waits)
    return contract.history + retries + contract.tolerance
