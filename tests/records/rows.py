"""Looking at a server's tables directly, and setting up what the API does not offer."""

from arauto.service import keys

# Each table's rows, and the rows that they must not outlive.
_PARENTS = [
    ("endpoints", "tenant", "tenants", "pk"),
    ("events", "tenant", "tenants", "pk"),
    ("deliveries", "event", "events", "number"),
    ("deliveries", "endpoint", "endpoints", "pk"),
    ("pending", "delivery", "deliveries", "number"),
    ("attempts", "delivery", "deliveries", "number"),
    ("schedules", "endpoint", "endpoints", "pk"),
    ("tallies", "endpoint", "endpoints", "pk"),
    ("recoveries", "endpoint", "endpoints", "pk"),
    ("notices", "endpoint", "endpoints", "pk"),
    ("mailings", "endpoint", "endpoints", "pk"),
    ("erased_events", "event", "events", "number"),
    ("erased_tenants", "tenant", "tenants", "pk"),
]


async def query(server, sql, *parameters):
    return [tuple(row) for row in await server.node.database.write(lambda tx: tx.all(sql, *parameters))]


async def counts(server):
    """The number of rows in each of tenants' tables that has any. Fails on an orphan."""

    async def read(tx):
        found = {"tenants": await tx.value("SELECT count(*) FROM tenants")}
        for table, column, parent, key in _PARENTS:
            found[table] = await tx.value(f"SELECT count(*) FROM {table}")
            orphan = f"SELECT 1 FROM {table} WHERE {column} NOT IN (SELECT {key} FROM {parent})"
            assert not await tx.all(orphan), f"{table} has orphans"
        return {table: count for table, count in found.items() if count}

    return await server.node.database.read(read)


async def new_key(server, role, tenant_id=None):
    return (await server.call("POST", "/v1/keys", {"role": role, "tenant_id": tenant_id}))["key"]


async def staging_key(server):
    node = server.node
    return (await keys.create_for_environment(node.database, "staging", "test", node.clock.now())).key


def write_contracts(folder, **texts):
    """The folder, for `contracts_dir`."""
    for name, text in texts.items():
        (folder / f"{name}.toml").write_text(text)
    return folder


# One attempt and no pause, so that a failure is an exhausted delivery.
ONE_TRY = 'extends = "standard"\n[delivery]\nwaits = []\n'


async def notices(server, tenant="acme", **filters):
    """Oldest first."""
    return (await server.call("GET", f"{tenant}/notices", limit=1000, **filters))["data"][::-1]
