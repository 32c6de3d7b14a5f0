"""Liveness and readiness."""

from arauto.api.routing import Routes, TheNode
from arauto.store import tenants

routes = Routes(tags=["Operations"])


@routes.on("GET", "/healthz")
async def check_health() -> dict[str, str]:
    """The process is running."""
    return {"status": "ok"}


@routes.on("GET", "/readyz")
async def check_readiness(node: TheNode) -> dict[str, str]:
    await node.database.read(tenants.counters)
    return {"status": "ok"}
