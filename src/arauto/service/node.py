"""The parts of one running process, put together."""

import asyncio
import os
from collections.abc import Mapping
from functools import partial

from arauto.clock import Clock
from arauto.contracts import Contract
from arauto.delivery.addresses import AddressPolicy
from arauto.delivery.lease import Lease
from arauto.delivery.outlet import Outlet
from arauto.delivery.scheduler import Scheduler
from arauto.delivery.sender import Sender
from arauto.delivery.tls import Roots
from arauto.delivery.worker import Worker
from arauto.ledger.admission import Admission
from arauto.ledger.directory import Directory
from arauto.ledger.writer import Writer
from arauto.service.access import Caller
from arauto.service.smtp import mail_server
from arauto.service.throttle import Throttle
from arauto.settings import Settings
from arauto.store.database import Database
from arauto.telemetry.board import Board
from arauto.telemetry.monitor import Monitor
from arauto.telemetry.tracing import start_tracing
from arauto.telemetry.watch import Watch


class Node:
    def __init__(
        self,
        settings: Settings,
        contracts: Mapping[str, Contract],
        database: Database,
        clock: Clock,
        board: Board,
    ) -> None:
        self.settings = settings
        self.contracts = contracts
        self.database = database
        self.clock = clock
        self.works = settings.role != "api"
        self.mail_server = mail_server(settings)
        self.policy = AddressPolicy(settings.allow_networks, settings.allow_http)
        proxy = settings.proxy.get_secret_value() if settings.proxy else None
        self.outlet = Outlet(
            partial(
                Sender, self.policy, Roots(settings.ca_file), proxy=proxy, dns_servers=settings.dns_servers
            ),
            couriers=settings.courier and settings.processes < (os.process_cpu_count() or 1),
        )
        self.directory = Directory(database, contracts)
        self.admission = Admission(
            self.directory, max_bytes=settings.max_data_bytes, max_depth=settings.max_data_depth
        )
        self.writer = Writer(database, self.directory, self.admission, clock)
        self.scheduler = Scheduler(
            database, self.directory, self.writer, self.outlet, clock, settings.max_in_flight
        )
        lease = Lease(database, settings.lease, works=self.works)
        self.worker = Worker(
            database, self.directory, self.writer, self.scheduler, lease, clock, works=self.works
        )
        watch = Watch(board, self.writer, self.scheduler, clock, works=self.works)
        self.monitor = Monitor(board, watch, database, clock)
        self.spans = start_tracing(self.writer)
        self.throttle = Throttle(settings.publish_rate_limit) if settings.publish_rate_limit else None
        # By the key's text. The commit of each publish checks that its key has not been revoked.
        self.publishers: dict[str, Caller] = {}
        # Taken by each large publish before it is parsed.
        self.large_turn = asyncio.Lock()
        # The tenant of each test that is in flight.
        self.tests: list[int] = []
        # Set to start the chores without waiting for their next turn.
        self.chores_wanted = asyncio.Event()
        # Told to stop, and still serving.
        self.draining = False
        # The admin key that a first start made, to be shown once.
        self.first_key: str | None = None
