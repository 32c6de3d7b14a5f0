"""The Python in docs/svix.md. A second Arauto stands in for the Svix server."""

import asyncio
import re
import runpy
import sys
from pathlib import Path

from svix.webhooks import Webhook

from tests.svix.operations import call, message, shop

FIRST_STEPS, MIGRATION = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/svix.md").read_text(), re.S
)


async def run(code, tmp_path):
    (script := tmp_path / "script.py").write_text(code)
    names = await asyncio.to_thread(runpy.run_path, str(script))
    for name in names.keys() & {"svix", "old", "new"}:
        names[name]._httpx_client.close()


async def test_the_script_keeps_ids_uids_and_secrets(start_server, receiver, tmp_path, monkeypatch, capsys):
    old, new = await start_server(database=str(tmp_path / "old.db")), await start_server()
    await run(FIRST_STEPS.replace("ark_…", old.key).replace("http://127.0.0.1:8750", old.url), tmp_path)
    assert (await call(old, "GET", "/app/acme/msg"))["data"][0]["payload"] == {"total": 7}
    await call(
        old, "PUT", "/event-type/order.created", {"description": "New", "schemas": {"1": {"title": "A"}}}
    )
    await shop(old, receiver, eventTypes=["order.created"], headers={"X-Store": "1", "X-Api-Key": "k"})
    await call(
        old, "POST", "/app/acme/endpoint", {"url": receiver.url(), "disabled": True, "channels": ["br"]}
    )

    monkeypatch.setattr(sys, "argv", ["migrate.py", old.url, old.key, new.url, new.key])
    for _ in range(2):
        await run(MIGRATION, tmp_path)
        assert capsys.readouterr().out.startswith("Add the header X-Api-Key to app_")
        for path in ("/app", "/app/shop/endpoint", "/app/acme/endpoint", "/event-type"):
            copied, original = [await call(each, "GET", path, with_content=True) for each in (new, old)]
            assert copied["data"] == original["data"] != []

    await call(new, "POST", "/app/shop/msg", message())
    (sent,) = await receiver.wait()
    Webhook((await call(old, "GET", "/app/shop/endpoint/erp/secret"))["key"]).verify(sent.body, sent.headers)
    assert (sent.headers["x-store"], len(sent.headers["svix-signature"].split())) == ("1", 1)
