"""A pytest fixture that shows what an application published.

Turn it on in the top `conftest.py`, with `pytest_plugins = ["arauto.testing"]`. Nothing else is imported or
started until a test asks for the fixture.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from arauto.sandbox import Capture, Sandbox


@pytest.fixture(scope="session")
def _arauto_sandbox(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    from arauto.sandbox import open_sandbox

    with open_sandbox(tmp_path_factory.mktemp("arauto")) as sandbox:
        yield sandbox


@pytest.fixture
def published(_arauto_sandbox: Sandbox) -> Iterator[Capture]:
    """The events that this test has published, in order.

    Every `Client` and `AsyncClient`, whatever its URL and key, talks to an empty Arauto that sends nothing.
    """
    from arauto.client import AsyncClient, Client

    capture = _arauto_sandbox.capture()
    # Its own patch, which the test's `monkeypatch.undo()` leaves alone.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Client, "_send", capture.send)
        patch.setattr(AsyncClient, "_send", capture.send_async)
        yield capture
