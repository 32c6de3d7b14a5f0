"""The adapter gets around no rule of a role or a contract."""

import subprocess
import sys

from svix import api

from tests.svix.operations import OPERATIONS, call, message, request, shop, status_of

ERP = "/app/shop/endpoint/erp"
SECRET = "whsec_" + "e" * 32


async def key_for(server, role, **fields):
    return (await server.call("POST", "/v1/keys", {"role": role, **fields}))["key"]


async def test_what_each_credential_reaches(arauto, receiver):
    app = await shop(arauto, receiver, headers={"X-Token": "private"}, secret=SECRET)
    await call(arauto, "PUT", "/app/other", {"name": "Other"})
    await call(arauto, "PUT", "/event-type/a.b", {"description": "A"})
    id = (await call(arauto, "POST", "/app/shop/msg", message()))["id"]
    await arauto.drain()
    (attempt,) = (await call(arauto, "GET", f"/app/shop/attempt/msg/{id}"))["data"]

    async def link(uid, **fields):
        return (await call(arauto, "POST", f"/auth/app-portal-access/{uid}", fields))["token"]

    names = {"app": "shop", "app-portal-access": "shop", "endpoint": "erp", "msg": id}
    names |= {"attempt": attempt["id"], "event-type": "a.b"}
    body = message(url=receiver.url(), name="a.c", description="", headers={}, since="2020-01-01T00:00:00Z")
    calls = {}
    for method, pattern in sorted(OPERATIONS):
        if "health" not in pattern and "logout" not in pattern:
            steps = pattern.removeprefix("/api/v1").split("/")
            path = "/".join(names[steps[n - 1]] if step == "*" else step for n, step in enumerate(steps))
            calls[f"{method} {'/'.join(steps)}"] = method, path

    async def allowed(token):
        """Deletions come last, and the innermost first."""
        statuses = {}
        for name in sorted(calls, key=lambda name: (name.startswith("DELETE"), -len(name))):
            response = await request(arauto, *calls[name], None if "GET" in name else body, token=token)
            statuses[name] = response.status_code
        assert all(status < 300 or status in (401, 403, 404) for status in statuses.values()), statuses
        return {name for name, status in statuses.items() if status < 300}

    reads = {name for name in calls if name.startswith("GET") and "secret" not in name}
    catalog = {"GET /event-type", "GET /event-type/*"}
    assert await allowed("junk") == await allowed("arp_junk") == set()
    assert await allowed(await link("other")) == catalog
    assert await allowed(await key_for(arauto, "publish")) == {"POST /app/*/msg"}
    assert await allowed(await key_for(arauto, "read")) == reads
    viewer = await link("shop", readOnly=True)
    assert await allowed(viewer) == reads - {"GET /app"}
    assert await allowed(await link("shop", capabilities=["ViewBase", "ManageEndpoint"])) == reads - {
        "GET /app"
    }
    assert await call(arauto, "GET", f"{ERP}/headers", token=viewer) == {
        "headers": {},
        "sensitive": ["X-Token"],
    }
    for path in ("/app/other", "/app/nowhere"):
        await call(arauto, "GET", path, token=viewer, expect=404)

    manager = await link("shop", expiry=60)
    await call(arauto, "POST", f"{ERP}/secret/rotate", {"key": SECRET}, token=manager, expect=403)
    chosen = {"url": receiver.url(), "secret": SECRET}
    await call(arauto, "POST", "/app/shop/endpoint", chosen, token=manager, expect=403)
    await call(arauto, "PUT", "/app/shop/endpoint/ep_mine", chosen, token=manager, expect=403)
    manages = {name for name in calls if "/endpoint" in name}
    assert await allowed(manager) == (reads | manages) - {"GET /app"}
    await arauto.advance("60s")
    assert (await call(arauto, "GET", "/app/shop", token=manager, expect=401))[
        "code"
    ] == "authentication_failed"
    await call(arauto, "POST", "/auth/logout", expect=403)

    limited = await arauto.call("POST", "/v1/keys", {"role": "publish", "tenant_id": app["id"]})
    await call(arauto, "POST", "/app/shop/msg", message(), token=limited["key"])
    await call(arauto, "POST", "/app/other/msg", message(), token=limited["key"], expect=404)
    brings = message(application={"name": "New", "uid": "new"})
    await call(arauto, "POST", "/app/new/msg", brings, token=await key_for(arauto, "publish"), expect=403)


async def test_a_revoked_key_is_told_nothing_on_any_node(start_server, receiver):
    one, other = await start_server(), await start_server()
    await shop(one, receiver)
    key = await one.call("POST", "/v1/keys", {"role": "publish"})
    await call(other, "POST", "/app/shop/msg", message(), token=key["key"], key="k")
    await one.call("DELETE", f"/v1/keys/{key['id']}")
    for path, body in (("/app/shop/msg", message()), ("/app/nowhere/msg", message()), ("/app/shop/msg", {})):
        await call(other, "POST", path, body, token=key["key"], key="k", expect=401)


async def test_a_revoked_key_makes_no_application_on_any_node(start_server, receiver):
    one, other = await start_server(), await start_server()
    await shop(one, receiver)
    key = await one.call("POST", "/v1/keys", {"role": "admin"})
    await call(other, "POST", "/app/shop/msg", message(), token=key["key"])
    await one.call("DELETE", f"/v1/keys/{key['id']}")
    brings = message(application={"name": "New", "uid": "new"})
    await call(other, "POST", "/app/new/msg", brings, token=key["key"], expect=401)
    await call(one, "GET", "/app/new", expect=404)


async def test_a_suppressed_event_cannot_be_resent_by_its_key(arauto, receiver):
    await arauto.tenant("cortecloud")
    event = arauto.sample()
    await arauto.endpoint(receiver.url(), id="erp", event_types=[event["type"]])
    await arauto.publish(**event)
    await arauto.publish(**event | {"data": event["data"] | {"n": 0}}, idempotency_key="repeat")
    await call(arauto, "POST", "/app/acme/msg/repeat/endpoint/erp/resend", expect=409)
    await arauto.drain()
    assert len(receiver.at()) == 1


async def test_tenants_of_other_contracts_keep_their_rules(arauto, receiver, svix, connect):
    await arauto.tenant("codewo", metadata={"seats": 3})
    created = await arauto.endpoint(receiver.url())
    endpoint = f"/app/acme/endpoint/{created['id']}"
    app = await svix.application.get_or_create(api.ApplicationIn(name="Acme", uid="acme"))
    assert (app.id, app.metadata) == ("acme", {"seats": "3"})
    await svix.application.upsert("acme", api.ApplicationIn(name="Acme", uid="acme-2"))
    assert (await arauto.call("GET", "acme"))["contract"] == "codewo"

    assert await status_of(svix.endpoint.get_secret("acme", created["id"])) == 403
    assert "only once" in (await call(arauto, "POST", f"{endpoint}/secret/rotate", expect=403))["detail"]
    rotated = await svix.endpoint.rotate_secret("acme", created["id"], api.EndpointSecretRotateIn())
    assert rotated.key != created["secret"]
    await call(arauto, "POST", "/app/acme-2/msg", message(), expect=422)
    sample = arauto.sample()
    await call(arauto, "POST", "/app/acme-2/msg", {"eventType": sample["type"], "payload": sample["data"]})
    await arauto.drain()
    assert "svix-id" not in receiver.at()[0].headers

    await arauto.tenant("cortecloud", "factory")
    portal = connect(arauto, (await call(arauto, "POST", "/auth/app-portal-access/factory"))["token"])
    assert await status_of(portal.endpoint.create("factory", api.EndpointIn(url=receiver.url()))) == 403
    assert arauto.sample("factory")["type"] in [each.name for each in (await portal.event_type.list()).data]

    await call(arauto, "PUT", "/app/shop", {"name": "Shop"})
    await arauto.call("PUT", "/v1/event-types/order.created", {"schema": {"required": ["total"]}})
    assert (await svix.event_type.get("order.created")).schemas == {"1": {"required": ["total"]}}
    await call(arauto, "PUT", "/event-type/order.created", {"description": "New", "schemas": None})
    await call(arauto, "POST", "/app/shop/msg", message(), expect=422)


async def test_bad_input_names_its_field(arauto, receiver):
    await shop(arauto, receiver)
    for method, path, body, field in [
        ("POST", "/app", {}, "name"),
        ("POST", "/app", {"name": "a\0"}, "name"),
        ("POST", "/app", {"name": "a", "uid": "app_1"}, "uid"),
        ("PUT", "/app/a b", {"name": "a"}, "uid"),
        ("PATCH", "/app/shop", {"name": None}, "name"),
        ("PATCH", ERP, {"url": None}, "url"),
        ("PATCH", ERP, {"url": receiver.url().replace("https", "http")}, "url"),
        ("PATCH", ERP, {"eventTypes": []}, "eventTypes"),
        ("PATCH", ERP, {"eventTypes": ["a b"]}, "eventTypes"),
        ("PATCH", ERP, {"channels": []}, "channels"),
        ("PATCH", ERP, {"description": "a\0"}, "description"),
        ("PATCH", f"{ERP}/headers", {"headers": {"X-A": "1\r\nX-B: 2"}}, "headers"),
        ("PUT", f"{ERP}/headers", {"headers": {"svix-id": "1"}}, "headers"),
        ("POST", f"{ERP}/secret/rotate", {"key": "not base64!"}, "key"),
        ("POST", f"{ERP}/send-example", {"eventType": "a b"}, "eventType"),
        ("POST", "/event-type", {"name": "a\0", "description": ""}, "name"),
        ("POST", "/auth/app-portal-access/shop", {"expiry": 10**9}, "expiry"),
    ]:
        (fault,) = (await call(arauto, method, path, body, expect=422))["detail"]
        assert fault["loc"] == ["body", field], (path, fault)
    await call(arauto, "POST", "/app", b'{"name": "\\ud800"}', expect=422)
    deep = b'{"description": "", "schemas": {"1": %b1%b}}' % (b'{"a":' * 400, b"}" * 400)
    await call(arauto, "PUT", "/event-type/a.b", deep, expect=422)
    large = {"description": "", "schemas": {"1": {"title": "x" * 20_000}}}
    await call(arauto, "PUT", "/event-type/a.b", large, expect=413)
    assert (await call(arauto, "GET", "/app/shop/msg", before="0001-01-01T00:00:00+14:00"))["data"] == []
    assert (await call(arauto, "GET", "/stream", expect=404))["code"] == "not_found"


async def test_health_and_the_document_need_no_key(arauto):
    del arauto.http.headers["Authorization"]
    for method, path, status in [
        ("GET", "health/", 204),
        ("HEAD", "health", 200),
        ("GET", "health/ping", 204),
        ("HEAD", "health/ping", 204),
        ("GET", "openapi.json", 200),
        ("GET", "app", 401),
    ]:
        assert (await arauto.http.request(method, f"/api/v1/{path}")).status_code == status
    assert not [path for path in (await arauto.http.get("/openapi.json")).json()["paths"] if "/api/" in path]


def test_start_up_imports_none_of_the_routes():
    code = "import sys, arauto.api.svix; print(*[name for name in sys.modules if 'svix' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["arauto.api.svix"]
