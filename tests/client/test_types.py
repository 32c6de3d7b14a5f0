import subprocess
import sys

PROGRAM = """
from collections.abc import AsyncIterator, Iterator
from typing import assert_type

from arauto.client import AsyncClient, Client
from arauto.views import Delivery, NewEndpoint, Published


def blocking(client: Client) -> None:
    assert_type(client.publish(7, "a", {}, idempotency_key="k"), Published)
    assert_type(client.publish_many([{"tenant": "a", "type": "a", "data": 1}]), list[Published])
    assert_type(client.list_deliveries("a", state="held"), Iterator[Delivery])
    client.list_deliveries("a", state="lost")  # type: ignore[arg-type]
    client.create_endpoint("a", "u", event_typos=["a"])  # type: ignore[call-arg]


async def awaiting(client: AsyncClient) -> None:
    assert_type(await client.create_endpoint("a", "u", ordered=True), NewEndpoint)
    assert_type(client.list_deliveries("a"), AsyncIterator[Delivery])
    client.publish("a", "a", {})  # type: ignore[unused-coroutine]
"""


def test_both_clients_have_precise_types(tmp_path):
    """Under --strict an ignore that is not needed is an error, so each one above asserts a complaint."""
    (tmp_path / "program.py").write_text(PROGRAM)
    # httpx's optional command line would bring these in.
    unrelated = "rich,rich.*,click,click.*,pygments,pygments.*,anyio,anyio.*,trio,trio.*,httpcore,httpcore.*"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nstrict = True\n[mypy-{unrelated}]\nfollow_imports = skip\n")
    command = [sys.executable, "-m", "mypy", "--cache-dir=/dev/null", "--follow-imports=silent", "program.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
