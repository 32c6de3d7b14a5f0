"""Routes the pages, and guards them.

There is no cookie. A plain request gets an empty shell, whose script asks for the same address again with
the link's token in a header. So pages work in a frame on any site, and a forged form carries no authority.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import FastAPI
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from arauto.clock import to_datetime
from arauto.errors import Forbidden, NotFound, Refusal, Unauthorized
from arauto.portal import console, files, highlighting, pages, reference
from arauto.portal.branding import Brand
from arauto.portal.visit import Page, Visit
from arauto.portal.wording import LANGUAGES, Wording
from arauto.service import portal_links
from arauto.service.node import Node

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'none'; base-uri 'none'; frame-ancestors "
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_MOST_FIELDS = 2_000
_TEMPLATES = Environment(
    loader=PackageLoader("arauto.portal"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"json": highlighting.json, "moment": to_datetime}
_TEMPLATES.globals |= {"languages": LANGUAGES, "assets_version": files.VERSION}


def load() -> None:
    """Compiles the templates and the translations, which the process then keeps."""
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)
    for locale in LANGUAGES:
        Wording(locale, "UTC", 0).time(to_datetime(0))


class _Site:
    def __init__(self, node: Node, brand: Brand) -> None:
        self._node, self._brand = node, brand

    def route(
        self, area: str, page: Page, *, guarded: bool = True
    ) -> Callable[[Request], Awaitable[Response]]:
        framers = self._brand.origins if area == "portal" else []
        headers = _HEADERS | {"Content-Security-Policy": _POLICY + (" ".join(framers) or "'none'")}

        async def serve(request: Request) -> Response:
            token = request.headers.get("authorization", "").removeprefix("Bearer").strip()
            words = self._wording(request, None)
            visit = Visit(request, self._node, self._brand, _TEMPLATES, area, words, token)
            try:
                response = await (self._answer(visit, page) if guarded else page(visit))
            except Unauthorized as refusal:
                response = visit.render(
                    "console/sign_in" if area == "console" else "expired", refused=refusal
                )
            except Refusal as refusal:
                response = visit.render("refused", refused=refusal)
            response.headers.update(headers)
            return response

        return serve

    async def _answer(self, visit: Visit, page: Page) -> Response:
        request = visit.request
        # Another site cannot set this header: no answer here allows a cross-origin request.
        from_script = "arauto-zone" in request.headers or visit.token.startswith(portal_links.PREFIX)
        if visit.posted:
            if not from_script or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
                raise Forbidden("This form did not come from this site.")
            visit.form = await request.form(max_files=0, max_fields=_MOST_FIELDS)
        elif not from_script:
            return visit.render("shell")
        if page is console.sign_in:
            return await page(visit)
        default = None if visit.area == "console" else self._node.settings.locale
        session = await portal_links.session(self._node, visit.token, console=visit.area == "console")
        visit.caller, visit.words = (
            session.caller,
            self._wording(request, session.locale or default),
        )
        await (console.enter if visit.area == "console" else pages.enter)(visit)
        return await page(visit)

    def _wording(self, request: Request, given: str | None) -> Wording:
        """The viewer's choice, then the link's language. With no link to go by, the browser's."""
        preferred = request.headers.get("accept-language", "")[:2].lower()
        browser = next((locale for locale in LANGUAGES if locale[:2] == preferred), None)
        choices = (request.headers.get("arauto-locale"), given, browser, self._node.settings.locale)
        locale = next(choice for choice in choices if choice in LANGUAGES)
        return Wording(str(locale), request.headers.get("arauto-zone", ""), self._node.clock.now())


async def _missing(visit: Visit) -> Response:
    raise NotFound("There is no such page.")


async def _to(url: str, request: Request) -> Response:
    return RedirectResponse(url)


def build_site(app: FastAPI, brand: Brand) -> ASGIApp:
    load()
    site = _Site(app.state.node, brand)
    rendered: list[Response] = []

    async def docs(visit: Visit) -> Response:
        if not rendered:
            api = await asyncio.to_thread(lambda: reference.describe(app.openapi()))
            rendered.append(await asyncio.to_thread(visit.render, "reference", api=api))
        return HTMLResponse(rendered[0].body)

    routes = [
        Route("/portal/assets/{name}", files.serving(brand)),
        Route("/docs", site.route("docs", docs, guarded=False)),
    ]
    for area, found in (("portal", pages.ROUTES), ("console", console.ROUTES)):
        routes.append(Route(f"/{area}", partial(_to, f"{brand.root}/{area}/")))
        for path, methods, page in [*found, ("/{rest:path}", ["GET", "POST"], _missing)]:
            routes.append(Route(f"/{area}{path}", site.route(area, page), methods=methods))
    return Router(routes)
