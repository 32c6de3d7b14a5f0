import shutil
from contextlib import AsyncExitStack

import httpx
import pytest
from playwright.async_api import async_playwright, expect

from tests.portal.viewer import ZONE, Viewer

expect.set_options(timeout=30_000)


@pytest.fixture
async def browse():
    """Gives a `Viewer` in a real Chromium. A script's error or a breach of the security policy fails the test."""
    async with AsyncExitStack() as stack:
        playwright = await stack.enter_async_context(async_playwright())
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        assert path, "Chromium is not on PATH."
        browser = await playwright.chromium.launch(
            executable_path=path, args=["--test-third-party-cookie-phaseout"]
        )
        stack.push_async_callback(browser.close)
        faults = []

        async def start(locale="en", **options):
            context = await browser.new_context(locale=locale, timezone_id=ZONE, **options)
            page = await context.new_page()
            page.on("pageerror", faults.append)
            page.on(
                "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
            )
            return Viewer(page, locale, faults)

        yield start
        assert not faults


@pytest.fixture
async def visitor():
    """Gives an HTTP client that asks for pages as the portal's script does."""
    async with AsyncExitStack() as stack:

        async def start(server, role="manage", tenant="acme", *, token=None, area="portal", **fields):
            if token is None:
                token = (await server.call("POST", f"{tenant}/portal-links", {"role": role, **fields}))[
                    "token"
                ]
            client = httpx.AsyncClient(
                base_url=f"{server.url}/{area}/",
                headers={"Authorization": f"Bearer {token}", "Arauto-Zone": ZONE},
                follow_redirects=True,
                trust_env=False,
                verify=False,
                timeout=60,
            )
            return await stack.enter_async_context(client)

        yield start
