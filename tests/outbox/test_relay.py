import asyncio
import signal
from datetime import datetime
from functools import partial
from pathlib import Path

import pytest

from arauto import outbox
from arauto.clock import Clock
from arauto.errors import SetupError
from arauto.relays.outbox import open_outbox
from arauto.relays.source import BATCH_BYTES, closing_soon
from tests.support.postgres import Cluster
from tests.support.relays import Gate, feed, numbers, relay_once, relay_process, relaying
from tests.support.waiting import until

both = pytest.mark.parametrize("kind", ["sqlite", "postgres"])
postgres = pytest.mark.parametrize("kind", ["postgres"])

INSERT = "INSERT INTO arauto_outbox (tenant, type, data) VALUES (?, ?, ?)"


@postgres
async def test_a_transaction_that_commits_late_is_not_missed(app, server):
    async with relaying(app.location, server):
        with app.connect() as slow:
            outbox.publish(slow, "acme", "order.paid", {"n": 1})
            app.write(2, 3)
            assert await numbers(server, 2) == [2, 3]
            await until(lambda: not app.refusals())
        assert await numbers(server, 3) == [2, 3, 1]


@both
async def test_a_relay_killed_between_publishing_and_deleting_makes_no_second_event(app, server):
    app.write(*range(5))
    async with Gate(server) as gate:
        gate.open.clear()
        with relay_process(app.location, gate) as process:
            await numbers(server, 5, 60)
            process.send_signal(signal.SIGKILL)
    assert (process.returncode, app.refusals()) == (-signal.SIGKILL, [None] * 5)
    app.write(5)
    assert await relay_once(app.location, server) == (6, 0)
    assert await numbers(server) == list(range(6))


@both
async def test_two_relays_publish_each_row_once_and_in_order(app, server):
    app.write(*range(1500))
    await asyncio.gather(relay_once(app.location, server), relay_once(app.location, server))
    assert await numbers(server) == list(range(1500))
    assert app.refusals() == []


@both
async def test_a_table_made_again_neither_repeats_a_key_nor_loses_a_row_to_a_late_delete(app, server):
    same = {"occurred_at": datetime.fromisoformat("2026-01-01T00:00Z")}
    app.write(1, **same)
    async with Gate(server) as gate, relaying(app.location, gate):
        gate.open.clear()
        await numbers(server, 1)
        app.run("DROP TABLE arauto_outbox")
        app.create().write(1, **same)
        gate.open.set()
        assert await numbers(server, 2) == [1, 1]


async def test_a_file_made_again_is_followed(app, server):
    async with relaying(app.location, server):
        app.write(1)
        await until(lambda: not app.refusals())
        Path(app.location).unlink()
        app.create().write(2)
        assert await numbers(server, 2) == [1, 2]


@both
async def test_bad_rows_are_kept_with_their_reasons_and_block_nothing(app, server):
    await server.tenant("codewo", id="crm")
    bad = {
        ("acme", "t", "{'n': 1}"): "not valid JSON",
        ("acme", "t", ""): "it is empty",
        ("acme", "t", '{"n":9}},{"tenant":"acme","type":"t","data":{"n":9}'): "trailing characters",
        ("acme", "t", '{"n":NaN}'): "not valid JSON",
        ("acme", "t", '{"n":"\\ud800"}'): "not valid JSON",
        ("acme", "t", "[" * 100_000 + "]" * 100_000): "levels deep",
        ("acme", "t", '{"a":' * 100 + "1" + "}" * 100): "64 levels",
        ("acme", "t", '{"n":"%s"}' % ("x" * 17_000_000)): "limit",
        ("nobody\n\x1b[2J", "t", "{}"): "nobody",
        ("acme", "a\r\nb", "{}"): "type",
        ("crm", "order.paid", "{}"): "order.paid",
        ("crm", "order.created", "{}"): "id",
    }
    for n, row in enumerate(bad):
        app.run(INSERT, *row)
        app.write(n)
    odd = {
        ("extra", "[]"): "not a JSON object",
        ("extra", '{"chanels":[]}'): "chanels",
        ("extra", '{"id":"evt_1"}'): "admin",
        ("occurred_at", "infinity"): "occurred_at",
    }
    for column, value in odd:
        app.run(
            f"INSERT INTO arauto_outbox (tenant, type, data, {column}) VALUES ('acme', 't', '{{}}', ?)", value
        )
    key = (await server.call("POST", "/v1/keys", {"role": "publish"}))["key"]
    assert await relay_once(app.location, server, key) == (len(bad), len(bad) + len(odd))
    assert await numbers(server) == list(range(len(bad)))
    for refusal, cause in zip(app.refusals(), [*bad.values(), *odd.values()], strict=True):
        assert cause in refusal and refusal.isprintable()
    assert await relay_once(app.location, server, key) == (0, 0)


async def test_what_only_sqlite_can_hold(app, server):
    app.run(INSERT, "acme", "t", b'{"n":"\xff"}')
    app.run(INSERT, b"\xff", "t", "{}")
    app.run(INSERT, "acme", "t", b'\xef\xbb\xbf{\r\n "n": 1\r\n}\r\n')
    app.run("UPDATE arauto_outbox SET occurred_at = '2026-03-04 05:06:07'")
    assert await relay_once(app.location, server) == (1, 2)
    [event] = await feed(server)
    assert (event["data"], event["occurred_at"][:19]) == ({"n": 1}, "2026-03-04T05:06:07")
    assert "UTF-8" in app.refusals()[0]


async def test_rows_under_one_key_of_their_own_make_one_event(app, server):
    for n, day in (1, "01"), (1, "02"), (2, "03"):
        app.write(n, idempotency_key="order-1")
        app.run(
            "UPDATE arauto_outbox SET occurred_at = ? WHERE id = (SELECT max(id) FROM arauto_outbox)",
            f"2026-01-{day}",
        )
    assert await relay_once(app.location, server) == (2, 1)
    assert await numbers(server) == [1]
    assert "other content" in app.refusals()[0]


async def test_a_wrong_key_stops_the_relay_and_sets_nothing_aside(app, server):
    await server.tenant(id="other")
    forms = {"role": "read"}, {"role": "publish", "tenant_id": "other"}, {"role": "publish"}
    keys = [await server.call("POST", "/v1/keys", form) for form in forms]
    await server.call("DELETE", f"/v1/keys/{keys[-1]['id']}")
    app.write(1)
    for key in "wrong", *(key["key"] for key in keys):
        with pytest.raises(SetupError, match="API key"):
            await relay_once(app.location, server, key)
        assert app.refusals() == [None]


async def test_a_missing_tenant_casts_doubt_on_a_key_that_has_published_nothing(app, server):
    for tenant in "nobody", "acme", "nobody":
        app.write(1, tenant=tenant)
    assert await relay_once(app.location, server) == (1, 2)
    assert ["another environment" in refusal for refusal in app.refusals()] == [True, False]


async def test_trouble_that_is_not_the_events_sets_nothing_aside(app, server, monkeypatch):
    monkeypatch.setattr("arauto.relays.relay._LONGEST_WAIT_S", 0.01)
    monkeypatch.setattr("arauto.relays.relay._LONGEST_ASKED_S", 0.01)
    problem = b'{"type":"about:blank","title":"","status":%d,"detail":"No.","code":"x"}'
    answers = [(None, b""), (200, b"<html>"), (202, b'{"results":[]}'), (202, b'{"results":[{}]}')]
    answers += [(202, b'{"results":[{"error":%b}]}' % (problem % 503))]
    answers += [(status, b"<html>") for status in (301, 400, 401, 404, 413, 429, 502)]
    answers += [(status, problem % status) for status in (400, 404, 408, 429, 500, 503)]
    async with Gate(server) as gate, relaying(app.location, gate):
        for n, answer in enumerate(answers):
            gate.answer, gate.answered = answer, 0
            app.write(n)
            await until(lambda: gate.answered >= 3)
            assert app.refusals() == [None], answer
            gate.answer = None
            await until(lambda: not app.refusals())
    assert await numbers(server) == list(range(len(answers)))


async def test_it_waits_for_a_dead_server_and_keeps_to_its_limits(app, server, start_server, caplog):
    app.write(*range(30))
    await server.stop()
    async with relaying(app.location, server):
        await until(lambda: "No answer from" in caplog.text)
        assert app.refusals() == [None] * 30
        listen = server.url.removeprefix("http://")
        server = await start_server(listen=listen, max_batch_events=7, publish_rate_limit=10, clock=Clock())
        await until(lambda: not app.refusals())
    assert await numbers(server) == list(range(30))


async def test_a_client_that_closes_badly_does_not_end_the_relay():
    async def close(error):
        raise error

    for error in asyncio.CancelledError, OSError:
        task = asyncio.create_task(closing_soon(partial(close, error)))
        await asyncio.wait([task])
        assert not task.cancelled() and task.exception() is None


async def test_it_outlasts_a_restart_of_the_database(server, caplog):
    with Cluster() as cluster:
        url = cluster.create_database()
        async with open_outbox(url, create=True), relaying(url, server):
            cluster.query(
                """INSERT INTO arauto_outbox (tenant, type, data) VALUES ('acme', 't', '{"n":1}')""", url
            )
            await numbers(server, 1)
            await asyncio.to_thread(cluster.restart)
            cluster.query(
                """INSERT INTO arauto_outbox (tenant, type, data) VALUES ('acme', 't', '{"n":2}')""", url
            )
            assert await numbers(server, 2) == [1, 2]
    assert "The source failed" in caplog.text


@both
async def test_a_batch_is_bounded_in_bytes(app):
    app.write(*["x" * (BATCH_BYTES // 4)] * 6)
    async with open_outbox(app.location) as source:
        assert len(await source.take()) == 4
