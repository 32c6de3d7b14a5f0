"""The ASGI application of a node that only delivers."""

from starlette.types import Receive, Scope

from arauto.api.bodies import Body
from arauto.api.front import Front
from arauto.errors import NotFound

_PATHS = ("/healthz", "/readyz", "/metrics")
_REFUSAL = "This node has the role worker, and serves only /healthz, /readyz and /metrics."


class WorkerFront(Front):
    async def publish(self, tenant_id: str | None, headers: dict[bytes, bytes], body: bytes | Body) -> bytes:
        raise NotFound(_REFUSAL)

    async def send_message(self, app: str, query: bytes, headers: dict[bytes, bytes], body: bytes) -> bytes:
        raise NotFound(_REFUSAL)

    async def _guard(
        self, scope: Scope, headers: dict[bytes, bytes], body: Body, receive: Receive
    ) -> Receive:
        if scope["path"] not in _PATHS:
            raise NotFound(_REFUSAL)
        return await super()._guard(scope, headers, body, receive)
