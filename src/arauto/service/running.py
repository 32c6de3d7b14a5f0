"""Starting and stopping a node."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from arauto.clock import SECOND, Clock
from arauto.contracts import load_contracts
from arauto.errors import SetupError
from arauto.service import chores, keys, operator_tenant
from arauto.service.node import Node
from arauto.settings import Settings
from arauto.store import tenants
from arauto.store.opening import open_database
from arauto.telemetry.board import Board


@asynccontextmanager
async def run_node(
    settings: Settings, clock: Clock | None = None, board: Board | None = None
) -> AsyncIterator[Node]:
    """Leaving finishes the attempts that are in flight."""
    contracts = load_contracts(settings.contracts_dir)
    known = ", ".join(sorted(contracts))
    if settings.contract not in contracts:
        raise SetupError(f"ARAUTO_CONTRACT: there is no contract {settings.contract!r}. There are: {known}.")
    contracts[operator_tenant.contract().name] = operator_tenant.contract()
    async with AsyncExitStack() as stack:
        database = await open_database(settings.database, settings.given_secret_key)
        stack.push_async_callback(database.close)
        if missing := set(await database.read(tenants.contracts_in_use)) - contracts.keys():
            raise SetupError(
                f"Tenants use contracts that have no file here: {', '.join(sorted(missing))}. "
                "Set ARAUTO_CONTRACTS_DIR to the folder that holds them."
            )
        if above := settings.delivery_numbers_above:
            await database.write(lambda tx: tx.skip_numbers(above))
        node = Node(settings, contracts, database, clock or Clock(), board or Board())
        if node.spans:
            stack.push_async_callback(node.spans.close)
        stack.push_async_callback(node.outlet.close)
        await node.worker.start()
        stack.push_async_callback(node.worker.stop, max(c.timeout for c in contracts.values()) / SECOND + 2)
        await stack.enter_async_context(node.monitor.running())
        if node.works:
            stack.push_async_callback(_cancel, asyncio.create_task(chores.keep_doing(node)))
        if settings.api_key is None:
            node.first_key = await keys.make_first(database, node.clock.now())
        yield node


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
