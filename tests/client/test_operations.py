import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from typing import get_type_hints
from uuid import UUID

import pytest

from arauto.client import Client, fields
from arauto.errors import Conflict, Forbidden, Invalid, NotFound, SetupError, Unauthorized

LONG_AGO = datetime(2020, 1, 1, tzinfo=timezone(timedelta(hours=3)))
SOON = datetime(2200, 1, 1, tzinfo=UTC)
TENANT = "loja 1?#ç"


async def endpoints_life(client, receiver):
    made = await client.create_endpoint(TENANT, receiver.url(), name="ERP", created_by={"id": 7})
    assert made.secret == (await client.get_secret(TENANT, made.id)).secret
    assert (await client.rotate_secret(TENANT, made.id, overlap="1h")).secret != made.secret
    assert (await client.update_endpoint(TENANT, made.id, name=None, max_concurrency=3)).name == ""
    assert (await client.pause_endpoint(TENANT, made.id)).state == "paused"
    assert (await client.resume_endpoint(TENANT, made.id)).state == "active"
    assert (await client.get_endpoint(TENANT, made.id)).max_concurrency == 3
    assert (await client.test_endpoint(TENANT, made.id)).ok
    other = await client.create_endpoint(TENANT, receiver.url("/other"))
    assert [each.id for each in await client.list_endpoints(TENANT, page_size=1)] == [made.id, other.id]
    assert await client.delete_endpoint(TENANT, other.id) is None
    return made.id


async def events_life(client, arauto, receiver, endpoint):
    data = {"total": Decimal("19.90"), "id": UUID(int=1), "at": SOON}
    first = await client.publish(TENANT, "order.paid", data, occurred_at=LONG_AGO)
    many = await client.publish_many(
        {"tenant": TENANT, "type": "order.paid", "data": {"n": n}} for n in (1, 2)
    )
    await arauto.drain()
    wire = b'{"total":19.90,"id":"00000000-0000-0000-0000-000000000001","at":"2200-01-01T00:00:00Z"}'
    assert any(wire in request.body for request in receiver.requests)
    ids = [first.id, *(each.id for each in many)]
    filters = {"type": "order.paid", "since": LONG_AGO, "until": SOON}
    assert [event.id for event in await client.list_events(TENANT, page_size=2, **filters)] == ids
    feed = await client.read_feed(TENANT)
    assert (await client.read_feed(TENANT, feed.next_cursor)).data == []
    event = await client.get_event(TENANT, first.id)
    assert (str(event.data["total"]), event.occurred_at) == ("19.90", LONG_AGO)

    filters |= {"endpoint_id": endpoint, "state": "delivered"}
    deliveries = await client.list_deliveries(TENANT, page_size=2, **filters)
    assert [each.event_id for each in deliveries] == ids[::-1]
    (delivery,) = await client.list_deliveries(TENANT, event_id=first.id)
    assert (await client.get_delivery(TENANT, delivery.id)).attempts[0].status_code == 200
    assert (await client.resend_delivery(TENANT, delivery.id)).event_id == first.id
    recovery = await client.recover_endpoint(TENANT, endpoint, since=LONG_AGO)
    await arauto.do_chores()
    assert (await client.get_recovery(TENANT, endpoint, recovery.id)).state == "done"
    assert [each.id for each in await client.list_recoveries(TENANT, endpoint)] == [recovery.id]
    for within in (None, TENANT):
        assert [match.kind for match in await client.look_up(first.id, within)] == ["event"]
    assert (await client.erase_event(TENANT, first.id)).erased


async def notices_life(client, arauto, receiver, endpoint):
    receiver.answer(410)
    await client.publish(TENANT, "order.paid", {})
    await arauto.drain()
    filters = {"kind": "endpoint.paused", "endpoint_id": endpoint, "recipient_id": 7}
    (notice,) = await client.list_notices(TENANT, unread=True, **filters)
    assert (await client.mark_notice_read(TENANT, notice.id)).read_at
    await client.mark_notices_read(TENANT)
    assert await client.list_notices(TENANT, unread=True) == []
    for within in (None, TENANT):
        (entry,) = await client.list_audit(within, action="secret.rotated", subject=endpoint)
        assert entry.tenant_id == TENANT


async def catalog_life(client):
    assert (await client.put_event_type("orders/paid", schema={"type": "object"}, label="Paid")).schema
    assert (await client.get_event_type("orders/paid")).name == "orders/paid"
    assert [each.name for each in await client.list_event_types(archived=False)] == ["orders/paid"]
    assert "orders/paid" in [each.name for each in await client.list_tenant_event_types(TENANT)]
    await client.delete_event_type("orders/paid")
    assert [each.name for each in await client.list_contracts(page_size=4) if each.default] == ["standard"]


async def test_the_client_drives_every_operation_in_the_document(arauto, receiver, connect):
    client = connect(arauto.url, arauto.key, parse_float=Decimal)
    await client.check_health()
    await client.check_readiness()
    assert "# TYPE" in await client.read_metrics()
    assert (await client.put_tenant(TENANT, name="Loja")).id == TENANT
    assert (await client.get_tenant(TENANT)).name == "Loja"
    report = await client.import_rows(tenants=[{"id": 42}])
    assert [(each.id, each.outcome) for each in report.tenants] == [("42", "created")]
    assert [each.id for each in await client.list_tenants(page_size=1)] == ["42", TENANT]
    assert [each.id for each in await client.list_tenants(search="loja")] == [TENANT]
    endpoint = await endpoints_life(client, receiver)
    await events_life(client, arauto, receiver, endpoint)
    await notices_life(client, arauto, receiver, endpoint)
    await catalog_life(client)
    assert (await client.create_portal_link(TENANT, "view", locale="pt-BR")).url.startswith(arauto.url)
    await client.end_portal_links(TENANT)
    key = await client.create_key("read", tenant_id=42)
    assert (await client.revoke_key(key.id)).revoked_at
    assert key.id in [each.id for each in await client.list_keys()]
    await client.delete_tenant(42)
    assert [each.id for each in await client.list_tenants()] == [TENANT]

    lacking = []
    for template, operations in (await arauto.call("GET", "/openapi.json"))["paths"].items():
        pattern = re.compile(re.sub(r"\{\w+\}", "[^/]+", template) + r"(\?.*)?")
        for method, operation in operations.items():
            sent = [
                request
                for request in client.sent
                if request.method == method.upper() and pattern.fullmatch(request.url.raw_path.decode())
            ]
            takes = {each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"}
            unused = takes - {"cursor"} - {name for request in sent for name in request.url.params}
            if not sent or unused:
                lacking.append(f"{method} {template} {sorted(unused)}")
    assert lacking == []


async def test_the_typed_fields_are_those_of_the_document(arauto):
    schemas = (await arauto.call("GET", "/openapi.json"))["components"]["schemas"]
    for kind, name, positional in [
        (fields.NewEvent, "Draft", []),
        (fields.TenantFields, "TenantForm", []),
        (fields.EndpointFields, "EndpointForm", ["url"]),
        (fields.EndpointChange, "EndpointChange", []),
        (fields.RotationFields, "RotationForm", []),
        (fields.OAuth, "OAuthForm", []),
        (fields.Person, "PersonForm", []),
        (fields.EventTypeFields, "EventTypeForm", []),
        (fields.PortalLinkFields, "PortalLinkForm", ["role"]),
        (fields.TenantRow, "TenantRow", []),
        (fields.EndpointRow, "EndpointRow", []),
    ]:
        assert {*get_type_hints(kind), *positional} == set(schemas[name]["properties"]), name


async def test_a_refusal_is_the_servers_own_error(arauto, connect):
    client = connect(arauto.url, arauto.key)
    with pytest.raises(NotFound, match=r"no tenant '\{x\}'"):
        await client.publish("{x}", "a", {})
    await client.put_tenant("acme")
    with pytest.raises(Invalid) as refusal:
        await client.publish("acme", "a", {}, occurred_at=datetime.fromisoformat("2026-01-01"))
    assert refusal.value.field == "occurred_at"
    first = await client.publish("acme", "a", {"n": 1}, idempotency_key=UUID(int=5))
    again = await client.publish("acme", "a", {"n": 1}, idempotency_key=UUID(int=5))
    assert (again.id, again.duplicate) == (first.id, True)
    with pytest.raises(Conflict):
        await client.publish("acme", "a", {"n": 2}, idempotency_key=UUID(int=5))
    with pytest.raises(Forbidden):
        await connect(arauto.url, (await client.create_key("publish")).key).list_tenants()
    for key, cause in [("", "set ARAUTO_API_KEY"), ("wrong é", "not valid"), ("a\nb", "one line")]:
        with pytest.raises(Unauthorized, match=cause):
            await connect(arauto.url, key).list_tenants()

    # Each of these would otherwise reach another operation, such as deleting the tenant.
    before = len(client.sent)
    for id in ["", "..", None, "x/../.."]:
        with pytest.raises(Invalid, match="is not an id"):
            await client.delete_endpoint("acme", id)
    assert len(client.sent) == before


def test_the_url_comes_from_the_environment(monkeypatch):
    def url(given=None):
        return Client(given, http=object()).url

    assert url() == "http://127.0.0.1:8750"
    monkeypatch.setenv("ARAUTO_LISTEN", "0.0.0.0:9000")
    assert url() == "http://127.0.0.1:9000"
    monkeypatch.setenv("ARAUTO_URL", " https://127.0.0.1/hooks/v1/ ")
    assert url() == "https://127.0.0.1/hooks"
    with pytest.raises(SetupError, match="ARAUTO_URL"):
        url("localhost:8750")


def test_importing_the_client_loads_no_server_library():
    code = "import sys, arauto.client; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    server = {
        "fastapi",
        "starlette",
        "pydantic",
        "uvicorn",
        "uvloop",
        "pycurl",
        "apsw",
        "asyncpg",
        "cryptography",
    }
    assert not server & set(loaded)
    own = {name.split(".")[1] for name in loaded if name.startswith("arauto.")}
    assert own == {"client", "encoding", "errors", "version", "views"}
