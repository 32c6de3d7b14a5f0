"""Grows a stopped Arauto's history by copying the rows of events that it has really delivered.

Publishing millions of events would take several times longer than all the other scenarios together.
"""

import os

from arauto.contracts import Contract
from bench import BenchError
from bench.database import Database

SEED_EVENTS = 1000


def count_events(database: Database) -> int:
    return int(database.run("SELECT count(*) FROM events")[0][0])


def adopt_tenants(database: Database, url: str) -> list[str]:
    """The tenants of an earlier run, with their endpoints moved under `url`, on this run's receiver."""
    move = f"UPDATE endpoints SET url = '{url}' || pk"
    return [tenant for (tenant,) in database.run(move, "SELECT id FROM tenants ORDER BY pk")]


def multiply(database: Database, contract: Contract, events: int) -> None:
    """Copies the whole history, with new numbers and ids, until there are at least that many events."""
    copies = -(-events // count_events(database)) - 1
    if copies < 1:
        return
    if database.run("SELECT 1 FROM pending LIMIT 1"):
        raise BenchError("The history cannot be copied while deliveries are pending.")
    ((span,),) = database.run("SELECT max(number) FROM deliveries")
    if database.is_postgres:
        random_hex = "md5(random()::text) || md5(random()::text)"
        before = ["SET synchronous_commit = off"]
        # Otherwise autovacuum and a checkpoint would work through the copies during the measurement.
        renumber = f"SELECT setval('numbers', nextval('numbers') + {span * copies})"
        after = [renumber, "COMMIT", "VACUUM ANALYZE", "CHECKPOINT"]
    else:
        random_hex = "lower(hex(randomblob(32)))"
        before = ["PRAGMA journal_mode = DELETE", "PRAGMA synchronous = OFF", "PRAGMA cache_size = -1000000"]
        renumber = f"UPDATE counters SET value = value + {span * copies} WHERE name = 'numbers'"
        after = [renumber, "COMMIT", "PRAGMA journal_mode = WAL"]

    # New ids must land in the index where they would in a real history: at its end, or all over it.
    random_id = f"substr({random_hex}, 1, length(id))"
    early_id = f"'{contract.spec.id.prefix}00000000' || (100000000000000000 + number + shift)"
    changes = {
        "events": {
            "number": "number + shift",
            "id": early_id if contract.spec.id.format == "ulid" else random_id,
        },
        "deliveries": {"number": "number + shift", "event": "event + shift"},
        "attempts": {"delivery": "delivery + shift", "id": random_id},
    }
    shifts = f"""CREATE TEMP TABLE shifts AS WITH RECURSIVE series (shift) AS (
        SELECT CAST({span} AS bigint)
        UNION ALL SELECT shift + {span} FROM series WHERE shift < {span * copies}
    ) SELECT shift FROM series"""
    statements = [*before, "BEGIN", shifts]
    for table, changed in changes.items():
        columns = ", ".join(changed.get(name, name) for name in database.columns(table))
        # OFFSET keeps PostgreSQL from turning the join round, which would scatter the rows' numbers.
        seed = "LATERAL (SELECT * FROM {} WHERE shift > 0 OFFSET 0) AS seed" if database.is_postgres else "{}"
        statements += [
            f"CREATE TEMP TABLE seed_{table} AS SELECT * FROM {table} ORDER BY 1",
            f"INSERT INTO {table} SELECT {columns} FROM shifts CROSS JOIN {seed.format(f'seed_{table}')}",
        ]
    database.run(*statements, *after)
    os.sync()
