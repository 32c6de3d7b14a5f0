"""An ERP that keeps each service's status, from `cortecloud` webhooks and from the tenant's feed.

Webhooks are prompt, but one can fail for good, and of two changes within a second only the first is sent.
The feed has them all, so reading it now and then repairs both.
"""

import asyncio
import logging
import os
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import datetime
from typing import Any

from fastapi import FastAPI, HTTPException, Request

from arauto import ArautoError
from arauto.client import Client
from arauto.receive import Event, Inbox, VerificationError, Verifier

TYPE = "service.status_changed"
SCHEMA = """
CREATE TABLE IF NOT EXISTS services (id integer PRIMARY KEY, code text, status integer, changed_at real);
CREATE TABLE IF NOT EXISTS feeds (tenant text PRIMARY KEY, cursor text);
"""


class Services:
    def __init__(self, path: str) -> None:
        self._path = path
        with self._transaction() as database:
            database.executescript(SCHEMA)

    def statuses(self) -> dict[int, int]:
        with self._transaction() as database:
            return dict(database.execute("SELECT id, status FROM services"))

    def handle(self, event: Event) -> None:
        if event.type == TYPE and not (event.test or event.stale):
            with self._transaction() as database:
                # The inbox knows only of webhooks; the feed may have brought something newer still.
                _apply(
                    database, event.data, datetime.fromisoformat(event.body["occurred_at"]), wins_ties=False
                )

    def reconcile(self, client: Client, tenant: str) -> int:
        """Applies what the feed has gained, and returns how many events that was."""
        with self._transaction() as database:
            [(cursor,)] = database.execute("SELECT max(cursor) FROM feeds WHERE tenant = ?", (tenant,))
        count, more = 0, True
        while more:
            page = client.read_feed(tenant, cursor, type=TYPE)
            count, cursor, more = count + len(page.data), page.next_cursor, page.has_more
            with self._transaction() as database:
                for event in page.data:
                    if not event.erased:
                        # The feed is in order, so of two changes at one instant the later is the newer.
                        _apply(database, event.data, event.occurred_at, wins_ties=True)
                database.execute("REPLACE INTO feeds VALUES (?, ?)", (tenant, cursor))
        return count

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
            yield database


def _apply(database: sqlite3.Connection, data: Any, moment: datetime, *, wins_ties: bool) -> None:
    database.execute(
        """INSERT INTO services VALUES (?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET code = excluded.code, status = excluded.status, changed_at = excluded.changed_at
           WHERE excluded.changed_at > changed_at OR (excluded.changed_at = changed_at AND ?)""",
        (
            data["service_id"],
            data.get("service_internal_code"),
            data["status"],
            moment.timestamp(),
            wins_ties,
        ),
    )


async def keep_reconciling(services: Services, client: Client, tenant: str, seconds: float) -> None:
    while True:
        try:
            await asyncio.to_thread(services.reconcile, client, tenant)
        except (ArautoError, sqlite3.Error) as error:
            logging.warning("Reconciling failed, and will be tried again: %s", error)
        await asyncio.sleep(seconds)


def create_app() -> FastAPI:
    settings = os.environ
    path = settings.get("ERP_DATABASE", "erp.db")
    secrets = {settings["WEBHOOK_KEY_ID"]: settings["WEBHOOK_SECRET"]}
    verifier = Verifier("cortecloud", secrets, url=settings["WEBHOOK_URL"])
    services, inbox, client = Services(path), Inbox(path, "cortecloud"), Client()
    tenant, seconds = settings["ERP_TENANT"], float(settings.get("ERP_RECONCILE_SECONDS", 300))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with inbox, client:
            tasks = [
                asyncio.create_task(inbox.awork(lambda event: asyncio.to_thread(services.handle, event))),
                asyncio.create_task(keep_reconciling(services, client, tenant, seconds)),
            ]
            yield
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    app = FastAPI(lifespan=lifespan)

    @app.post("/webhooks", status_code=204)
    async def webhooks(request: Request) -> None:
        try:
            event = verifier.verify(request.headers, await request.body())
        except VerificationError as error:
            raise HTTPException(401, error.reason) from None
        await inbox.astore(event)

    app.get("/services")(services.statuses)
    return app
