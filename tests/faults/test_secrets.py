"""Plants credentials, makes them travel and fail, and then looks for them wherever Arauto writes."""

import asyncio
import signal
import socket
from base64 import b64decode, b64encode
from contextlib import closing
from pathlib import Path

from tests.sender.servers import Receiver as RawReceiver
from tests.support.api import API_KEY, SECRET_KEY
from tests.support.marks import both_databases
from tests.support.receiver import Answer
from tests.support.waiting import until

SECRET = "whsec_" + b64encode(b"the planted signing secret 01234").decode()
PLANTED = {
    "header": "planted-header-value",
    "password": "planted-url-password",
    "client key": "planted-client-key",
    "client secret": "planted-oauth-secret",
    "access token": "planted-access-token",
}
# Stored in the clear, to show that the search reaches what was written.
CANARY = "not-a-secret-at-all"


def forms_of(secret):
    return [secret.encode(), secret.encode().hex().encode(), b64encode(secret.encode())[:-4]]


def stored(database, request):
    """Every file of the database, with its write-ahead log."""
    if "://" not in database:
        files = [Path(database + suffix) for suffix in ("", "-wal", "-shm")]
    else:
        cluster = request.getfixturevalue("cluster")
        cluster.query("CHECKPOINT")
        folder = cluster.folder / "data" / cluster.query("SELECT pg_relation_filepath('events')", database)
        wal = (
            cluster.folder / "data" / "pg_wal" / cluster.query("SELECT pg_walfile_name(pg_current_wal_lsn())")
        )
        files = [*folder.parent.iterdir(), wal, cluster.folder / "log"]
    return b"".join(file.read_bytes() for file in files)


@both_databases
async def test_a_planted_secret_is_found_nowhere(start_process, receiver, database, monkeypatch, request):
    with closing(RawReceiver()) as collector, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url(""))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        arauto = await start_process(log_level="debug")
        seen, secrets = {}, [SECRET, SECRET[6:], API_KEY, SECRET_KEY, *PLANTED.values()]
        url = receiver.url().replace("://", f"://user:{PLANTED['password']}@")
        headers = {"X-Token": PLANTED["header"]}
        oauth = {
            "token_url": receiver.url("/token"),
            "client_id": "id",
            "client_secret": PLANTED["client secret"],
        }
        receiver.answer(
            Answer(200, b'{"access_token":"%b"}' % PLANTED["access token"].encode()), path="/token"
        )
        receiver.answer(lambda got: Answer(410, f"{CANARY} {got.headers}".encode()))

        await arauto.tenant()
        await arauto.tenant("cortecloud", "saw")
        first = await arauto.endpoint(url, secret=SECRET, headers=headers)
        await arauto.endpoint(receiver.url(), oauth=oauth, headers=headers)
        await arauto.endpoint(
            f"https://user:{PLANTED['password']}@127.0.0.1:{closed.getsockname()[1]}/", headers=headers
        )
        keyed = await arauto.endpoint(
            receiver.url(),
            "saw",
            client_key=PLANTED["client key"],
            event_types=[arauto.sample("saw")["type"]],
        )
        reader = (await arauto.call("POST", "/v1/keys", {"role": "read"}))["key"]
        link = (await arauto.call("POST", "acme/portal-links", {"role": "view"}))["token"]
        rotated = await arauto.call("POST", f"{first['path']}/rotate-secret")
        svix = await arauto.http.post(
            "/api/v1/app/acme/endpoint", json={"url": url, "disabled": True}, headers={"Idempotency-Key": "1"}
        )
        secrets += [
            keyed["secret"],
            rotated["secret"],
            reader,
            link,
            b64encode(f"user:{PLANTED['password']}".encode()).decode(),
        ]
        secrets.append((await arauto.call("GET", f"acme/endpoints/{svix.json()['id']}/secret"))["secret"])
        await arauto.call("POST", f"{first['path']}/test")
        await arauto.publish(data={"note": CANARY})
        await arauto.publish("saw")

        async def all_tried():
            found = await arauto.deliveries() + await arauto.deliveries("saw")
            return sum(delivery["attempt_count"] > 0 for delivery in found) == 5

        await until(all_tried)
        assert all(PLANTED[name] in str(receiver.requests) for name in ("header", "access token"))

        for n, (path, body) in enumerate(
            [
                ("/v1/tenants/acme/endpoints", {"url": url.replace("https", "ftp")}),
                ("/v1/tenants/acme/endpoints", {"url": url.replace("127.0.0.1", "a..b")}),
                (
                    "/v1/tenants/acme/endpoints",
                    {"url": url, "headers": {"X-Token": f"{PLANTED['header']}\r\n" * 2}},
                ),
                ("/v1/tenants/acme/endpoints", {"url": url, "headers": [PLANTED["header"]]}),
                ("/v1/tenants/acme/endpoints", {"url": url, "secret": f"{SECRET}!"}),
                ("/v1/tenants/acme/endpoints", {"url": url, "client_key": PLANTED["client key"]}),
                ("/v1/tenants/acme/endpoints", {"url": url, "oauth": oauth | {"token_url": "?"}}),
                ("/v1/imports", {"endpoints": [{"tenant": "acme", "url": [url], "secret": SECRET}]}),
                ("/api/v1/app/acme/endpoint", {"url": url, "secret": [SECRET]}),
                ("/api/v1/app/acme/endpoint", {"secret": SECRET, "headers": headers}),
            ]
        ):
            response = await arauto.http.post(path, json=body)
            assert response.is_client_error, body
            seen[f"refusal {n}"] = response.content

        paths = ["/metrics", "/v1/audit", "/api/v1/app/acme/endpoint"]
        for tenant in ("acme", "saw"):
            paths += [f"/v1/tenants/{tenant}/{each}" for each in ("notices", "endpoints", "events")]
            paths += [
                f"/v1/tenants/{tenant}/deliveries/{each['id']}" for each in await arauto.deliveries(tenant)
            ]
        paths += [
            "/portal/",
            "/portal/deliveries.csv",
            *(f"/portal/deliveries/{d['id']}" for d in await arauto.deliveries()),
        ]
        for path in paths:
            key = link if path.startswith("/portal") else reader
            seen[path] = (
                (await arauto.http.get(path, headers={"Authorization": f"Bearer {key}"}))
                .raise_for_status()
                .content
            )
        assert b"endpoint.paused" in seen["/v1/tenants/acme/notices"]

        seen["database"] = await asyncio.to_thread(stored, database, request)
        arauto.signal(signal.SIGTERM)
        assert await arauto.wait() == 0
        seen["traces"] = b"".join(each.body for each in collector.requests)
        seen["log"] = arauto.log.encode()

    assert CANARY.encode() in seen["database"] and first["id"].encode() in seen["traces"] and seen["log"]
    forms = [(secret, form) for secret in secrets for form in forms_of(secret)] + [
        (SECRET, b64decode(SECRET[6:]))
    ]
    assert [(place, secret) for place, text in seen.items() for secret, form in forms if form in text] == []
