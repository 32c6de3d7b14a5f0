import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest

from arauto import outbox


class Application:
    """An application's database, apart from the server's."""

    def __init__(self, location):
        self.location = location
        self.is_sqlite = "://" not in location

    @contextmanager
    def connect(self):
        connect = sqlite3.connect if self.is_sqlite else psycopg.connect
        with closing(connect(self.location)) as connection:
            yield connection
            connection.commit()

    def run(self, sql, *values):
        with self.connect() as connection:
            sql = sql if self.is_sqlite else sql.replace("?", "%s")
            cursor = connection.execute(sql, values)
            return cursor.fetchall() if cursor.description else None

    def create(self):
        with self.connect() as connection:
            outbox.create_table(connection)
        return self

    def write(self, *numbers, tenant="acme", **options):
        with self.connect() as connection:
            for n in numbers:
                outbox.publish(connection, tenant, "order.paid", {"n": n}, **options)

    def refusals(self):
        """Of every row that is left, in order; None for one that waits."""
        return [refusal for (refusal,) in self.run("SELECT refusal FROM arauto_outbox ORDER BY id")]


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
def bare(kind, request, tmp_path):
    if kind == "sqlite":
        yield Application(str(tmp_path / "my shop.db"))
        return
    cluster = request.getfixturevalue("cluster")
    url = cluster.create_database()
    yield Application(url)
    cluster.drop_database(url)


@pytest.fixture
def app(bare):
    return bare.create()


@pytest.fixture
async def server(arauto):
    await arauto.tenant()
    return arauto
