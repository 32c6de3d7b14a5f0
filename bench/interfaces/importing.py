"""`arauto import`: new rows, the same rows again, and a change to each."""

import csv
import json
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from random import Random

from bench.interfaces.figures import Figure
from bench.interfaces.rig import Rig, command, require

# Endpoints, how many each tenant has, and the file's form. 10,000 is the most that one import takes.
_FILES = ((1_000, 2, "csv"), (10_000, 2, "csv"), (10_000, 100, "json"))
# What becomes of each endpoint, and what its row says: a word of its URL and its tenant's name, and its state.
_PASSES = (
    ("created", "hooks", "active"),
    ("unchanged", "hooks", "active"),
    ("changed", "moved", "active"),
    ("paused", "moved", "paused"),
)


def imports(rig: Rig) -> Iterator[Figure]:
    usual: dict[str, Figure] = {}
    for count, each, form in _FILES:
        with rig.server("--role", "api") as (node, _):
            file = rig.folder / f"endpoints.{form}"
            for outcome, path, state in _PASSES if count == _FILES[0][0] else _PASSES[:-1]:
                _write(file, count, each, f"{node.url.replace('http', 'https')}/{path}", state)
                cost = command(node, "import", file)
                totals = f" {count} {outcome.replace('paused', 'changed')}"
                require(totals in cost.output.splitlines()[-1], cost.output[-500:])
                name = f"{count:,} endpoints {outcome}, {each} a tenant, {form}"
                figure = Figure(name, cost.seconds, "s", usual.get(outcome))
                usual.setdefault(outcome, figure)
                yield figure


def _write(file: Path, count: int, each: int, url: str, state: str) -> None:
    random = Random(count)
    rows = [
        {
            "tenant": f"shop-{n // each}",
            "tenant_name": f"Padaria São João {n // each}, {url}",
            "id": f"hook-{n}",
            "url": f"{url}/{random.getrandbits(64):x}",
            "event_types": random.choice(["*", "order.paid", "order.paid,order.refunded"]),
            "state": state,
            "secret": f"whsec_{b64encode(random.randbytes(24)).decode()}",
        }
        for n in range(count)
    ]
    with file.open("w", newline="") as text:
        if file.suffix == ".json":
            json.dump(rows, text, indent=2)
        else:
            writer = csv.DictWriter(text, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
