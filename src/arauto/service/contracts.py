"""The contracts that this node has, in summary."""

from arauto import views
from arauto.contracts import Contract
from arauto.service import paging
from arauto.service.access import READ, Caller, require
from arauto.service.node import Node


async def page(node: Node, caller: Caller, cursor: str | None, limit: int) -> views.Page[views.Contract]:
    """In order of name."""
    require(caller, READ)
    after = paging.read_cursor(cursor, "")
    names, next_cursor = paging.cut(sorted(name for name in node.contracts if name > after), limit, str)
    return views.Page([_view(node.contracts[name], node.settings.contract) for name in names], next_cursor)


def _view(contract: Contract, default: str) -> views.Contract:
    return views.Contract(
        name=contract.name,
        title=contract.title,
        default=contract.name == default,
        attributes=dict(contract.spec.tenant),
        closed_catalog=contract.closed_catalog,
        event_types=list(contract.event_types),
        managed_by=contract.spec.endpoints.managed_by,
        secret_readable=contract.secret_readable,
        holds_while_paused=contract.holds_while_paused,
        max_attempts=len(contract.waits) + 1,
        timeout_ms=contract.timeout,
        history_ms=contract.history,
    )
