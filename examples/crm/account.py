"""One customer's records, and the transaction that holds both a change and its events."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from arauto import outbox

Record = dict[str, Any]


def now() -> str:
    return datetime.now(ZoneInfo("America/Sao_Paulo")).isoformat(timespec="seconds")


class Account:
    """Call every operation inside `transaction`, as a web framework would for each request."""

    def __init__(self, path: str | Path, tenant: str) -> None:
        self.tenant = tenant
        self._importing = False
        self.database = sqlite3.connect(path, isolation_level=None)
        self.database.row_factory = sqlite3.Row
        schema = Path(__file__).with_name("schema.sql").read_text()
        self.database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; {schema}")
        outbox.create_table(self.database)

    @contextmanager
    def transaction(self, *, importing: bool = False) -> Iterator[None]:
        """`importing` is an integration's first load of old records, which announces nothing."""
        self._importing = importing
        self.database.execute("BEGIN IMMEDIATE")
        with self.database:
            yield

    def announce(self, type: str, data: Record) -> None:
        if not self.database.in_transaction:
            raise RuntimeError("An event belongs in the transaction of its change.")
        if not self._importing:
            outbox.publish(self.database, self.tenant, type, data)

    def find(self, sql: str, *values: object) -> list[Record]:
        return [dict(row) for row in self.database.execute(sql, values)]

    # Table and column names below come from this program, never from its users.

    def get(self, table: str, id: int) -> Record:
        for record in self.find(f"SELECT * FROM {table} WHERE id = ?", id):
            return record
        raise LookupError(f"There is no {id} in {table}.")

    def insert(self, table: str, **values: object) -> int:
        sql = (
            f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))}) RETURNING id"
        )
        return int(self.find(sql, *values.values())[0]["id"])

    def update(self, table: str, id: int, **values: object) -> list[str]:
        """The columns whose value changed."""
        before = self.get(table, id)
        changed = [name for name, value in values.items() if before[name] != value]
        for name in changed:
            self.database.execute(f"UPDATE {table} SET {name} = ? WHERE id = ?", (values[name], id))
        return changed


def pick(record: Record, names: str) -> Record:
    """These fields, in this order."""
    return {name: record[name] for name in names.split()}
