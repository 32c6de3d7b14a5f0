"""Every screen, with lifelike history, under axe-core."""

import pytest

from arauto.demo.history import add_history
from arauto.service import portal_links
from arauto.service.access import Caller


@pytest.mark.parametrize(
    ("locale", "scheme", "width", "color"),
    [("en", "light", 1200, "#5145cd"), ("pt-BR", "dark", 360, "#ffd400")],
)
async def test_every_screen_is_accessible_and_fits(
    start_server, receiver, browse, locale, scheme, width, color
):
    arauto = await start_server(brand_color=color)
    tenant = await add_history(arauto.node, Caller("production", "admin", "test"), receiver.url(""))
    active, paused, *_ = [each["id"] for each in (await arauto.call("GET", f"{tenant}/endpoints"))["data"]]
    failed = (await arauto.deliveries(tenant, state="failed"))[0]
    key = await arauto.call("POST", "/v1/keys", {"role": "read"})
    await arauto.tenant()
    own = await arauto.endpoint(receiver.url(), headers={"X-Token": "1"})
    me = await browse(locale, color_scheme=scheme, viewport={"width": width, "height": 800})

    async def look(path, submit=False):
        """By the browser's history, which keeps axe-core loaded."""
        old = await me.page.query_selector("#page")
        await me.page.evaluate(
            "(path) => (history.pushState(null, '', path), dispatchEvent(new Event('popstate')))", path
        )
        await old.wait_for_element_state("hidden")
        if submit:
            old = await me.page.query_selector("#page")
            await me.page.locator("button.primary").click()
            await old.wait_for_element_state("hidden")
        assert await me.page.locator("h1").inner_text() != me.t("That did not work") or "missing" in path
        await me.audit()

    await me.open(arauto, tenant=tenant)
    await me.arrives("Endpoints")
    await me.audit()
    for path in (
        *("deliveries", f"deliveries/{failed['id']}", "activity?range=week", "notices", "guide", "missing"),
        *(f"endpoints/{paused}{step}" for step in ("", "/resume", "/remove", "/rotate")),
    ):
        await look(f"/portal/{path}")
    for path in ("new-endpoint", *(f"endpoints/{active}/{step}" for step in ("test", "rotate", "recover"))):
        await look(f"/portal/{path}", submit=True)
    link = await arauto.call("POST", "acme/portal-links", {"role": "manage", "locale": locale})
    await look(f"/portal/endpoints/{own['id']}/edit#{link['token']}")
    await look("/portal/#arp_ended")
    await look("/console/")
    await look(f"/console/#{await portal_links.sign_in(arauto.node, arauto.key)}")
    for path in ("tenants", f"tenants/{tenant}", f"search?q={failed['event_id']}", "audit", "keys"):
        await look(f"/console/{path}")
    await look(f"/console/keys/{key['id']}/revoke")
    await me.page.goto(f"{arauto.url}/docs")
    # The operations repeat one template, and axe-core takes many seconds over all of them.
    await me.page.evaluate(
        "[...document.querySelectorAll('section')].slice(8).forEach((each) => each.remove())"
    )
    await me.audit()
