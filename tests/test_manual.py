"""The README's and the quickstart's commands run, and the pages agree with the tree."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import arauto
from arauto import cli
from arauto.settings import Settings
from tests.support.process import environment, free_port
from tests.support.waiting import until

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("[be]*/README.md")]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("README.md", [r'"total": ?19.90']),
        ("docs/quickstart.md", [r"(?s)\b500\b.*\b200\b", "Verified", "/portal/"]),
    ],
)
async def test_the_commands_deliver_an_event(page, expected, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    server, receiver = free_port(), free_port()
    script = "".join(block for block in blocks if "make " not in block)
    script = script.replace("8750", str(server)).replace("8751", str(receiver))
    # A person waits for each to say that it is listening.
    wait = "\nuntil (: </dev/tcp/127.0.0.1/{}) 2>/dev/null; do sleep 0.1; done\n"
    script = re.sub(r"(arauto serve.*) &.*", r"\1 &" + wait.format(server), script)
    script = re.sub(r"(arauto listen.*) &.*", rf"\1 --port {receiver} &" + wait.format(receiver), script)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = environment(listen=f"127.0.0.1:{server}") | {"PATH": path, "PYTHONUNBUFFERED": "1", "no_proxy": "*"}
    output = tmp_path / "output"
    with output.open("w") as file:
        shell = subprocess.Popen(
            ["bash", "-ec", script], cwd=tmp_path, env=env, stdout=file, stderr=file, start_new_session=True
        )
    try:
        assert await asyncio.to_thread(shell.wait, 120) == 0, output.read_text()
        await until(lambda: all(re.search(pattern, output.read_text()) for pattern in expected))
    finally:
        os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            file = page.parent / target if target else page
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text()) if anchor and file.is_file() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not file.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, target, anchor))
    assert broken == []


def test_every_command_and_flag_in_the_pages_exists():
    root, unknown = typer.main.get_command(cli.build()), []
    for page in PAGES:
        for line in re.findall(r"(?m)(?:^|`|\$ )arauto ([^`#|&$\n]*)", page.read_text()):
            command, words = root, line.split()
            while command and hasattr(command, "commands") and words and words[0][0].isalpha():
                command = command.commands.get(words.pop(0))
            flags = {flag for each in getattr(command, "params", ()) for flag in each.opts}
            if not command or {word for word in words if word.startswith("--")} - flags - {"--help"}:
                unknown.append((page.name, line))
    assert unknown == []


def test_the_settings_page_gives_every_setting_and_its_default():
    rows = re.findall(r"\| `ARAUTO_(\w+)` \| `?(.*?)`? ?\|", (ROOT / "docs/settings.md").read_text())
    assert [name.lower() for name, _ in rows] == list(Settings.model_fields)
    assert Settings(**{name.lower(): default for name, default in rows if default}) == Settings()


def test_the_public_surface():
    assert arauto.__all__ == ["ArautoError", "__version__"]
