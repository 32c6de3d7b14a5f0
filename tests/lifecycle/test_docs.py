"""docs/api.md says what the server does."""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

from arauto.service.forms import EndpointForm, RotationForm, TenantForm
from arauto.settings import Settings

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()


def shortened(answer, shown):
    """The answer, cut down wherever the page's version leaves out a field or ends a text with an ellipsis."""
    if isinstance(shown, dict):
        return {name: shortened(answer[name], value) for name, value in shown.items()}
    if isinstance(shown, list):
        return [shortened(*pair) for pair in zip(answer, shown, strict=True)]
    return answer[: len(shown) - 1] + "…" if isinstance(shown, str) and shown.endswith("…") else answer


async def test_each_example_gives_the_answer_shown(arauto, receiver):
    examples = re.findall(r"```sh\n(.*?)```\n```json\n(.*?)```", PAGE, re.DOTALL)
    assert len(examples) == PAGE.count("```sh")
    variables = {"ARAUTO_URL": arauto.url, "ARAUTO_API_KEY": arauto.key, "HOOK": receiver.url()}
    printed = await asyncio.to_thread(
        subprocess.check_output,
        ["sh", "-ec", "echo\n".join(command for command, _ in examples)],
        env=variables | {"PATH": os.environ["PATH"]},
    )
    for line, (_, shown) in zip(printed.splitlines(), examples, strict=True):
        assert shortened(json.loads(line), json.loads(shown)) == json.loads(shown)
    await arauto.drain()
    assert [r.json["data"] for r in receiver.requests if "webhook-test" not in r.headers] == [{"id": 7}]


async def test_the_calls_listed_are_the_servers(arauto):
    table = PAGE[PAGE.index("## Calls") : PAGE.index("## Tenants")]
    listed = {
        (method.lower(), re.sub("^T", "/v1/tenants/{tenant}", re.sub("^E", "T/endpoints/{id}", path)))
        for method, path in re.findall(r"`(GET|PUT|POST|PATCH|DELETE) (\S+?)`", table)
    }
    paths = (await arauto.call("GET", "/openapi.json"))["paths"]
    assert listed == {(method, path) for path, methods in paths.items() for method in methods}


def test_every_field_is_named_and_every_setting_exists():
    fields = [name for form in (TenantForm, EndpointForm, RotationForm) for name in form.model_fields]
    assert [name for name in fields if f"`{name}`" not in PAGE] == []
    assert {name.lower() for name in re.findall(r"`ARAUTO_(\w+)`", PAGE)} - {
        "url"
    } <= Settings.model_fields.keys()
