from arauto.service.keys import create_for_environment
from tests.support.accounts import shared
from tests.support.api import iso

pytestmark = shared


async def test_a_disabled_tenants_events_are_stored_and_skipped_and_can_be_recovered(account):
    a = await account()
    key = (await a.server.call("POST", "/v1/keys", {"role": "tenant", "tenant_id": a.tenant}))["key"]
    await a.call("PUT", "", {"enabled": False})
    id = await a.publish()
    assert (await a.states(), (await a.call("GET", f"events/{id}", key=key))["id"]) == (["skipped"], id)
    await a.call("POST", "endpoints", {"url": a.url}, key=key, expect=403)
    await a.resend(await a.newest(), 409)
    await a.act("test", 409)
    await a.act("recover", 409, since=iso(0))
    await a.call("PUT", "", {"enabled": True})
    await a.drain()
    assert not a.got
    await a.recover()
    assert a.ids == [id]


async def test_what_was_queued_before_a_tenant_was_disabled_runs_its_course(account):
    a = await account()
    a.answer(500, 200)
    await a.publish()
    await a.call("PUT", "", {"enabled": False})
    await a.retry()
    assert await a.states() == ["delivered"]


async def test_an_absent_field_or_an_empty_body_keeps_every_value(account):
    a = await account("safemarketing")
    before = await a.call("PUT", "", {"name": " Loja ", "enabled": False}, expect=200)
    assert (before["name"], before["contract"]) == ("Loja", "safemarketing")
    await a.advance("1s")
    assert await a.call("PUT") == await a.call("PUT", "", {"name": None}) == await a.call("GET") == before


async def test_an_event_keeps_the_attributes_that_it_was_published_with(account):
    a = await account("safemarketing")
    a.answer(500, 200)
    await a.publish()
    await a.call("PUT", "", {"attributes": {"store_code": "loja-2"}})
    await a.retry()
    await a.resend(await a.newest())
    await a.publish()
    assert [request.json["storeCode"] for request in a.got] == ["loja-1"] * 3 + ["loja-2"]


async def test_numbers_and_text_are_taken_for_each_other_as_ids_and_attributes(account, server):
    a = await account("cortecloud")
    await a.call("PUT", "", {"attributes": {"company_id": "123", "company_internal_code": 45}})
    assert b'"company_id":123,"company_internal_code":"45"' in (await a.send()).body
    await server.call("PUT", "1001", expect=201)
    key = await server.call("POST", "/v1/keys", {"role": "publish", "tenant_id": 1001})
    event = {"tenant": 1001, "type": "a.b", "data": {}}
    events = [event | {"idempotency_key": 7}, event | {"idempotency_key": "7"}]
    results = (await server.call("POST", "/v1/events", {"events": events}, key=key["key"]))["results"]
    assert [result["duplicate"] for result in results] == [False, True]


async def test_after_a_change_of_contract_older_events_keep_theirs(account):
    a = await account("codewo")
    a.answer(500, 200)
    await a.publish()
    await a.server.tenant("standard", a.tenant)
    await a.retry()
    assert a.verifies(a.got[1], scheme="codewo")
    assert a.verifies(await a.send(), scheme="standard")


async def test_a_contract_that_reads_one_signature_gets_the_newest_secrets_alone(account):
    a = await account("codewo")
    new = (await a.act("rotate-secret"))["secret"]
    await a.server.tenant("safemarketing", a.tenant)
    assert a.verifies(await a.send(), new, scheme="safemarketing")


async def test_a_change_of_contract_that_an_endpoint_does_not_fit_changes_nothing(account):
    for fields in ({"headers": {"X-Key": "1"}}, {"event_types": ["invoice.paid"]}, {"algorithm": "ed25519"}):
        a = await account(**fields)
        problem = await a.call("PUT", "", {"contract": "codewo", "name": "New"}, expect=409)
        assert a.endpoint["id"] in problem["detail"]
        assert [(await a.call("GET"))[name] for name in ("contract", "name")] == ["standard", a.tenant]


async def test_a_refused_tenant_is_not_created(server):
    assert "codewo" in (await server.call("PUT", "typo", {"contract": "Codewo"}, expect=422))["detail"]
    await server.call("GET", "typo", expect=404)
    assert (await server.call("PUT", "%20typo", expect=422))["field"] == "tenant"


async def test_tenants_are_searched_in_any_case_and_without_accents(server, monkeypatch):
    monkeypatch.setattr("arauto.store.tenants._SEARCH_STEP", 2)
    for n, name in enumerate(["Padaria Central", "AÇÃO", "100%", "Norte", "Estação", "Fundacao"]):
        await server.call("PUT", f"z-{n}", {"name": name})

    async def found(search, **query):
        return [t["id"] for t in (await server.call("GET", "/v1/tenants", search=search, **query))["data"]]

    assert await found(" CENTRAL ") == ["z-0"]
    assert await found("ação") == await found("ACAO") == ["z-1", "z-4", "z-5"]
    assert await found("ação", limit=2) == ["z-1", "z-4"]
    assert (await found("%"), await found("Z-3"), await found("Sul")) == (["z-2"], ["z-3"], [])


async def test_environments_are_sealed_from_each_other(account, server):
    a = await account()
    id = await a.publish(idempotency_key="k")
    delivery, endpoint = await a.newest(), f"endpoints/{a.endpoint['id']}"
    own = await server.call("POST", "/v1/keys", {"role": "read"})
    await server.call("PUT", "/v1/event-types/only.here", {})
    key = (await create_for_environment(server.node.database, "staging", "test", 0)).key

    await a.call("POST", "events", a.sample(), key=key, expect=404)
    for path in ("/v1/tenants", "/v1/event-types"):
        assert (await server.call("GET", path, key=key))["data"] == []
    assert (await server.call("GET", "/v1/lookup", id=id, key=key))["data"] == []
    await server.call("DELETE", f"/v1/keys/{own['id']}", key=key, expect=404)

    await a.call("PUT", key=key, expect=201)
    for path in ("endpoints", "events", "deliveries"):
        assert (await a.call("GET", path, key=key))["data"] == []
    for path in (endpoint, f"{endpoint}/secret", f"events/{id}", f"deliveries/{delivery['id']}"):
        await a.call("GET", path, key=key, expect=404)
    for path in (f"{endpoint}/pause", f"{endpoint}/test", f"deliveries/{delivery['id']}/resend"):
        await a.call("POST", path, key=key, expect=404)
    published = await a.call("POST", "events", a.sample() | {"idempotency_key": "k"}, key=key)
    await a.call("DELETE", key=key)
    await server.do_chores()
    assert (published["duplicate"], a.ids, await a.states()) == (False, [id], ["delivered"])


async def test_a_tenants_key_reaches_no_other_and_a_reader_sees_no_secret(account, server):
    a, b = await account(headers={"X-Key": "hidden"}), await account()
    own, reader = [
        (await server.call("POST", "/v1/keys", {"role": role, "tenant_id": a.tenant}))["key"]
        for role in ("tenant", "read")
    ]
    await a.publish()
    await b.read(key=own, expect=403)
    await server.call("GET", "/v1/tenants", key=own, expect=403)
    await a.call("POST", "events", a.sample(), key=own, expect=403)
    await a.call("PUT", "", {"enabled": True}, key=own, expect=403)
    await a.read("secret", key=reader, expect=403)
    assert [(await a.read(key=key))["headers"]["X-Key"] for key in (own, reader)] == ["hidden", "***"]
    assert "hidden" not in str(await a.newest())
