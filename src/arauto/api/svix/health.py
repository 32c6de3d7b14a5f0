"""Readiness and liveness."""

from arauto.api.routes.health import check_readiness
from arauto.api.routing import Routes, TheNode

routes = Routes(tags=["Health"])


@routes.on("HEAD", "/health", include_in_schema=False)
@routes.on("GET", "/health", 204)
async def health(node: TheNode) -> None:
    await check_readiness(node)


@routes.on("HEAD", "/health/ping", 204, include_in_schema=False)
@routes.on("GET", "/health/ping", 204)
async def ping() -> None:
    """The process is running."""
