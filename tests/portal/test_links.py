from urllib.parse import urlsplit

import pytest

from arauto.errors import Forbidden, Unauthorized
from arauto.service import portal_links
from tests.support.api import instant
from tests.support.marks import both_databases


async def link(arauto, role="manage", *, key=None, expect=201, tenant="acme", **fields):
    return await arauto.call(
        "POST", f"{tenant}/portal-links", {"role": role, **fields}, key=key, expect=expect
    )


async def refused(server, made):
    with pytest.raises(Unauthorized):
        await portal_links.authenticate(server.node, made["token"])


@both_databases
async def test_a_link_works_on_any_node_until_it_or_its_key_ends(start_server, clock):
    arauto, other = await start_server(), await start_server()
    await arauto.tenant()
    made = await link(arauto, lifetime="5m", user={"id": 7, "email": "ana@acme.test"})
    url = urlsplit(made["url"])
    assert (url.path, url.query, url.fragment) == ("/portal/", "", made["token"])
    assert instant(made["expires_at"]) == clock.now() + 300_000
    caller = await portal_links.authenticate(other.node, made["token"])
    assert (caller.role, caller.tenant_id, caller.person.email) == ("tenant", "acme", "ana@acme.test")
    await arauto.advance("5m")
    await refused(other, made)

    key = await arauto.call("POST", "/v1/keys", {"role": "tenant", "tenant_id": "acme"})
    by_key, by_setting = await link(arauto, key=key["key"]), await link(arauto)
    await portal_links.authenticate(other.node, by_key["token"])
    await arauto.call("DELETE", f"/v1/keys/{key['id']}")
    await refused(other, by_key)
    await refused(await start_server(api_key="the-key-was-changed"), by_setting)
    await portal_links.authenticate(other.node, by_setting["token"])
    await arauto.call("DELETE", "acme/portal-links", expect=204)
    await refused(other, by_setting)


async def test_a_link_gives_no_more_than_its_key(arauto):
    await arauto.tenant()
    await arauto.tenant(id="other")

    async def key(role, **fields):
        return (await arauto.call("POST", "/v1/keys", {"role": role, **fields}))["key"]

    reader = await key("read")
    await link(arauto, "manage", key=reader, expect=403)
    await link(arauto, "view", key=await key("publish"), expect=403)
    await link(arauto, "view", key=await key("tenant", tenant_id="other"), expect=403)
    await link(arauto, tenant="nobody", expect=404)
    for lifetime in ("8d", 0, -5, "soon"):
        assert (await link(arauto, lifetime=lifetime, expect=422))["field"] == "lifetime"

    made = await link(arauto, "view", key=reader)
    caller = await portal_links.authenticate(arauto.node, made["token"])
    assert (caller.role, caller.tenant_id) == ("read", "acme")
    with pytest.raises(Forbidden):
        await portal_links.create(arauto.node, caller, "acme", portal_links.PortalLinkForm(role="view"))
    await arauto.call("GET", "acme/endpoints", key=made["token"], expect=401)
    await refused(arauto, {"token": await portal_links.sign_in(arauto.node, arauto.key)})
