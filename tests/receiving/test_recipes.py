"""The receivers in docs/receiving.md, each in a process of its own, under `arauto check`."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.receiving.receivers import SECRET
from tests.receiving.signing import arauto
from tests.support.waiting import until

PAGE = (Path(__file__).parents[2] / "docs" / "receiving.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r'```python title="(.*?)"\n(.*?)```', PAGE, re.DOTALL))
WSGI = "from werkzeug.serving import make_server; make_server('127.0.0.1', 0, app, True, fd={fd}).serve_forever()"
SERVERS = {
    "fastapi": "import socket, uvicorn; uvicorn.Server(uvicorn.Config('with_fastapi:app', access_log=False))"
    ".run([socket.socket(fileno={fd})])",
    "flask": f"from with_flask import app; {WSGI}",
    "django": "from django.conf import settings; from django.core.wsgi import get_wsgi_application;"
    "settings.configure(ROOT_URLCONF='with_django', ALLOWED_HOSTS=['*'], SECRET_KEY='k',"
    f"MIDDLEWARE=['django.middleware.csrf.CsrfViewMiddleware']); app = get_wsgi_application(); {WSGI}",
}


@pytest.mark.parametrize(
    ("framework", "dialect"), [("fastapi", "postgres"), ("flask", "sqlite"), ("django", "sqlite")]
)
async def test_a_recipe_passes_the_check_and_applies_each_event_once(framework, database, tmp_path):
    for name, source in FILES.items():
        (tmp_path / name).write_text(source, encoding="utf-8")
    env = os.environ | {"WEBHOOK_SECRET": SECRET, "INBOX_DATABASE": database}
    printed = tmp_path / "printed"
    with socket.create_server(("127.0.0.1", 0)) as bound, printed.open("a") as output, ExitStack() as stack:
        url = f"http://127.0.0.1:{bound.getsockname()[1]}/webhooks"
        commands = [["-c", SERVERS[framework].format(fd=bound.fileno())]] + [["worker.py"]] * (
            framework != "fastapi"
        )
        for command in commands:
            process = subprocess.Popen(
                [sys.executable, *command], cwd=tmp_path, env=env, stdout=output, pass_fds=[bound.fileno()]
            )
            stack.callback(stack.enter_context(process).kill)
        async with httpx.AsyncClient(timeout=120, trust_env=False, verify=False) as client:
            assert (await client.post(url)).status_code == 401
        result = await asyncio.to_thread(arauto, "check", url, "-c", "codewo", "-s", SECRET, "--json")
        assert result.exit_code == 0, result.stdout
        await until(lambda: "unknown_type" in printed.read_text(), 90)
    applied = Counter(line.split()[1] for line in printed.read_text().splitlines())
    assert applied.keys() >= set(json.loads(result.stdout)["repeated_ids"])
    assert list(applied.values()) == [1] * 8
