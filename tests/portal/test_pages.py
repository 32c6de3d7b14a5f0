"""What pages say, over plain HTTP."""

import html
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from arauto.clock import to_instant
from arauto.service import portal_links
from arauto.store import horizons
from tests.lifecycle.test_history import pages as api_pages
from tests.support.marks import both_databases
from tests.support.waiting import until


def listed(page):
    return re.findall(r'id="delivery-(\d+)"', page.text)


async def test_the_portal_follows_the_contract_the_plan_and_the_brand(
    start_server, receiver, visitor, tmp_path
):
    (logo := tmp_path / "logo.svg").write_text("<svg/>")
    arauto = await start_server(brand_name="Vendo", brand_logo=logo, brand_color="#00875a", locale="pt-BR")
    for contract in ("codewo", "safemarketing", "cortecloud"):
        await arauto.tenant(contract, id=contract)
        endpoint = await arauto.endpoint(receiver.url(), contract)
        client = await visitor(arauto, tenant=contract, locale="en")
        form = await client.get(f"endpoints/{endpoint['id']}/edit")
        assert (
            (endpoint["secret"] in form.text)
            == ('name="header"' in form.text)
            == (contract == "safemarketing")
        )
        assert form.status_code == (403 if contract == "cortecloud" else 200)
    cards = (await client.get("")).text
    assert "Vendo manages these endpoints for you" in cards
    assert "<form" not in cards
    assert (await client.post(f"endpoints/{endpoint['id']}/pause")).status_code == 403

    await arauto.tenant(enabled=False)
    client = await visitor(arauto)
    cards = (await client.get("")).text
    assert "O seu plano não inclui webhooks" in cards
    assert "new-endpoint" not in cards
    assert "O plano desta conta não inclui webhooks." in (await client.post("new-endpoint")).text
    assert 'src="/portal/assets/logo"' in cards
    assert (await client.get("assets/logo")).text == "<svg/>"
    assert "--brand: #00875a" in (await client.get("assets/theme.css")).text


async def test_links_keep_the_public_path(start_server):
    arauto = await start_server(public_url="https://127.0.0.1/hooks/")
    arauto.http.base_url = f"http://{arauto.settings.listen}"
    await arauto.tenant()
    link = await arauto.call("POST", "acme/portal-links", {"role": "manage"})
    assert link["url"].startswith("https://127.0.0.1/hooks/portal/#")
    page = await arauto.http.get("/portal/", headers={"Authorization": f"Bearer {link['token']}"})
    targets = re.findall(r'(?:href|src)="([^#"]+)"', page.text)
    assert {target[:14] for target in targets} == {"/hooks/portal/"}


async def test_the_form_keeps_what_it_does_not_show(arauto, receiver, visitor):
    await arauto.call("PUT", "/v1/event-types/invoice.paid", {"label": "Invoice paid", "group": "Billing"})
    url = receiver.url().replace("//", "//user:password@")
    endpoint = await arauto.endpoint(
        url, event_types=["invoice.paid", "order.*"], channels=["eu"], metadata={"a": 1}
    )
    client, path = await visitor(arauto, locale="pt-BR"), f"endpoints/{endpoint['id']}/edit"
    form = (await client.get(path)).text
    assert 'value="invoice.paid" checked' in form
    assert 'value="order.*"' in form
    typed = {
        "url": endpoint["url"],
        "type": "invoice.paid",
        "patterns": "order.*, cart.*",
        "rate_limit": " 0,5 ",
    }
    for field, text in {
        "rate_limit": "fast",
        "max_concurrency": "0",
        "filter": "a ==",
        "name": "n" * 300,
    }.items():
        refused = await client.post(path, data=typed | {field: text})
        assert refused.status_code == 422
        assert re.search(f'value="{text}"[^>]*aria-describedby="{field}-problem"', refused.text)
    for change in (
        {"type": [], "patterns": ""},
        {"header_value": "x", "header": ""},
        {"rate_limit": "1.000"},
        {"rate_limit": "1,500"},
    ):
        assert 'class="problem"' in (await client.post(path, data=typed | change)).text
    await client.post(path, data=typed)
    saved = await arauto.call("GET", endpoint["path"])
    assert (saved["event_types"], saved["rate_limit"]) == (["invoice.paid", "order.*", "cart.*"], 0.5)
    assert all(saved[name] == endpoint[name] for name in ("url", "channels", "metadata"))
    await arauto.call("PATCH", endpoint["path"], {"rate_limit": 1.125})
    assert 'value="1.1250"' in (await client.get(path)).text


@both_databases
async def test_a_bounded_search_finds_all_that_the_api_finds(arauto, receiver, visitor, monkeypatch):
    monkeypatch.setattr(horizons, "INDEX_ENTRIES", 9)
    monkeypatch.setattr(horizons, "LOOKUPS", 9)
    monkeypatch.setattr(horizons, "_ENTRIES_PER_MATCH", (1, 4))
    receiver.answer(500, path="/down")
    await arauto.endpoint(receiver.url())
    await arauto.endpoint(receiver.url(), event_types=["rare"])
    await arauto.endpoint(receiver.url("/down"))
    paused = await arauto.endpoint(receiver.url(), state="paused")
    for round in range(6):
        await arauto.publish_many(5)
        await arauto.publish(type="rare")
        await arauto.advance("1ms")
        if round == 2:
            await arauto.call("POST", f"{paused['path']}/resume", {"skip_held": True})
            await arauto.call("POST", f"{paused['path']}/pause")
    client = await visitor(arauto)
    states = ("delivered", "pending", "held", "skipped")
    for filters in (
        {},
        {"type": "rare"},
        {"type": "none"},
        {"state": "delivered"},
        *({"state": s, "type": "rare"} for s in states),
    ):
        pages = [await client.get("deliveries", params=filters)]
        while cursor := re.search(r"cursor=([\w-]+)", pages[-1].text):
            pages.append(await client.get("deliveries", params=filters | {"cursor": cursor[1]}))
        expected = [delivery["id"] for delivery in await arauto.deliveries(**filters)]
        assert [id for page in pages for id in listed(page)] == expected, filters
        assert len(pages) > 1, filters
        for limit in (1, 4):
            found = await api_pages(arauto, "acme/deliveries", limit=limit, **filters)
            assert found == ([expected[n : n + limit] for n in range(0, len(expected), limit)] or [[]]), (
                filters
            )

    held = (await arauto.deliveries(state="held"))[0]
    assert listed(await client.get("deliveries", params={"q": held["event_id"], "state": "held"})) == [
        held["id"]
    ]
    assert "18 deliveries are held." in (await client.get("")).text
    assert '<dd class="">42</dd>' in (await client.get("activity?range=month")).text
    console = await visitor(arauto, token=await portal_links.sign_in(arauto.node, arauto.key), area="console")
    assert re.findall(r'<dd class="">(\d+)<', (await console.get("")).text) == [
        "1",
        "4",
        "36",
        "18",
        "42",
        "36",
    ]


async def test_ids_that_differ_in_case_do_not_redirect_to_each_other(arauto, receiver, visitor):
    await arauto.tenant("safemarketing")
    await arauto.endpoint(receiver.url())
    id = "abcdef00-0000-4000-8000-000000000000"
    for spelling in (id, id.upper()):
        await arauto.publish(id=spelling)
    client = await visitor(arauto)
    for spelling in (id, id.capitalize()):
        assert len(listed(await client.get("deliveries", params={"q": spelling}))) == 1
        page = await client.get("deliveries", params={"q": spelling, "state": "cancelled"})
        assert "No delivery matches" in page.text


async def test_a_delivery_that_erasing_cancelled_is_not_put_down_to_its_endpoint(arauto, receiver, visitor):
    await arauto.endpoint(receiver.url(), state="paused")
    await arauto.call("DELETE", f"acme/events/{await arauto.publish()}/data")
    [delivery] = await arauto.deliveries(state="cancelled")
    assert "data was erased" in (await (await visitor(arauto)).get(f"deliveries/{delivery['id']}")).text


async def test_the_pages_load_after_the_start_and_before_any_visit(start_process, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    arauto = await start_process()
    await until(lambda: " babel.dates" in arauto.log, 60)
    assert arauto.log.index("is listening") < arauto.log.index(" babel")


async def test_a_long_search_goes_on_by_itself(arauto, receiver, browse, monkeypatch):
    monkeypatch.setattr(horizons, "INDEX_ENTRIES", 1)
    await arauto.endpoint(receiver.url())
    for type in ("rare.one", *["common"] * 6):
        await arauto.publish(type=type)
        await arauto.advance("1ms")
    me = await browse()
    await me.open(arauto, path="deliveries?type=rare.one")
    await me.page.get_by_role("link", name="rare.one").click()
    await me.arrives("rare.one")


async def test_days_and_times_are_the_viewers(arauto, receiver, visitor, clock):
    await arauto.endpoint(receiver.url())
    year = datetime.now(ZoneInfo("UTC")).year + 1
    clock.instant = to_instant(datetime(year, 3, 9, 23, 30, tzinfo=ZoneInfo("America/Sao_Paulo")))
    await arauto.publish()
    client = await visitor(arauto, locale="pt-BR")
    ninth = {"since": f"{year}-03-09", "until": f"{year}-03-09"}
    assert ">9 mar., 23:30<" in (await client.get("deliveries", params=ninth)).text
    assert not listed(await client.get("deliveries", params=ninth, headers={"Arauto-Zone": "Asia/Tokyo"}))
    assert ">10 mar., 02:30<" in (await client.get("deliveries", headers={"Arauto-Zone": "../etc"})).text
    for query in ("since=soon", "until=9999-12-31", "state=lost", "cursor=x"):
        assert (await client.get(f"deliveries?{query}")).status_code == 422


async def test_the_guide_follows_the_open_catalog(arauto, visitor):
    await arauto.tenant()
    client = await visitor(arauto)
    assert "refund.made" not in (await client.get("guide")).text
    await arauto.call(
        "PUT", "/v1/event-types/refund.made", {"description": "<script>x</script>", "example": {"a": 1}}
    )
    page = (await client.get("guide")).text
    assert "refund.made" in page
    assert "<script>" not in page


async def test_the_reference_lists_every_operation(arauto):
    page = html.unescape((await arauto.http.get("/docs")).text)
    document = await arauto.call("GET", "/openapi.json")
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            assert f'id="{operation["operationId"]}"' in page
            assert f"{method.upper()}</span> {path}<" in page
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r' id="([^"]+)"', page))
