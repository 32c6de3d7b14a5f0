from contextlib import closing

import pytest

from tests.sender.servers import Dns


@pytest.fixture
def dns():
    with closing(Dns()) as dns:
        yield dns


@pytest.fixture
def touchy(tmp_path):
    """Writes the contract `touchy`, under which one failure pauses an endpoint, and gives the settings for it."""

    def write(timeout="10s", wait="1m"):
        (folder := tmp_path / "contracts").mkdir(exist_ok=True)
        (folder / "touchy.toml").write_text(
            f'extends = "standard"\n[delivery]\ntimeout = "{timeout}"\nwaits = {[wait] * 9}\n'
            "[pause]\nafter_failures = 1\n"
        )
        return {"contracts_dir": folder, "contract": "touchy"}

    return write
