"""A person at a browser, who finds things by their English words in either language."""

from functools import cache
from pathlib import Path

from playwright.async_api import expect

from arauto.portal.wording import Wording

ZONE = "America/Sao_Paulo"
_AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"
_axe = cache(_AXE.read_text)


class Viewer:
    def __init__(self, page, locale, faults):
        self.page = page
        self.frame = page.main_frame
        self.locale = locale
        self.faults = faults
        self.words = Wording(locale, ZONE, 0)
        self.t = self.words.gettext

    async def open(self, server, role="manage", tenant="acme", path=""):
        link = await server.call("POST", f"{tenant}/portal-links", {"role": role, "locale": self.locale})
        await self.page.goto(link["url"].replace("#", f"{path}#"))

    def control(self, name, role="link", within=None):
        return (within or self.frame).get_by_role(role, name=self.t(name), exact=True)

    async def follow(self, name, within=None):
        await self.control(name, "link", within).first.click()

    async def press(self, name, within=None):
        await self.control(name, "button", within).first.click()

    async def tab(self, name):
        await self.frame.locator(".tabs").get_by_role("link", name=self.t(name)).click()
        await expect(self.frame.locator(".tabs [aria-current]")).to_contain_text(self.t(name))

    def field(self, name):
        return self.frame.get_by_label(self.t(name), exact=True)

    async def sees(self, sentence, **values):
        await self.reads(self.t(sentence, **values))

    async def reads(self, text):
        await expect(self.frame.locator("body")).to_contain_text(text, use_inner_text=True)

    async def arrives(self, heading):
        await expect(self.frame.locator("h1")).to_have_text(self.t(heading))

    async def audit(self):
        """No serious violation by axe-core, and nothing wider than the window."""
        if not await self.frame.evaluate("'axe' in window"):
            await self.frame.evaluate(f"() => {{ {_axe()} }}")
        found = await self.frame.evaluate(
            """async () => (await axe.run({ resultTypes: ["violations"], preload: false })).violations
                 .filter((each) => ["serious", "critical"].includes(each.impact))
                 .map((each) => [each.id, each.nodes[0].html, each.nodes[0].failureSummary])"""
        )
        assert found == [], self.frame.url
        assert await self.frame.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.frame.url
