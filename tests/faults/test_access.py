"""Every route and page, with every kind of credential."""

import itertools
import re

import pytest
from fastapi.routing import iter_route_contexts

from arauto.api import svix
from arauto.api.app import build_app
from arauto.api.svix.app import build_app as build_svix_app
from arauto.portal.branding import read_brand
from arauto.portal.site import build_site
from arauto.service import keys, portal_links
from tests.faults.access_rules import OPEN, RULES
from tests.support.api import iso

METRICS_KEY = "a-metrics-key-for-the-tests"
# In all that the tenant owns, and in what only those who manage it may see.
OWNED, HIDDEN = "owned-by-the-tenant", "for-managers-only"
# Each has the role of the credential that it names, but somewhere else.
OUTSIDERS = {
    "admin of another environment": "admin",
    "console of another environment": "console",
    "key of another tenant": "tenant",
    "publish of another tenant": "publish",
    "link of another tenant": "manage link",
}
ENDS_SOMETHING = re.compile(r"^DELETE|(remove|revoke|logout|sign-out)$")
_numbers = itertools.count()


def routes_of(node):
    app = build_app(node)
    routers = (app, build_svix_app(node, None), build_site(app, read_brand(node.settings)))
    found = {
        (method, route.path.replace(":path}", "}"))
        for router in routers
        for route in iter_route_contexts(router.routes)
        for method in route.methods or {"GET"}
        if method != "HEAD" and not route.path.endswith("{rest:path}")
    }
    # These three are served ahead of the routers.
    return found | {
        ("POST", path)
        for path in ("/v1/events", "/v1/tenants/{tenant}/events", f"{svix.PREFIX}/app/{{app_id}}/msg")
    }


class World:
    """A tenant with one of everything, and the credentials of its own people."""

    async def build(self, arauto, receiver):
        self.arauto, self.url = arauto, receiver.url()
        self.tenant = tenant = f"t{next(_numbers)}"
        self.type = f"type.{tenant}"
        await arauto.tenant(id=tenant, name=OWNED)
        await arauto.call("PUT", f"/v1/event-types/{self.type}", {"description": f"{OWNED} type"})
        url = receiver.url(f"/{OWNED}").replace("://", f"://user:{HIDDEN}@")
        endpoint = await arauto.endpoint(url, tenant, name=OWNED, headers={"X-Token": HIDDEN})
        await arauto.endpoint(receiver.url("/gone"), tenant)
        receiver.answer(410, path="/gone")
        self.secret, self.endpoint = endpoint["secret"], endpoint["id"]
        self.event = await arauto.publish(tenant, type=self.type, data={"note": OWNED})
        recovery = await arauto.call(
            "POST", f"{endpoint['path']}/recover", {"since": iso(arauto.clock.now() + 1)}
        )
        await arauto.do_chores()
        self.ids = {
            "tenants": tenant,
            "app": tenant,
            "app-portal-access": tenant,
            "endpoints": self.endpoint,
            "endpoint": self.endpoint,
            "events": self.event,
            "msg": self.event,
            "event-types": self.type,
            "event-type": self.type,
            "recoveries": recovery["id"],
            "deliveries": await self._first(f"{tenant}/deliveries", endpoint_id=self.endpoint),
            "notices": await self._first(f"{tenant}/notices"),
            "attempt": await self._first(f"/api/v1/app/{tenant}/attempt/endpoint/{self.endpoint}"),
            "attempts": "1",
            "assets": "portal.js",
            "keys": (await arauto.call("POST", "/v1/keys", {"role": "read", "name": OWNED}))["id"],
        }
        self.credentials = {
            "admin": arauto.key,
            "metrics": METRICS_KEY,
            "read": await self.key("read"),
            "publish": await self.key("publish"),
            "tenant": await self.key("tenant", tenant),
            "read of the tenant": await self.key("read", tenant),
            "manage link": await self.link("manage", tenant),
            "view link": await self.link("view", tenant),
            "console": await portal_links.sign_in(arauto.node, arauto.key),
        }
        return self

    async def _first(self, path, **filters):
        return (await self.arauto.call("GET", path, **filters))["data"][0]["id"]

    async def key(self, role, tenant=None):
        return (await self.arauto.call("POST", "/v1/keys", {"role": role, "tenant_id": tenant}))["key"]

    async def link(self, role, tenant, key=None, **fields):
        return (await self.arauto.call("POST", f"{tenant}/portal-links", {"role": role, **fields}, key=key))[
            "token"
        ]

    async def strangers(self):
        arauto, node = self.arauto, self.arauto.node
        revoked = await arauto.call("POST", "/v1/keys", {"role": "admin"})
        await self.request("POST", "/v1/events", revoked["key"])
        found = {
            "none": None,
            "made-up key": "ark_" + "0" * 48,
            "made-up link": "arp_" + "0" * 48,
            "revoked key": revoked["key"],
            "link of a revoked key": await self.link("manage", self.tenant, revoked["key"]),
            "console of a revoked key": await portal_links.sign_in(node, revoked["key"]),
            "expired link": await self.link("manage", self.tenant, lifetime=1),
        }
        await arauto.call("DELETE", f"/v1/keys/{revoked['id']}")
        await arauto.advance("2s")
        return found

    async def outsiders(self):
        """The other environment has a tenant of the same id."""
        arauto, node = self.arauto, self.arauto.node
        staging = (await keys.create_for_environment(node.database, "staging", "test", node.clock.now())).key
        await arauto.call("PUT", self.tenant, {}, key=staging)
        await arauto.tenant(id="other")
        return {
            "admin of another environment": staging,
            "console of another environment": await portal_links.sign_in(node, staging),
            "key of another tenant": await self.key("tenant", "other"),
            "publish of another tenant": await self.key("publish", "other"),
            "link of another tenant": await self.link("manage", "other"),
        }

    async def state(self):
        lists = ("", "/endpoints", "/events", "/deliveries", "/notices")
        paths = ["/v1/keys", "/v1/event-types", "/v1/audit", *(self.tenant + each for each in lists)]
        return [await self.arauto.call("GET", path) for path in paths]

    def _body(self, method, route):
        """Valid, so that no refusal of its shape stands in for the access rule."""
        event, since = {"type": self.type, "data": {}}, iso(self.arauto.clock.now())
        by_last_step = {
            "events": {"events": [event | {"tenant": self.tenant}]} if route == "/v1/events" else event,
            "msg": {"eventType": self.type, "payload": {}},
            "send-example": {"eventType": self.type},
            "endpoints": {"url": self.url},
            "endpoint": {"url": self.url},
            "{endpoint_id}": {"url": self.url},
            "headers": {"headers": {"X-Token": HIDDEN}},
            "recover": {"since": since},
            "keys": {"role": "read"},
            "portal-links": {"role": "manage"},
            "app": {"name": "New"},
            "{app_id}": {"name": "New"},
            "event-type": {"name": f"new.{self.tenant}", "description": "New"},
            "{event_type_name}": {"description": "New"},
        }
        return by_last_step.get(route.rpartition("/")[2], {}) if method in ("POST", "PUT", "PATCH") else None

    async def request(self, method, route, credential):
        path = re.sub(r"([\w-]+)/\{[^}]+\}", lambda found: f"{found[1]}/{self.ids[found[1]]}", route)
        headers = {"Authorization": f"Bearer {credential}"} if credential else {}
        params = (
            {"id": self.event}
            if route.endswith("lookup")
            else {"q": self.event}
            if "search" in route
            else None
        )
        if route.startswith(("/portal", "/console")):
            form = {
                "key": credential or "",
                "role": "view" if route.endswith("portal") else "read",
                "url": self.url,
            }
            content = {"data": form} if method == "POST" else {}
            headers["Arauto-Zone"] = "UTC"
        else:
            content = {"json": self._body(method, route)}
        request = self.arauto.http.build_request(method, path, params=params, **content)
        del request.headers["Authorization"]
        request.headers.update(headers)
        return await self.arauto.http.send(request)


@pytest.mark.timeout(600)
async def test_every_route_keeps_its_access_rule(start_server, receiver):
    arauto = await start_server(metrics_key=METRICS_KEY)
    assert routes_of(arauto.node) == RULES.keys()
    world = await World().build(arauto, receiver)
    strangers, outsiders = await world.strangers(), await world.outsiders()
    in_order = sorted(RULES, key=lambda rule: (rule[0] != "GET", bool(ENDS_SOMETHING.search(" ".join(rule)))))
    before, wrong = await world.state(), []

    for method, route in in_order:
        allowed = RULES[method, route]
        for name, credential in (strangers | outsiders | world.credentials).items():
            if allowed is not OPEN and name in allowed:
                continue
            response = await world.request(method, route, credential)
            if allowed is OPEN:
                right = response.status_code < 400
            elif name in strangers:
                right = response.status_code == 401
            elif OUTSIDERS.get(name) in allowed and not (
                "tenant" in name and re.search("{tenant}|{app_id}", route)
            ):
                # It may act where it belongs. Here it must see and change nothing.
                right = response.status_code < 500
            else:
                right = response.status_code in (401, 403) or (
                    response.status_code == 404 and name in outsiders
                )
            shown = response.text.replace(f"{OWNED} type", "") if "tenant" in name else response.text
            if not right or (OWNED in shown and name not in ("manage link", "view link")) or HIDDEN in shown:
                wrong.append((method, route, name, response.status_code))
    assert not wrong, "\n".join(map(str, wrong))
    assert await world.state() == before

    for method, route in in_order:
        for name in sorted(RULES[method, route] or ()):
            response = await world.request(method, route, world.credentials[name])
            # A page's form is not filled in for each page, and an earlier call may have paused the endpoint.
            past_the_rule = (409, 422) if method == "POST" and route.startswith("/portal") else (409,)
            if response.status_code >= 400 and response.status_code not in past_the_rule:
                wrong.append((method, route, name, response.status_code, response.text[:200]))
            if re.search("read|view", name) and (HIDDEN in response.text or world.secret in response.text):
                wrong.append((method, route, name, "sees a secret"))
            if ENDS_SOMETHING.search(f"{method} {route}"):
                world = await World().build(arauto, receiver)
    assert not wrong, "\n".join(map(str, wrong))


async def test_only_an_admin_chooses_a_secret_or_an_id(arauto, receiver):
    world = await World().build(arauto, receiver)
    tenant, secret = world.tenant, {"secret": world.secret}
    for name, path, body in [
        ("tenant", f"{tenant}/endpoints", {"url": world.url, **secret}),
        ("tenant", f"{tenant}/endpoints", {"url": world.url, "id": "chosen"}),
        ("tenant", f"{tenant}/endpoints/{world.endpoint}/rotate-secret", secret),
        ("publish", f"{tenant}/events", {"type": world.type, "data": {}, "id": world.event[:-4] + "0000"}),
        ("manage link", f"/api/v1/app/{tenant}/endpoint", {"url": world.url, **secret}),
        (
            "manage link",
            f"/api/v1/app/{tenant}/endpoint/{world.endpoint}/secret/rotate",
            {"key": world.secret},
        ),
    ]:
        await arauto.call("POST", path, body, key=world.credentials[name], expect=403)
        await arauto.call("POST", path, body)
