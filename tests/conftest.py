import logging
import os
from contextlib import AsyncExitStack

import pytest
import trustme
import uvloop
from hypothesis import settings as hypothesis_settings

from tests.support.postgres import Cluster
from tests.support.process import Process
from tests.support.receiver import Receiver
from tests.support.server import Server, StillClock, settings_for

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_asyncio_loop_factories():
    return {"uvloop": uvloop.new_event_loop}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"A skipped test is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_settings_only():
    for name in [name for name in os.environ if name.startswith("ARAUTO_")]:
        del os.environ[name]


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_file(authority, tmp_path_factory):
    path = tmp_path_factory.mktemp("authority") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return path


@pytest.fixture
def dialect():
    return "sqlite"


@pytest.fixture
def database(dialect, request, tmp_path):
    if dialect == "sqlite":
        yield str(tmp_path / "arauto.db")
        return
    cluster = request.getfixturevalue("cluster")
    url = cluster.create_database()
    yield url
    cluster.drop_database(url)


@pytest.fixture
def clock():
    return StillClock()


@pytest.fixture
async def receiver(authority):
    async with Receiver(authority) as receiver:
        yield receiver


@pytest.fixture
async def start_server(database, ca_file, clock, caplog):
    """A server that logs an error fails its test, unless the test takes it out with `caplog.clear()`."""
    async with AsyncExitStack() as stack:

        async def start(*, clock=clock, **settings):
            server = Server(settings_for(database, ca_file) | settings, clock)
            stack.push_async_callback(server.stop)
            return await server.start()

        yield start
    records = caplog.get_records("call") + caplog.records
    assert not [record.getMessage() for record in records if record.levelno >= logging.ERROR]


@pytest.fixture
async def arauto(start_server):
    return await start_server()


@pytest.fixture
async def start_process(database, ca_file, tmp_path):
    async with AsyncExitStack() as stack:

        async def start(*, options=None, **settings):
            process = Process(settings_for(database, ca_file) | settings, tmp_path, **options or {})
            stack.push_async_callback(process.stop)
            return await process.start()

        yield start
