"""One soak, on one database."""

import asyncio
import json
import random
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import trustme

from bench.database import Database
from bench.soak.actors import EVENTS_PER_TURN, Actors
from bench.soak.customers import HISTORY_S, Customers, write_contracts
from bench.soak.growth import Sample, leaks, take_sample
from bench.soak.ledger import Ledger
from tests.support.process import Process
from tests.support.receiver import Receiver
from tests.support.server import settings_for

# Growth can be judged only if the history window has filled in the first quarter of the run.
JUDGED_FROM_S = 8 * HISTORY_S


@dataclass(frozen=True)
class Plan:
    seconds: float = 1200
    rate: float = 24
    tenants_per_contract: int = 3
    seed: int = 1

    @property
    def pace(self) -> float:
        """Shortens the waits between faults, so that a run of seconds has some of each."""
        return min(1, self.seconds / 100)


async def soak(plan: Plan, database: str, folder: Path) -> tuple[Ledger, list[Sample]]:
    rng, ledger, authority = random.Random(plan.seed), Ledger(), trustme.CA()
    authority.cert_pem.write_to_path(str(folder / "ca.pem"))
    settings = settings_for(database, folder / "ca.pem") | {
        "contracts_dir": write_contracts(folder / "contracts"),
        "audit_keep": f"{HISTORY_S}s",
        "lease": "8s" if plan.pace == 1 else "2s",
        "log_format": "json",
    }
    samples: list[Sample] = []
    async with AsyncExitStack() as stack:
        customers = Customers(await stack.enter_async_context(Receiver(authority)), ledger, rng)
        survivor, victim = nodes = Process(settings, folder), Process(settings, folder)
        for node in nodes:
            # While a node is down, the system must not give its port to another program.
            reserved = stack.enter_context(socket.socket())
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", node.http.base_url.port))
            stack.push_async_callback(node.stop)
        for node in nodes:
            await node.start()
        await customers.enrol(survivor, plan.tenants_per_contract)
        actors, pace, end = (
            Actors(survivor, victim, customers, ledger, rng),
            plan.pace,
            monotonic() + plan.seconds,
        )

        async def sample() -> None:
            samples.append(
                take_sample(survivor.process.pid, await asyncio.to_thread(Database(database).size))
            )

        async def repeat(turn: Callable[[], Awaitable[None]], wait: float, *, overlap: bool = False) -> None:
            while (left := end - monotonic()) > 0 and not ledger.violations:
                await asyncio.sleep(min(left, wait * rng.uniform(0.5, 1.5)))
                task = tasks.create_task(turn())
                if not overlap:
                    await task

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(repeat(actors.publish, EVENTS_PER_TURN / plan.rate, overlap=True))
            tasks.create_task(repeat(actors.rotate, 4 * pace, overlap=True))
            tasks.create_task(repeat(lambda: actors.pause(12 * pace), 4 * pace, overlap=True))
            tasks.create_task(repeat(lambda: actors.stop_a_node(12 * pace), 25 * pace))
            tasks.create_task(repeat(actors.audit, 5 * pace))
            tasks.create_task(repeat(sample, 5 * pace))
        while ledger.unsettled() and not ledger.violations:
            await asyncio.sleep(0.25)
            await actors.audit()

    for line in (survivor.log + victim.log).splitlines():
        if "Traceback" in line or (line.startswith("{") and json.loads(line)["level"] == "error"):
            ledger.violation(f"A node logged: {line}")
    if plan.seconds >= JUDGED_FROM_S and not ledger.violations:
        ledger.violations += leaks(samples)
    return ledger, samples
