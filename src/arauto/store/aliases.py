"""Second names of tenants and endpoints."""

from arauto.store.database import Tx


async def tenants_called(tx: Tx, aliases: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """The tenant's id for each (environment, alias) that is in use."""
    rows = await tx.all(
        """SELECT t.environment, t.alias, t.id FROM rows($1: environment text, given text) AS r
           CROSS JOIN tenants t WHERE t.environment = r.environment AND t.alias = r.given AND NOT erased""",
        aliases,
    )
    return {(row[0], row[1]): row[2] for row in rows}


async def set_for_tenant(tx: Tx, pk: int, alias: str | None, now: int) -> None:
    await tx.run("UPDATE tenants SET alias = $2, updated_at = $3 WHERE pk = $1", pk, alias, now)


async def erase(tx: Tx, tenant: int) -> None:
    """The tenant's and its endpoints'."""
    await tx.run("UPDATE tenants SET alias = NULL WHERE pk = $1", tenant)
    await tx.run("UPDATE endpoints SET alias = NULL WHERE tenant = $1 AND alias IS NOT NULL", tenant)


async def of_endpoints(tx: Tx, tenant: int) -> dict[int, str]:
    rows = await tx.all(
        "SELECT pk, alias FROM endpoints WHERE tenant = $1 AND state <> 'deleted' AND alias IS NOT NULL",
        tenant,
    )
    return {row[0]: row[1] for row in rows}


async def set_for_endpoint(tx: Tx, pk: int, alias: str | None) -> None:
    await tx.run("UPDATE endpoints SET alias = $2 WHERE pk = $1", pk, alias)
