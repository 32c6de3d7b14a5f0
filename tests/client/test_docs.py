import asyncio
import re
from pathlib import Path

from arauto.client import Client
from arauto.client.steps import listing, operation

PAGE = (Path(__file__).parents[2] / "docs/client.md").read_text()


async def test_the_examples_run(arauto, receiver, monkeypatch, capsys):
    monkeypatch.setenv("ARAUTO_URL", arauto.url)
    monkeypatch.setenv("ARAUTO_API_KEY", arauto.key)
    endpoint = await arauto.endpoint(receiver.url())
    for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        await asyncio.to_thread(exec, code, {})
    printed = capsys.readouterr().out
    assert endpoint["id"] in printed and "{'sku': 2}" in printed


def test_every_method_is_listed():
    methods = {name for name in dir(Client) if isinstance(getattr(Client, name), operation | listing)}
    table = PAGE.partition("| Topic | Methods |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == methods
