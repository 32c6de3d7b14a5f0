import json
import re
from pathlib import Path

import pytest
import standardwebhooks

from arauto.cli.import_files import Plan
from arauto.errors import Invalid
from tests.support.api import ATTRIBUTES, instant
from tests.support.marks import both_databases

SECRET = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtMQ=="
OTHER = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtMg=="
URL = "https://127.0.0.1:1/hook"
CLEAN = f"""tenant,tenant_name,id,url,event_types,secret,state,rate_limit
007,Ação,ep1,{URL},"a.b,c.d",{SECRET},paused,0.5
007,Ação,,{URL}2,*,{OTHER},active,
8,,,,,,,
"""


def plan_of(tmp_path, text, encoding="utf-8", ignored=()):
    (path := tmp_path / "rows").write_bytes(text.encode(encoding))
    plan = Plan(ignored)
    plan.add_file(path, encoding)
    return plan


def as_json(indent):
    first = {"id": "ep1", "url": URL, "eventTypes": ["a.b", "c.d"], "secret": SECRET, "state": "paused"}
    second = {"url": URL + "2", "event_types": "*", "secret": OTHER, "state": "active", "name": None}
    tenants = [{"id": "007", "name": "Ação", "endpoints": [first | {"rate_limit": "0.5"}, second]}, {"id": 8}]
    return json.dumps({"tenants": tenants} if indent else tenants, indent=indent)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.5", "0,5"),
        CLEAN.replace(",", "\t").replace('"a.b\tc.d"', "{a.b,c.d}"),
        "Webhooks, exported today\n\n" + CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("tenant,tenant_name,id,url,event_types", "Tenant ID, Tenant Name ,ID,URL,Event Types"),
        CLEAN.replace("007", '="007"').replace("8,,,", "8,NULL,\\N,").replace("paused", " Disabled "),
        CLEAN.replace(',"a.b,c.d",', ', "a.b, c.d" ,'),
        as_json(None),
        as_json(2),
    ],
)
def test_files_are_read_as_people_save_them(tmp_path, text):
    plan = plan_of(tmp_path, text)
    assert plan.faults == []
    assert plan.tenants == {"007": {"id": "007", "name": "Ação"}, "8": {"id": "8"}}
    first = {"id": "ep1", "url": URL, "event_types": ["a.b", "c.d"], "secret": SECRET, "state": "paused"}
    second = {"url": URL + "2", "event_types": None, "secret": OTHER, "state": "active"}
    assert plan.endpoints == [{"tenant": "007", "rate_limit": 0.5, **first}, {"tenant": "007", **second}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("*", ""), "line 3: event_types is blank"),
        (CLEAN.replace("*", "{}"), "line 3: event_types is blank"),
        (f"tenant,url\na,{URL}", "line 2: event_types is blank"),
        (f'[\n{{"tenant":"a","url":"{URL}","event_types":null}}]', "line 2: event_types is blank"),
        (CLEAN.replace('"a.b,c.d"', "a.b,c.d"), "line 2: a cell has no heading"),
        (CLEAN.replace('c.d"', "c.d"), "line 2: a quote is not closed"),
        (CLEAN.replace("Ação,ep1", '"A\nB",ep1'), "line 4: an earlier row gives the tenant 007 another name"),
        (CLEAN.replace("ep1", "1.23457E+11"), "line 2: id: a spreadsheet has rounded"),
        (CLEAN.replace("0.5", "1.000"), "line 2: rate_limit: 1.000 can be read in two ways"),
        (CLEAN.replace("event_types", "event_typs"), "no column 'event_typs'. Is it event_types?"),
        (CLEAN.replace("state", "Enabled"), "Is it state or tenant_enabled?"),
        (CLEAN.replace("state", "Secret"), "secret and Secret are the same column"),
        (CLEAN.replace("8,", ",x"), "line 4: the row names no tenant"),
        (CLEAN + "(3 rows)", "line 5: this is not a row"),
        ('[{"tenant":"a"},\n{"rate_limit":NaN}]', "line 2: this object has NaN"),
        (CLEAN.partition("\n")[2], "there is no header"),
        ('{"tenant":"a",\n"tenant":"b"}', "line 1: this object has the same key twice"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, cause):
    try:
        faults = plan_of(tmp_path, text).faults
    except Invalid as refusal:
        faults = [str(refusal)]
    assert len(faults) == 1 and cause in faults[0]


def test_a_column_can_be_one_key_of_an_object(tmp_path):
    header = "tenant,Attributes.Company Id,attributes.myKey,url,event_types,headers.X-Token,Created By.Email"
    plan = plan_of(tmp_path, f"{header}\na,7,x,{URL},*,007,a@b\n")
    assert plan.tenants["a"]["attributes"] == {"company_id": "7", "myKey": "x"}
    (endpoint,) = plan.endpoints
    assert (endpoint["headers"], endpoint["created_by"]) == ({"X-Token": "007"}, {"email": "a@b"})


async def state_of(arauto):
    """All that an import can touch. The audit log would show a change that came to nothing."""
    tenants = (await arauto.call("GET", "/v1/tenants"))["data"]
    endpoints = [(await arauto.call("GET", f"{tenant['id']}/endpoints"))["data"] for tenant in tenants]
    return tenants, endpoints, await arauto.call("GET", "/v1/audit")


@both_databases
async def test_an_import_is_all_or_nothing_and_twice_changes_nothing(arauto, receiver, run, ask, tmp_path):
    clean = CLEAN.replace(URL, receiver.url())
    empty = await state_of(arauto)
    assert "Endpoints: 2 created" in (await run("import", "-", "--dry-run", input=clean)).stdout
    bad = clean + f"9,,,ftp://127.0.0.1/,*,{SECRET},,\n007,,ep1,{URL},*,{SECRET},,\n9,,,{URL},*,,,\n"
    errors = (await run("import", "-", input=bad, status=1)).errors.splitlines()
    assert [line[:9] for line in errors] == ["-, line 5", "-, line 6", "-, line 7", "Nothing w"]
    assert "same endpoint" in errors[1] and "no secret" in errors[2]
    assert await state_of(arauto) == empty

    (tmp_path / "old.csv").write_bytes(clean.encode("cp1252"))
    assert "line 2: this is not UTF-8" in (await run("import", "old.csv", status=1)).errors
    assert "Tenants: 2 created" in (await run("import", "old.csv", "--encoding", "cp1252")).stdout
    imported = await state_of(arauto)
    assert "Endpoints: 0 created, 0 changed, 2 unchanged" in (await run("import", "-", input=clean)).stdout
    assert await state_of(arauto) == imported

    await run("publish", "--tenant", "007", "--type", "a.b", "--data", "{}")
    (report,) = await ask("import", "-", input=clean.replace("paused", "active").replace("Ação", "B"))
    assert [each["outcome"] for each in report["tenants"] + report["endpoints"]] == [
        "changed",
        "unchanged",
    ] * 2
    for path, secret in (("/hook", SECRET), ("/hook2", OTHER)):
        (request,) = await receiver.wait(path=path)
        standardwebhooks.Webhook(secret).verify(request.body, request.headers)

    await arauto.call("POST", "007/endpoints/ep1/rotate-secret", {"overlap": 0})
    errors = (await run("import", "-", input=clean.replace("*", "a.b"), status=1)).errors
    assert "line 2: The endpoint ep1 has another secret" in errors
    assert "line 3: The endpoint ep_" in errors and "with other event types" in errors

    new = f"tenant,url,event_types,notes\n8,{URL},*,old\n"
    (report,) = await ask("import", "-", "--new-secrets", "--ignore", "Notes", input=new)
    (made,) = report["endpoints"]
    assert made["secret"] == (await arauto.call("GET", f"8/endpoints/{made['id']}/secret"))["secret"]


@both_databases
async def test_rows_that_change_many_govern_the_next_publish(arauto, receiver):
    async def imported(path, expect=200, **tenant):
        tenants = [{"id": f"t{n}", "name": f"{path} {n}", **tenant} for n in range(3)]
        endpoints = [
            {"tenant": f"t{n % 3}", "id": f"e{n}", "url": receiver.url(f"/{path}/{n}"), "secret": SECRET}
            | {"headers": {"X-N": path * n or "0"}}
            for n in range(6)
        ]
        await arauto.call("POST", "/v1/imports", {"tenants": tenants, "endpoints": endpoints}, expect=expect)

    await imported("old")
    await arauto.publish("t1")
    await arauto.drain()
    await arauto.advance("1s")
    before = await state_of(arauto)
    await imported("new", 422, contract="cortecloud", attributes=ATTRIBUTES)
    assert await state_of(arauto) == before

    await imported("new", contract="svix")
    tenants, endpoints, audit = await state_of(arauto)
    assert [(each["name"], each["contract"]) for each in tenants] == [(f"new {n}", "svix") for n in range(3)]
    assert {instant(each["updated_at"]) for each in (*tenants, *endpoints[0])} == {arauto.clock.now()}
    changes = [(each["action"], each["subject"]) for each in audit["data"][8::-1]]
    assert changes[:3] == [("tenant.changed", f"t{n}") for n in range(3)]
    assert sorted(changes[3:]) == [("endpoint.changed", f"e{n}") for n in range(6)]
    await arauto.publish("t1")
    for n in (1, 4):
        (request,) = await receiver.wait(path=f"/new/{n}")
        assert request.headers["x-n"] == "new" * n and "svix-id" in request.headers
        standardwebhooks.Webhook(SECRET).verify(request.body, request.headers)


async def test_the_route_names_each_bad_row_and_states_its_limit(start_server):
    arauto = await start_server(max_endpoints=2)
    rows = [{"tenant": "a", "url": f"{URL}{n}", "secret": SECRET} for n in range(3)]
    body = {
        "tenants": [{"id": "a"}, {"id": "b", "contract": "nope"}],
        "endpoints": [*rows, rows[0] | {"tenant": "c"}],
    }
    problem = await arauto.call("POST", "/v1/imports", body, expect=422)
    assert [each["field"] for each in problem["errors"]] == [
        "tenants.1.contract",
        "endpoints.2",
        "endpoints.3.tenant",
    ]
    problem = await arauto.call("POST", "/v1/imports", {"endpoints": [7, {"tenant": "a"}]}, expect=422)
    assert [each["field"] for each in problem["errors"]] == ["endpoints.0", "endpoints.1.url"]
    problem = await arauto.call("POST", "/v1/imports", {"endpoints": [{}] * 10_001}, expect=413)
    assert "10000 endpoints" in problem["detail"]
    key = (await arauto.call("POST", "/v1/keys", {"role": "publish"}))["key"]
    await arauto.call("POST", "/v1/imports", {}, key=key, expect=403)
    assert (await arauto.call("GET", "/v1/tenants"))["data"] == []


async def test_the_files_in_the_docs_are_taken(arauto, run):
    def example(page, kind):
        text = (Path(__file__).parents[2] / "docs" / page).read_text()
        return re.search(rf"```{kind}\n(.*?)```", text, re.DOTALL)[1]

    rows = re.sub(r"\w+\.acme\.example", "127.0.0.1:1", example("cli.md", "csv"))
    assert "Endpoints: 2 created" in (await run("import", "-", "--dry-run", input=rows)).stdout
    for page, tenant in (("cli.md", "acme"), ("migrating.md", "7")):
        await arauto.tenant(id=tenant)
        assert (await run("publish", input=example(page, "json"))).stdout.startswith("1 published")


@pytest.mark.parametrize(
    ("cell", "channels"),
    [
        ('["S\\u00e3o Paulo", "a,b"]', ["São Paulo", "a,b"]),
        ('{"São Paulo",7}', ["São Paulo", "7"]),
        ("['São Paulo', \"d'Ávila\"]", ["São Paulo", "d'Ávila"]),
        ("São Paulo; d'Ávila|x\ny,", ["São Paulo", "d'Ávila", "x", "y"]),
        ('"São Paulo"', ["São Paulo"]),
        ("[São Paulo]", ["São Paulo"]),
        ("eu", ["eu"]),
        ("*", None),
        ("{}", []),
    ],
)
def test_a_channel_keeps_its_spaces(tmp_path, cell, channels):
    row = {"tenant": "acme", "url": URL, "event_types": "*", "channels": cell}
    assert plan_of(tmp_path, json.dumps(row)).endpoints[0]["channels"] == channels


@pytest.mark.parametrize("cell", ["eu us", "eu\tus"])
def test_channels_that_only_a_space_divides_are_not_guessed(tmp_path, cell):
    (fault,) = plan_of(tmp_path, f"tenant,url,event_types,channels\nacme,{URL},*,{cell}\n").faults
    assert f"line 2: channels: {cell!r} may be one channel or several" in fault


async def test_a_bad_tenant_is_named_by_the_field_that_gave_it(arauto):
    refusal = await arauto.call("POST", "/v1/imports", {"tenants": [{"id": "a/b"}]}, expect=422)
    assert refusal["field"] == "tenants.0.id"
