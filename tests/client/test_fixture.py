import re
import subprocess
import sys
from pathlib import Path

from tests.support.process import environment

APPLICATION = """
import asyncio, sys
from decimal import Decimal

import pytest

from arauto.client import AsyncClient, Client, SomeRefused
from arauto.errors import Forbidden, Invalid

client = Client()


def test_nothing_is_loaded_until_it_is_asked_for():
    assert not {"fastapi", "arauto.service", "arauto.sandbox"} & set(sys.modules)


def test_events_are_captured(published):
    sent = client.publish(7, "order.paid", {"total": Decimal("19.90")}, idempotency_key="order-1")
    client.publish(7, "order.paid", {"total": Decimal("19.90")}, idempotency_key="order-1")
    asyncio.run(AsyncClient().publish("acme", "order.sent", {}))
    with pytest.raises(SomeRefused):
        client.publish_many([{"tenant": "b", "type": t, "data": {}} for t in ("a b", "lead.won")])
    assert published.types == ["order.paid", "order.sent", "lead.won"]
    event = published.one("order.paid", tenant=7)
    assert (event.id, event.data, event.text) == (sent.id, {"total": 19.9}, '{"total":19.90}')
    with pytest.raises(AssertionError, match="found 0. Published: order.paid for 7"):
        published.one("order.lost")
    published.clear()
    assert published == []


def test_each_test_starts_empty_under_the_real_rules(published):
    assert published == [] and list(client.list_tenants()) == []
    client.put_tenant("acme", contract="safemarketing", attributes={"company_id": 1})
    with pytest.raises(Invalid):
        client.publish("acme", "not.in.the.catalog", {})
    with pytest.raises(Forbidden, match="Nothing is sent"):
        client.test_endpoint("acme", "any")
    assert client.create_portal_link("new", "view").url
    assert not published


def test_the_client_is_itself_again():
    assert Client._send.__module__ == "arauto.client.clients"
"""


def test_an_application_asserts_what_it_published(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["arauto.testing"]\n')
    (tmp_path / "test_application.py").write_text(APPLICATION)
    page = (Path(__file__).parents[2] / "docs/client.md").read_text()
    (tmp_path / "test_manual.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1])
    real = tmp_path / "real.db"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-W", "error", f"--basetemp={tmp_path / 'temporary'}"],
        cwd=tmp_path,
        env=environment(database=real) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "5 passed" in done.stdout, done.stdout + done.stderr
    assert not real.exists()
