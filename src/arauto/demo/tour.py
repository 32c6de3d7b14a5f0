"""Publishes a sample event in each of the four main contracts, and shows what arrives."""

import asyncio
import secrets
import shlex
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from ipaddress import ip_network
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import msgspec
from pydantic import SecretStr
from rich.console import Console
from rich.markup import escape

from arauto import portal
from arauto.api.server import bind, serve_http, serving
from arauto.client import AsyncClient
from arauto.clock import MINUTE, to_datetime
from arauto.contracts import Contract
from arauto.demo.history import add_history
from arauto.demo.receiver import Arrival, Receiver
from arauto.errors import ArautoError, SetupError
from arauto.service import keys, portal_links
from arauto.service.node import Node
from arauto.service.portal_links import PortalLinkForm
from arauto.settings import Settings

_ATTRIBUTES: dict[str, dict[str, object]] = {
    "codewo": {},
    "safemarketing": {"store_code": "loja-demo"},
    "cortecloud": {"company_id": 42, "company_internal_code": "CENTRAL-01"},
    "standard": {},
}
# Its first wait, five seconds, is the shortest of the four.
_RETRIED = "standard"
_INVOICE = b'{"invoice_id":"inv_1042","amount":249.90,"currency":"BRL","method":"pix"}'
_PLUMBING = ("host", "content-length", "content-type")
_SHOWN_BODY = 320
_DEADLINE_SECONDS = 60

console = Console(highlight=False, soft_wrap=True)


async def run_demo(*, once: bool) -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signal.raise_signal, signal.SIGINT)
    receiver, key = Receiver(), f"demo_{secrets.token_hex(12)}"
    async with _servers(receiver, key) as (node, client, receiver_url):
        console.print(
            f"[bold]Arauto[/] is running at {node.settings.base_url}, and a receiver at {receiver_url}.\n"
        )
        receiver.stumbles.add(f"/{_RETRIED}")
        for name, attributes in _ATTRIBUTES.items():
            contract, tenant = node.contracts[name], f"{name}-customer"
            await client.put_tenant(tenant, contract=name, attributes=attributes)
            endpoint = await client.create_endpoint(tenant, f"{receiver_url}/{name}")
            receiver.customers[f"/{name}"] = contract, endpoint
            await client.publish(tenant, **_sample(contract, node.clock.now()))
            await _await_success(receiver)
        console.print(
            "[bold green]All four arrived and verified,[/] one of them after a failure and a retry.\n"
        )
        await _suggest(node, key, receiver_url, once=once)
        while not once:
            _show(await receiver.arrivals.get())


@asynccontextmanager
async def _servers(receiver: Receiver, key: str) -> AsyncIterator[tuple[Node, AsyncClient, str]]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="arauto-demo-")))
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        await stack.enter_async_context(serve_http(receiver, port))
        # Not from the environment: the demo must never open a real installation's database or proxy.
        settings = Settings.model_construct(
            allow_networks=[ip_network("127.0.0.0/8")],
            allow_http=True,
            database=str(folder / "demo.db"),
            api_key=SecretStr(key),
        )
        try:
            listener, settings = bind(settings)
        except SetupError:
            listener, settings = bind(settings.model_copy(update={"listen": "127.0.0.1:0"}))
        node = await stack.enter_async_context(serving(settings, listener))
        portal.preload(node)
        http = await stack.enter_async_context(httpx.AsyncClient(trust_env=False))
        yield (
            node,
            AsyncClient(settings.base_url, key, http=http),
            f"http://127.0.0.1:{port.getsockname()[1]}",
        )


def _sample(contract: Contract, now: int) -> dict[str, Any]:
    type, data = next(
        ((t.name, t.example) for t in contract.event_types.values() if t.example), ("invoice.paid", _INVOICE)
    )
    # A minute ago, since a contract may hold the first attempt back from that moment.
    return {"type": type, "data": msgspec.Raw(data), "occurred_at": to_datetime(now - MINUTE)}


async def _await_success(receiver: Receiver) -> None:
    while True:
        try:
            arrival = await asyncio.wait_for(receiver.arrivals.get(), _DEADLINE_SECONDS)
        except TimeoutError:
            raise ArautoError(f"Nothing arrived within {_DEADLINE_SECONDS} s.") from None
        _show(arrival)
        if arrival.problem:
            raise ArautoError(f"A request did not verify: {arrival.problem}")
        if arrival.status == 200:
            return


def _show(arrival: Arrival) -> None:
    console.print(f"[bold cyan]{arrival.contract.name}[/]  POST {arrival.path}")
    for name, value in arrival.headers:
        if name not in _PLUMBING:
            console.print(f"  [dim]{name}:[/] {escape(value)}")
    console.print(f"  {escape(arrival.body[:_SHOWN_BODY])}{'…' * (len(arrival.body) > _SHOWN_BODY)}")
    if arrival.problem:
        console.print(f"  [red]✗ {escape(arrival.problem)}[/]\n")
    elif arrival.status == 200:
        console.print("  [green]✓ signature verified[/], answered 200\n")
    else:
        console.print(
            f"  [green]✓ signature verified[/], [yellow]answered {arrival.status} on purpose; Arauto will retry[/]\n"
        )


async def _suggest(node: Node, key: str, receiver_url: str, *, once: bool) -> None:
    console.print("[bold]What to try next[/]")
    if once:
        console.print("  arauto demo      keeps this running, with a customer portal to click through")
    else:
        url, event = (
            node.settings.base_url,
            shlex.quote('{"type": "invoice.paid", "data": {"amount": 10.50}}'),
        )
        caller = await keys.authenticate(node, key)
        tenant = await add_history(node, caller, receiver_url)
        link = await portal_links.create(node, caller, tenant, PortalLinkForm(role="manage", lifetime="12h"))
        console.print(f"  Open a customer's portal, with some days of history:\n    {link.url}")
        console.print(f"  Open the operator's console at {url}/console/, with the key {key}")
        console.print("  Publish an event of your own, and watch it arrive here:")
        console.print(
            f"    curl {url}/v1/tenants/{_RETRIED}-customer/events -H 'Authorization: Bearer {key}' -d {event}"
        )
        console.print(f"  Read the API's reference: {url}/docs")
    console.print("  arauto guide --contract codewo    writes the page that your customers integrate from")
    console.print("  arauto serve     runs your own server")
    if not once:
        console.print("\nCtrl-C stops the demo and deletes its data.\n")
