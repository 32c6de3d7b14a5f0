from tests.records.rows import new_key, staging_key
from tests.support.marks import both_databases

pytestmark = both_databases


async def found(arauto, text, path="/v1/lookup", **options):
    page = await arauto.call("GET", path, id=text, **options)
    return [(match["kind"], match["id"], match["tenant_id"]) for match in page["data"]]


async def test_every_id_that_a_receiver_sees_is_found_as_people_paste_it(arauto, receiver):
    wanted = [("tenant", "Ação Ltda", "Ação Ltda")]
    await arauto.tenant(id="Ação Ltda")
    for contract in ("standard", "svix", "cortecloud", "safemarketing", "codewo"):
        await arauto.tenant(contract, id=contract)
        endpoint = await arauto.endpoint(receiver.url(), tenant=contract)
        wanted += [
            ("endpoint", endpoint["id"], contract),
            ("event", await arauto.publish(contract), contract),
        ]
    await arauto.drain()
    (delivery,) = await arauto.deliveries("codewo")
    resent = await arauto.call("POST", f"codewo/deliveries/{delivery['id']}/resend")
    test = await arauto.call("POST", f"{endpoint['path']}/test")
    (attempt_id,) = {r.headers.get("x-safemarketing-delivery") for r in receiver.requests} - {None}
    wanted += [
        ("delivery", delivery["id"], "codewo"),
        ("message", resent["message_id"], "codewo"),
        ("event", test["event_id"], "codewo"),
        ("attempt", attempt_id, "safemarketing"),
        ("tenant", "codewo", "codewo"),
    ]
    staging, outsider = await staging_key(arauto), await new_key(arauto, "tenant", "svix")
    for match in wanted:
        id = match[1]
        for text in (id, f" {id.upper()}\n", f"\u200b{id.lower()}\xa0", f'"{id}",', f"{id[:9]}\n{id[9:]}"):
            assert await found(arauto, text) == [match], text
        assert await found(arauto, id, key=staging) == []
        assert await found(arauto, id, key=outsider) == ([match] if match[2] == "svix" else [])

    (event,) = (await arauto.call("GET", "codewo/lookup", id=delivery["event_id"]))["data"]
    assert [each["id"] for each in event["deliveries"]] == [resent["id"], delivery["id"]]
    assert await found(arauto, delivery["id"], "svix/lookup") == []
    await arauto.call("GET", "codewo/lookup", id="1", key=outsider, expect=403)
    await arauto.call("GET", "/v1/lookup", id="1", key=await new_key(arauto, "publish"), expect=403)
    for junk in ("9" * 30, "%", "msg_", "' OR 1=1 --", "#"):
        assert await found(arauto, junk) == []
    for refused in (" ", "x" * 600):
        await arauto.call("GET", "/v1/lookup", id=refused, expect=422)


async def test_the_audit_log_says_who_changed_what(arauto, receiver):
    await arauto.tenant(id="other")
    endpoint = await arauto.endpoint(receiver.url())
    key = await arauto.call("POST", "/v1/keys", {"role": "tenant", "tenant_id": "acme"})
    rotated = await arauto.call("POST", f"{endpoint['path']}/rotate-secret", key=key["key"])

    first = await arauto.call("GET", "acme/audit", key=key["key"], limit=3)
    rest = await arauto.call("GET", "acme/audit", cursor=first["next_cursor"])
    entries = first["data"] + rest["data"]
    assert [(entry["actor"], entry["subject"]) for entry in entries] == [
        (key["id"], endpoint["id"]),
        ("ARAUTO_API_KEY", key["id"]),
        ("ARAUTO_API_KEY", endpoint["id"]),
        ("ARAUTO_API_KEY", "acme"),
    ]
    assert not any(secret in str(entries) for secret in (rotated["secret"], endpoint["secret"], key["key"]))
    created = await arauto.call("GET", "/v1/audit", action="tenant.created")
    assert [entry["tenant_id"] for entry in created["data"]] == ["acme", "other"]
    for path in ("/v1/audit", "other/audit"):
        await arauto.call("GET", path, key=key["key"], expect=403)
    elsewhere = await arauto.call("GET", "/v1/audit", key=await staging_key(arauto))
    assert [entry["action"] for entry in elsewhere["data"]] == ["key.created"]
