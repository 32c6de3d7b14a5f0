from arauto.service import event_types
from arauto.service.access import Caller
from tests.records.rows import new_key, staging_key
from tests.support.marks import both_databases

PAID = "/v1/event-types/order.paid"
SCHEMA = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}


def names(page):
    return [each["name"] for each in page["data"]]


@both_databases
async def test_a_type_governs_publishing_from_its_answer_on(arauto, receiver):
    endpoint = await arauto.endpoint(receiver.url())
    bad = {"type": "order.paid", "data": {"total": "ten"}}
    form = {"label": {"en": "Paid", "pt_br": " Pago "}, "group": "Orders", "schema": SCHEMA}
    made = await arauto.call("PUT", PAID, form, expect=201)
    assert (made["label"], made["group"]) == (
        {"en": "Paid", "pt-BR": "Pago"},
        {"en": "Orders", "pt-BR": "Orders"},
    )
    assert (await arauto.call("POST", "acme/events", bad, expect=422))["field"] == "data.total"

    changed = await arauto.http.put(PAID, content=b'{"example": {"z": 1,\n "total": 1.10}, "group": null}')
    assert changed.status_code == 200
    assert (changed.json()["schema"], changed.json()["group"]) == (SCHEMA, {})
    await arauto.call("POST", f"{endpoint['path']}/test", {"type": "order.paid"})
    assert b'"data":{"z":1,"total":1.10}' in receiver.requests[0].body
    assert await arauto.call("GET", PAID) == changed.json()

    staging = await staging_key(arauto)
    await arauto.call("GET", PAID, key=staging, expect=404)
    await arauto.call("DELETE", PAID, key=staging, expect=404)
    await arauto.call("PUT", "acme", {}, key=staging)
    await arauto.call("POST", "acme/events", bad, key=staging, expect=202)

    await arauto.call("DELETE", PAID, expect=204)
    await arauto.call("POST", "acme/events", bad, expect=202)
    log = await arauto.call("GET", "/v1/audit", subject="order.paid")
    assert [entry["action"] for entry in log["data"]] == [
        "event_type.deleted",
        "event_type.changed",
        "event_type.created",
    ]


async def test_a_bad_definition_is_refused_and_changes_nothing(arauto):
    before = await arauto.call("PUT", PAID, {"schema": SCHEMA, "example": {"total": 1}})
    for form, status, field in [
        ({"example": {"total": "ten"}}, 422, "example.total"),
        ({"schema": {"required": ["other"]}}, 422, "example.other"),
        ({"schema": {"type": "thing"}}, 422, "schema"),
        ({"schema": {"$ref": "other.json"}}, 422, "schema"),
        ({"label": {"fr": "Payé"}}, 422, "label"),
        ({"example": {"total": 1, "text": "x" * 200_000}}, 413, "example"),
        ({"colour": "red"}, 422, "colour"),
    ]:
        assert (await arauto.call("PUT", PAID, form, expect=status))["field"] == field
    assert (await arauto.call("PUT", "/v1/event-types/order paid", {}, expect=422))["field"] == "name"
    await arauto.call("PUT", PAID, {}, key=await new_key(arauto, "read"), expect=403)
    assert await arauto.call("GET", PAID) == before

    deep = {"type": "string"}
    for _ in range(20):
        deep = {"type": "object", "properties": {"inner": deep}}
    assert (await arauto.call("PUT", "/v1/event-types/orders/create", {"schema": deep}))["schema"] == deep


@both_databases
async def test_a_tenants_catalog_is_its_contracts_and_the_open_one(start_server):
    arauto, other = await start_server(), await start_server(role="api")
    await arauto.tenant()
    await arauto.tenant("codewo", id="closed")
    await arauto.call("PUT", PAID, {"example": {"total": 1}, "metadata": {"team": "billing"}})
    await arauto.call("PUT", "/v1/event-types/order.old", {"archived": True})
    await arauto.call("PUT", "/v1/event-types/Zebra", {})

    first = await other.call("GET", "/v1/event-types", limit=2)
    rest = await other.call("GET", "/v1/event-types", cursor=first["next_cursor"])
    assert names(first) + names(rest) == ["Zebra", "order.old", "order.paid"]
    assert names(await other.call("GET", "/v1/event-types", archived=True)) == ["order.old"]
    await arauto.publish(type="order.old")

    key = await new_key(arauto, "tenant", "acme")
    own = await arauto.call("GET", "acme/event-types", key=key)
    assert (names(own), own["data"][1]["metadata"]) == (["Zebra", "order.paid"], {})
    for path in ("/v1/event-types", "closed/event-types", "/v1/contracts"):
        await arauto.call("GET", path, key=key, expect=403)
    paid = (await event_types.catalog(arauto.node, Caller("production", "admin", "test"), "acme"))[1]
    assert (paid.label["pt-BR"], paid.description["en"], paid.example) == ("order.paid", "", b'{"total":1}')

    contracts = {each["name"]: each for each in (await arauto.call("GET", "/v1/contracts"))["data"]}
    closed = names(await arauto.call("GET", "closed/event-types"))
    assert len(closed) == 11
    assert closed == sorted(contracts["codewo"]["event_types"])
    assert [name for name, each in contracts.items() if each["default"]] == ["standard"]
    assert contracts["safemarketing"]["attributes"] == {"store_code": "text"}


async def test_a_test_with_no_type_sends_one_that_the_endpoint_wants(arauto, receiver):
    async def sent(event_types):
        endpoint = await arauto.endpoint(receiver.url(), event_types=event_types)
        await arauto.call("POST", f"{endpoint['path']}/test")
        return receiver.requests[-1].json["type"], receiver.requests[-1].json["data"]

    await arauto.call("PUT", "/v1/event-types/order.archived", {"example": {"old": 1}, "archived": True})
    await arauto.call("PUT", "/v1/event-types/order.created", {})
    assert (await sent(["order.*"]))[0] == "order.created"

    await arauto.call("PUT", PAID, {"example": {"total": 1}})
    assert await sent(["order.*"]) == ("order.paid", {"total": 1})
    assert (await sent(None))[0] == (await sent(["*"]))[0] == "webhook.test"
    assert await sent(["order.*", "order.archived"]) == ("order.archived", {"old": 1})
    assert (await sent(["lead.*"]))[0] == "webhook.test"
