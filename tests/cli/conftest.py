import asyncio
import json

import pytest
from typer.testing import CliRunner

from arauto import cli
from arauto.errors import ArautoError

APP = cli.build()


@pytest.fixture
def run(arauto, monkeypatch, tmp_path):
    """Runs a command in this process, in `tmp_path`, and checks its exit status."""
    monkeypatch.setenv("ARAUTO_URL", arauto.url)
    monkeypatch.setenv("ARAUTO_API_KEY", arauto.key)
    monkeypatch.chdir(tmp_path)

    async def run(*words, status=0, input=None):
        result = await asyncio.to_thread(CliRunner().invoke, APP, [str(word) for word in words], input)
        if not isinstance(result.exception, ArautoError | SystemExit | None):
            raise result.exception
        # `main` prints these.
        result.errors = result.stderr + (
            str(result.exception) if isinstance(result.exception, ArautoError) else ""
        )
        assert result.exit_code == status, result.stdout + result.errors
        return result

    return run


@pytest.fixture
def ask(run):
    """The objects that a command prints with --json."""

    async def ask(*words, **options):
        return [json.loads(line) for line in (await run(*words, "--json", **options)).stdout.splitlines()]

    return ask
