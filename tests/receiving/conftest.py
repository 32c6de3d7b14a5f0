import pytest

from tests.receiving.interpreters import Interpreters


@pytest.fixture(scope="session")
def interpreters(tmp_path_factory):
    return Interpreters(tmp_path_factory.mktemp("snippets"))
