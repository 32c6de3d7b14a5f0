"""Each job that a customer or an operator comes to do, in real Chromium."""

import csv
import socket
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from playwright.async_api import expect
from starlette.responses import HTMLResponse

from arauto.api.server import serve_http
from arauto.clock import DAY, to_datetime
from tests.support.receiver import Answer

MARKUP = '<img src=x onerror="document.title=1">'


async def embed(viewer, start_server, stack):
    """Starts a server, and opens its portal in a frame of another site, where no cookie can be set."""
    port = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    product = f"http://localhost:{port.getsockname()[1]}"
    arauto = await start_server(portal_origins=product)
    await arauto.tenant("codewo")
    link = await arauto.call("POST", "acme/portal-links", {"role": "manage", "locale": viewer.locale})
    page = HTMLResponse(f'<iframe src="{link["url"]}" width="1200" height="680"></iframe>')
    await stack.enter_async_context(serve_http(page, port))
    await viewer.page.goto(product)
    viewer.frame = viewer.page.frames[1]
    await viewer.arrives("Endpoints")
    assert (
        await viewer.frame.evaluate("document.cookie = 'a=1; SameSite=None; Secure', document.cookie") == ""
    )
    return arauto


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.mark.parametrize(("locale", "framed"), [("en", False), ("pt-BR", True)])
async def test_a_customer_sets_up_debugs_and_removes_an_endpoint(
    start_server, stack, receiver, browse, locale, framed
):
    me = await browse(locale)
    if framed:
        arauto = await embed(me, start_server, stack)
    else:
        arauto = await start_server()
        await arauto.tenant("codewo")
        await me.open(arauto)
    frame, requests = me.frame, []
    me.page.on("request", lambda request: requests.append(request))
    catalog = arauto.node.contracts["codewo"].event_types
    order = catalog["order.created"]

    await me.sees("No endpoints yet")
    assert "#" not in frame.url
    await me.follow("New endpoint")
    await me.field("Name").fill(MARKUP)
    await me.field("URL that receives the events").fill("ftp://files")
    group = frame.get_by_role("group", name=order.group[locale])
    await group.get_by_role("checkbox", name=f"{order.label[locale]} order.created").check()
    await group.locator("summary").first.click()
    await expect(group.locator("pre").first).to_contain_text('"total_cents"')
    await me.press("Create endpoint")
    url = me.field("URL that receives the events")
    await expect(url).to_have_accessible_description(me.t("The URL must start with https://."))
    await expect(url).to_be_focused()
    await expect(url).to_have_value("ftp://files")
    await expect(me.field("Name")).to_have_value(MARKUP)
    await url.fill(receiver.url())
    await url.press("Enter")
    await me.sees("It will not be shown again.")
    secret = await frame.locator("#secret").inner_text()
    await frame.locator("[data-copy]").click()
    await me.sees("Copied.")
    await me.follow("Done")
    await me.tab("Deliveries")
    await me.field("Search by id").press("ControlOrMeta+v")
    await expect(me.field("Search by id")).to_have_value(secret)
    await me.tab("Endpoints")
    card = frame.get_by_role("article", name=MARKUP)
    await expect(card).to_contain_text(order.label[locale])
    await me.sees("No deliveries yet")

    receiver.answer(Answer(302, headers={"Location": "/moved"}), 200)
    await me.press("Test")
    await me.sees("It redirects to {detail}", detail="/moved")
    await me.press("Send a test")
    await me.sees("Test delivered")
    test = receiver.requests[-1]
    arauto.node.contracts["codewo"].verify(
        headers=test.headers, body=test.body, secrets=secret, url=receiver.url(), now=arauto.clock.now()
    )

    await me.tab("Deliveries")
    rows = frame.locator("tbody tr")
    await expect(rows).to_have_count(2)
    receiver.answer(Answer(500, MARKUP.encode()))
    await arauto.advance("1s")
    event = await arauto.publish(type="order.created", data={"id": 1, "number": MARKUP})
    await expect(rows).to_have_count(3)
    await arauto.drain()
    await me.field("State").select_option("pending")
    await expect(rows).to_have_count(1)
    await me.field("Event type").select_option("quote.accepted")
    await me.follow("Clear the filters")
    await expect(rows).to_have_count(3)
    await me.field("To").fill("2020-01-01")
    await me.press("Search")
    await me.follow("Clear the filters")
    await expect(rows).to_have_count(3)
    await me.field("Search by id").fill(f" {event.lower()} ")
    await me.press("Search")
    await expect(rows).to_have_count(1)
    async with me.page.expect_download() as download:
        await me.follow("Export CSV")
    text = Path(await (await download.value).path()).read_text("utf-8-sig")
    assert [(row["event_id"], row["state"]) for row in csv.DictReader(text.splitlines())] == [
        (event, "pending")
    ]

    await rows.get_by_role("link").click()
    await me.sees("The server had an error (HTTP {status})", status=500)
    await me.reads("X-Codewo-Signature: ***")
    await me.reads(me.words.time(to_datetime(arauto.clock.now() + 30_000), "second"))
    await expect(frame.locator("pre", has_text="<img src=x")).to_have_count(2)
    await expect(frame.locator("main img")).to_have_count(0)
    async with me.page.expect_download() as download:
        await me.follow("Download the exact body")
    assert Path(await (await download.value).path()).read_bytes() == receiver.requests[-1].body
    receiver.answer(200)
    await me.press("Resend")
    await me.sees("Resent as")
    assert (await receiver.wait(4))[-1].json["data"]["number"] == MARKUP
    await arauto.drain()

    receiver.answer(503)
    for _ in range(7):
        await arauto.publish(type="order.created")
        await arauto.drain()
    await me.tab("Notices")
    await me.sees("{name} was paused", name=MARKUP)
    await me.press("Mark all as read")
    await expect(frame.locator(".count")).to_have_count(0)
    await me.tab("Endpoints")
    await me.sees("Paused after repeated failures")
    await me.sees("Since {time}.", time=me.words.time(to_datetime(arauto.clock.now())))
    await me.reads(me.words.ngettext("{count} delivery was missed.", "{count} deliveries were missed.", 8))
    receiver.answer(200)
    await me.press("Resume and recover")
    await me.sees("Finished")
    # The eighth had already arrived, under the id that resending gave it.
    assert [request.status for request in (await receiver.wait(16))[9:]] == [200] * 7
    await arauto.drain()
    await me.field("From").fill("2020-01-01T00:00")
    await me.press("Start recovery")
    await expect(frame.locator(".recovery", has_text=me.t("Finished"))).to_have_count(2)
    await me.sees("Events checked: {scanned} of {total}.", scanned=10, total=10)

    await me.tab("Activity")
    await expect(frame.locator(".figures dd").nth(0)).to_have_text("8")
    await expect(frame.locator(".figures dd").nth(1)).to_have_text("6")
    await me.tab("Endpoints")
    await me.sees("Last delivery ok")
    await me.follow("Edit")
    await me.sees("It was shown only once. If it is lost, rotate it.")
    await me.field("Name").fill("ERP")
    await me.press("Save changes")
    await frame.get_by_role("link", name="ERP").click()
    await me.follow("Rotate secret")
    await me.press("Rotate secret")
    ends = me.words.time(to_datetime(arauto.clock.now() + DAY))
    await me.sees("The previous secret keeps signing until {time}.", time=ends)
    assert await frame.locator("#secret").inner_text() != secret
    await me.follow("Done")
    await me.follow("Remove")
    await me.press("Remove endpoint")
    await me.sees("No endpoints yet")
    async with frame.expect_navigation():
        await frame.evaluate("location.reload()")
    await me.sees("No endpoints yet")
    await arauto.advance("1h")
    await me.sees("This link has expired")

    for request in requests:
        assert request.url.startswith((arauto.url, "blob:"))
        assert "arp_" not in request.url + request.headers.get("referer", "")


@pytest.mark.parametrize("locale", ["en", "pt-BR"])
async def test_held_deliveries_and_a_readable_secret_by_keyboard(arauto, receiver, browse, locale):
    await arauto.tenant("safemarketing")
    endpoint = await arauto.endpoint(receiver.url(), name="Planilha")
    me = await browse(locale, permissions=["clipboard-read", "clipboard-write"])
    keyboard, switch = me.page.keyboard, me.frame.get_by_role("switch")

    async def use(control, key="Enter"):
        for _ in range(40):
            # Found anew each time, since a live page replaces its parts.
            if await control.evaluate("(control) => control === document.activeElement"):
                return await keyboard.press(key)
            await keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {control}")

    await me.open(arauto)
    for choice, sent in (("Skip them", 0), ("Send them", 3)):
        await use(switch, "Space")
        await expect(switch).not_to_be_checked()
        await expect(switch).to_be_focused()
        await arauto.advance("1m")
        await arauto.publish_many(3)
        await keyboard.press("Space")
        await me.arrives("Resume this endpoint")
        await me.reads(me.words.ngettext("{count} delivery is held.", "{count} deliveries are held.", 3))
        await use(me.frame.get_by_role("radio").first, "ArrowDown" if choice == "Skip them" else "Space")
        await expect(me.frame.get_by_role("radio", name=me.t(choice))).to_be_checked()
        await arauto.advance("1m")
        await use(me.control("Resume", "button"))
        await expect(switch).to_be_checked()
        await arauto.do_chores()
        assert len(receiver.requests) == sent
    assert await arauto.states() == ["skipped"] * 3 + ["delivered"] * 3

    await use(me.control("Edit"))
    await use(me.frame.locator("[data-copy]"))
    await me.sees("Copied.")
    assert await me.page.evaluate("navigator.clipboard.readText()") == endpoint["secret"]
    await me.field("Header").fill("X-SafeMarketing-Mine")
    await me.field("Value").fill("Bearer 123")
    await keyboard.press("Enter")
    await me.sees("The header {name} is reserved.", name="X-SafeMarketing-Mine")
    await me.field("Header").fill("Authorization")
    await keyboard.press("Enter")
    await me.sees("Changes saved.")
    assert (await arauto.call("GET", endpoint["path"]))["headers"] == {"Authorization": "Bearer 123"}
    await me.page.go_back()
    await me.arrives("Edit endpoint")
    await me.page.locator("#language").click()
    await expect(me.page.locator("html")).not_to_have_attribute("lang", locale)
    await me.page.go_back()
    await expect(switch).to_be_visible()
    assert await me.page.locator("html").get_attribute("lang") != locale


@pytest.mark.parametrize("locale", ["en", "pt-BR"])
async def test_an_operator_uses_the_console(arauto, receiver, browse, locale):
    await arauto.tenant(name=MARKUP)
    await arauto.tenant(id="other")
    await arauto.endpoint(receiver.url())
    receiver.answer(500)
    event = await arauto.publish()
    await arauto.drain()
    me = await browse(locale)
    await me.page.goto(f"{arauto.url}/console")
    await me.field("Admin key").fill("wrong")
    await me.press("Sign in")
    await me.sees("This API key is not valid.")
    await me.field("Admin key").fill(f"{arauto.key} ")
    await me.press("Sign in")
    await me.arrives("Overview")
    await expect(me.frame.locator(".figures").first.locator("dd")).to_have_text(["2", "1", "1", "0"])
    await expect(me.frame.get_by_role("link", name=MARKUP)).to_have_count(2)

    await me.tab("API keys")
    await me.field("Name").fill("Checkout")
    await me.field("Tenant id").fill("nobody")
    await me.press("Create key")
    await me.sees("There is no tenant with this id.")
    await me.field("Tenant id").fill("other")
    await me.press("Create key")
    key = await me.frame.locator("#secret").inner_text()
    await arauto.call("POST", "other/events", arauto.sample(), key=key)
    await me.follow("Done")
    await me.follow("Revoke")
    await me.press("Revoke key")
    await me.sees("Key revoked.")
    await arauto.call("POST", "other/events", arauto.sample(), key=key, expect=401)
    await me.tab("Audit log")
    await me.reads("key.revoked")

    await me.tab("Search")
    await me.field("Search by id").fill(event)
    await me.press("Search")
    await me.press("See the delivery")
    await me.sees("The server had an error (HTTP {status})", status=500)
    await me.sees("Read only")
    await me.page.go_back()
    await me.tab("Tenants")
    await me.field("Name or id").fill("acm")
    await me.press("Search")
    await expect(me.frame.locator("tbody tr")).to_have_count(1)
    await me.frame.get_by_role("link", name=MARKUP).click()
    await me.press("Manage in portal")
    await expect(me.control("New endpoint")).to_be_visible()
    await me.page.go_back()
    await me.press("Sign out")
    await me.arrives("Sign in to the console")
    await me.page.go_back()
    await me.arrives("Sign in to the console")
