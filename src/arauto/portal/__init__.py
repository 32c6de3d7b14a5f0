"""The tenant's portal, the operator's console and the API reference: pages over `service`."""

import asyncio

from fastapi import FastAPI
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from arauto.portal.branding import Brand, read_brand
from arauto.service.node import Node
lazy from arauto.guide import render
lazy from arauto.portal.site import build_site, load

_PATHS = ("/portal", "/portal/{rest:path}", "/console", "/console/{rest:path}", "/docs")


class _Deferred:
    """Builds the site at the first visit, on a thread: `preload` may not have run, or not have finished."""

    def __init__(self, app: FastAPI, brand: Brand) -> None:
        self._app, self._brand = app, brand
        self._site: ASGIApp | None = None
        self._loading = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._loading:
            site = self._site = self._site or await asyncio.to_thread(self._build)
        await site(scope, receive, send)

    def _build(self) -> ASGIApp:
        # Naming `build_site` imports it, which must happen on this thread too.
        return build_site(self._app, self._brand)


def preload(node: Node) -> None:
    """Starts loading Jinja, Babel and the templates, so that neither start-up nor the first visit waits."""

    def warm_up() -> None:
        load()
        # The first guide costs several times what any later one does, whatever their contracts.
        render(node.contracts[node.settings.contract], locale=node.settings.locale, format="fragment")

    asyncio.get_running_loop().run_in_executor(None, warm_up)


def mount(app: FastAPI) -> None:
    site = _Deferred(app, read_brand(app.state.node.settings))
    app.router.routes += [Route(path, site, include_in_schema=False) for path in _PATHS]
