"""The outbox's table, in the application's database."""

from arauto.errors import SetupError

TABLE = "arauto_outbox"

# `data` is text because jsonb reorders keys. `token` is unique so that it names one row for good, which
# `id` does not: it starts again in a table that is made again, and is the same in every other database.
_TABLE = f"""CREATE TABLE IF NOT EXISTS {TABLE} (
    id {{id}},
    tenant text NOT NULL,
    type text NOT NULL,
    data text NOT NULL,
    occurred_at {{time}} NOT NULL DEFAULT {{now}},
    idempotency_key text,
    extra text,
    token {{token}},
    refusal text
)"""
_INDEX = f"CREATE INDEX IF NOT EXISTS {TABLE}_waiting ON {TABLE} (id) WHERE refusal IS NULL"

_COLUMNS = {
    "postgresql": {
        "id": "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "time": "timestamptz",
        # now() is when the transaction began.
        "now": "clock_timestamp()",
        "token": "uuid NOT NULL DEFAULT gen_random_uuid()",
    },
    "sqlite": {
        "id": "integer PRIMARY KEY",
        "time": "text",
        "now": "(strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))",
        "token": "text NOT NULL DEFAULT (lower(hex(randomblob(16))))",
    },
}


def schema(dialect: str) -> list[str]:
    """The statements that create the table on "postgresql" or "sqlite". Running them again changes nothing."""
    return [_TABLE.format(**_COLUMNS[known_dialect(dialect)]), _INDEX]


def known_dialect(name: str) -> str:
    dialect = name.strip().lower()
    dialect = {"postgres": "postgresql", "sqlite3": "sqlite"}.get(dialect, dialect)
    if dialect not in _COLUMNS:
        raise SetupError(f"The outbox lives in postgresql or sqlite, not in {name}.")
    return dialect
