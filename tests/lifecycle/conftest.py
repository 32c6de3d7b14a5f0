import pytest

from tests.support.accounts import account, server  # noqa: F401


@pytest.fixture
def clock_now(server):  # noqa: F811
    return server.clock.now()
