"""Changes a service's status, and publishes that under the `cortecloud` contract through the outbox.

The row's time is the event's `occurred_at`, from which the contract derives the id and the 30 s delay.
"""

import argparse
import sqlite3
from contextlib import closing

from arauto import outbox


def connect(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.execute(
        "CREATE TABLE IF NOT EXISTS services (id integer PRIMARY KEY, code text, status integer NOT NULL)"
    )
    outbox.create_table(database)
    return database


def set_status(
    database: sqlite3.Connection, tenant: str, id: int, status: int, code: str | None = None
) -> bool:
    """Whether there is an event. A new service has none, nor has a status that stays the same."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        database.execute("INSERT OR IGNORE INTO services (id, status) VALUES (?, ?)", (id, status))
        old_code, old = database.execute("SELECT code, status FROM services WHERE id = ?", (id,)).fetchone()
        code = code or old_code
        database.execute("UPDATE services SET code = ?, status = ? WHERE id = ?", (code, status, id))
        if status == old:
            return False
        data = {"service_id": id, "service_internal_code": code, "status": status, "old_status": old}
        outbox.publish(database, tenant, "service.status_changed", data)
        return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", help="the application's SQLite file")
    parser.add_argument("tenant")
    parser.add_argument("service", type=int)
    parser.add_argument("statuses", type=int, nargs="+", help="the codes that it goes through")
    parser.add_argument("--code", help="the order's number in the customer's ERP")
    given = parser.parse_args()
    with closing(connect(given.database)) as database:
        events = sum(
            set_status(database, given.tenant, given.service, status, given.code) for status in given.statuses
        )
    print(f"Events written to the outbox: {events}.")
