"""Liveness, readiness and metrics."""

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from arauto.api.routing import Routes, TheNode
from arauto.service import monitoring

routes = Routes(tags=["Operations"])


@routes.on("GET", "/healthz")
async def check_health() -> dict[str, str]:
    """The process is running."""
    return {"status": "ok"}


@routes.on("GET", "/readyz")
async def check_readiness(node: TheNode) -> dict[str, str]:
    """503 while the database is down, the node is shutting down, or its own fault has stalled delivery."""
    await monitoring.require_ready(node)
    return {"status": "ok"}


@routes.on("GET", "/metrics", response_class=PlainTextResponse)
async def read_metrics(node: TheNode, request: Request) -> Response:
    """For Prometheus. Takes ARAUTO_METRICS_KEY, or an admin or read key of the only environment."""
    text = await monitoring.metrics(node, request.scope["key"])
    return Response(text, headers={"Cache-Control": "no-store"}, media_type="text/plain; version=0.0.4")
