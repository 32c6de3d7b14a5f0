"""What the portal refuses, and what it never shows."""

import csv
import re
import socket

import httpx
import pytest
from playwright.async_api import expect
from starlette.responses import HTMLResponse

from arauto.api.server import serve_http
from arauto.errors import SetupError
from arauto.portal import console, pages
from arauto.portal.branding import read_brand
from arauto.service import portal_links
from arauto.settings import Settings
from tests.support.receiver import Answer

MARKUP = """"'></title></pre><script>alert(1)</script>{0}{{ 7*7 }}"""


def paths(routes, method, endpoint, delivery):
    """Every page that takes the method, so that a new one is checked too."""
    for path, methods, _ in routes:
        if method in methods:
            id = delivery["id"] if "deliveries" in path else endpoint["id"]
            yield path[1:].replace("{id}", id).replace("{number:int}", "1")


@pytest.fixture
async def history(arauto, receiver):
    endpoint = await arauto.endpoint(
        receiver.url().replace("//", "//user:url-password@"), name=MARKUP, headers={"X-Token": "header-value"}
    )
    receiver.answer(Answer(302, MARKUP.encode(), {"Location": MARKUP}))
    await arauto.publish(data={MARKUP: MARKUP})
    await arauto.drain()
    return endpoint, (await arauto.deliveries())[0]


async def test_only_a_live_manage_link_of_the_same_tenant_writes(arauto, history, visitor):
    endpoint, delivery = history
    await arauto.tenant(id="other")
    viewer, stranger = await visitor(arauto, "view"), await visitor(arauto, tenant="other")
    manager, expired = await visitor(arauto), await visitor(arauto, lifetime=1)
    await arauto.advance("1s")
    before = await arauto.call("GET", "/v1/audit")
    form = {"url": "https://127.0.0.1/x", "scope": "all", "since": "2020-01-01T00:00", "then": "send"}

    for path in paths(pages.ROUTES, "POST", *history):
        assert (await viewer.post(path, data=form)).status_code == 403, path
        assert (await expired.post(path, data=form)).status_code == 401, path
        forged = await manager.post(path, data=form, headers={"Sec-Fetch-Site": "cross-site"})
        assert forged.status_code == 403, path
        if "/" in path:
            assert (await stranger.post(path, data=form)).status_code == 404, path
    for path in paths(pages.ROUTES, "GET", *history):
        assert (await expired.get(path)).status_code == 401, path
        seen = await viewer.get(path)
        assert seen.status_code in (200, 403)
        assert not re.search(
            f'{re.escape(endpoint["secret"])}|url-password|header-value|method="post"', seen.text
        )
        other = await stranger.get(path, params={"q": delivery["event_id"], "endpoint": endpoint["id"]})
        assert other.status_code == 404 if "/" in path else "alert(1)" not in other.text, path
    for id in (delivery["id"], endpoint["id"]):
        assert "No delivery matches" in (await stranger.get("deliveries", params={"q": id})).text

    outsider = await visitor(arauto, token=manager.headers["Authorization"].split()[1], area="console")
    for method in ("GET", "POST"):
        for path in paths(console.ROUTES, method, *history):
            assert (await outsider.request(method, path)).status_code == 401, path
    reader = await arauto.call("POST", "/v1/keys", {"role": "read"})
    assert (await outsider.post("sign-in", data={"key": reader["key"]})).status_code == 403
    assert (await arauto.call("GET", "/v1/audit"))["data"][1:] == before["data"]


async def test_markup_stays_text_under_a_strict_policy(arauto, history, visitor):
    await arauto.tenant(name=MARKUP)
    manager = await visitor(arauto)
    operator = await visitor(
        arauto, token=await portal_links.sign_in(arauto.node, arauto.key), area="console"
    )
    asked = [
        (manager, path)
        for path in paths(pages.ROUTES, "GET", *history)
        if not re.search("csv|attempts", path)
    ]
    asked += [(operator, path) for path in ("", "tenants", "tenants/acme", "search", "audit", "keys")]
    for client, path in [*asked, (manager, f"{arauto.url}/docs")]:
        for query in ({}, dict.fromkeys(("q", "type", "tenant", "range", "done"), MARKUP)):
            page = await client.get(path, params=query)
            assert page.status_code == 200, path
            assert "<script>" not in page.text
            assert not re.search(r'(src|href|action)="(https?:)?//| style=| on\w+=', page.text), path
            assert page.headers["Referrer-Policy"] == "no-referrer"
            assert page.headers["Cache-Control"] == "no-store"
            policy = page.headers["Content-Security-Policy"]
            assert set(re.findall(r" ([^ ;]+)(?=;|$)", policy)) == {"'self'", "'none'"}
            assert "unsafe" not in policy
    page = await manager.get(f"deliveries/{history[1]['id']}")
    assert page.text.count("&lt;script&gt;alert(1)&lt;/script&gt;{0}{{ 7*7 }}") >= 5

    async with httpx.AsyncClient(trust_env=False, verify=False) as plain:
        shell = await plain.get(f"{arauto.url}/portal/")
        assert "alert" not in shell.text
        assert "set-cookie" not in shell.headers


async def test_a_csv_cell_cannot_become_a_formula(arauto, receiver, visitor):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "＝1", "a;=1+1", "a\n=1", 'a;"=1', "Ação, já"]
    for name in names:
        await arauto.endpoint(receiver.url(), name=name, state="paused")
    await arauto.publish_many(30)
    export = await (await visitor(arauto, "view")).get("deliveries.csv")
    rows = list(csv.DictReader(export.content.decode("utf-8-sig").splitlines(keepends=True)))
    assert len({row["id"] for row in rows}) == len(rows) == 270
    assert {row["endpoint_name"] for row in rows} == {
        *(f"'{name}" for name in names[:5]),
        *("a;'=1+1", "a\n'=1", "a;'\"=1", "Ação, já"),
    }
    assert rows[0]["created_at"].endswith("-03:00")


async def test_another_site_can_neither_post_nor_frame(arauto, history, browse):
    endpoint, _ = history
    me = await browse()
    link = await arauto.call("POST", "acme/portal-links", {"role": "manage"})
    await me.page.goto(link["url"])
    await me.arrives("Endpoints")
    action = f"{arauto.url}/portal/endpoints/{endpoint['id']}/remove"
    page = (
        f'<iframe src="{link["url"]}"></iframe><form method="post" action="{action}"><button></button></form>'
    )
    with socket.create_server(("127.0.0.1", 0)) as port:
        async with serve_http(HTMLResponse(page), port):
            await me.page.goto(f"http://localhost:{port.getsockname()[1]}")
            await expect(me.page.frame_locator("iframe").locator("#page")).to_have_count(0)
            await me.page.locator("button").click()
            await me.sees("This form did not come from this site.")
    assert "frame-ancestors" in me.faults.pop()
    await arauto.call("GET", endpoint["path"])


def test_a_wrong_origin_or_logo_stops_the_start(tmp_path):
    assert read_brand(
        Settings(portal_origins="https://App.acme.test/, https://*.acme.test:8443")
    ).origins == [
        "https://app.acme.test",
        "https://*.acme.test:8443",
    ]
    for origin in ("acme.test", "*", "https://acme.test/settings", "https://acme.test;script-src"):
        with pytest.raises(SetupError, match="ARAUTO_PORTAL_ORIGINS"):
            read_brand(Settings(portal_origins=origin))
    for name in ("absent.png", "logo.html"):
        with pytest.raises(SetupError, match="ARAUTO_BRAND_LOGO"):
            read_brand(Settings(brand_logo=tmp_path / name))
