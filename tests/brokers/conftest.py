import uuid

import pytest

from tests.brokers.brokers import BROKERS


@pytest.fixture(scope="session")
def started():
    brokers = {}
    yield brokers
    for broker in brokers.values():
        broker.kill()


@pytest.fixture
async def broker(kind, started, tmp_path_factory):
    if kind not in started:
        started[kind] = BROKERS[kind](tmp_path_factory.mktemp(kind))
        await started[kind].start()
    return started[kind]


@pytest.fixture
async def name(broker):
    """Of a new topic, queue or stream."""
    name = f"events-{uuid.uuid4().hex[:8]}"
    await broker.create(name)
    return name


@pytest.fixture
async def server(arauto, caplog):
    """Only Arauto's own errors fail a test: the brokers' clients log one at every lost connection."""
    await arauto.tenant()
    yield arauto
    for records in caplog.get_records("call"), caplog.records:
        records[:] = [record for record in records if not record.name.startswith(("aiokafka", "aiormq"))]
