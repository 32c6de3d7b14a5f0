"""Readiness, and who may read the metrics."""

import hmac

from arauto.errors import Forbidden, Unavailable
from arauto.service import keys
from arauto.service.access import READ, require
from arauto.service.node import Node
from arauto.store import backlog


async def require_ready(node: Node) -> None:
    if node.draining:
        raise Unavailable("This node is shutting down.")
    await node.monitor.require_ready()


async def metrics(node: Node, key: str) -> bytes:
    """The figures add up every environment, so an API key may read them only while its own is the only one."""
    own = node.settings.metrics_key
    if not (own and hmac.compare_digest(key.encode(), own.get_secret_value().strip().encode())):
        caller = await keys.authenticate(node, key)
        require(caller, READ)
        if not await node.database.read(lambda tx: backlog.is_only_of(tx, caller.environment)):
            raise Forbidden("The metrics cover other environments than this key's. Use ARAUTO_METRICS_KEY.")
    return await node.monitor.metrics()
