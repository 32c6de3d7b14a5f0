"""Times Arauto's other interfaces on usual and on large inputs."""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from bench import BenchError
from bench.authority import Authority
from bench.interfaces import importing, pages, pruning, publishing, receiving, recovering, relays
from bench.interfaces.figures import Figure
from bench.interfaces.rig import Rig

_BROKERS = ("kafka", "rabbitmq", "nats")
MEASUREMENTS: dict[str, Callable[[Rig], Iterator[Figure]]] = {
    "client": publishing.client,
    "svix": publishing.svix,
    "publish": publishing.cli,
    "import": importing.imports,
    "outbox": relays.from_outbox,
    "pages": pages.pages,
    "payloads": pages.payloads,
    "recover": recovering.recover,
    "prune": pruning.prune,
    "keep-up": pruning.keep_up,
    "receive": receiving.receive,
    **{kind: partial(relays.from_broker, kind=kind) for kind in _BROKERS},
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.interfaces", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"{', '.join(MEASUREMENTS)}; by default all but the brokers")
    parser.add_argument("--database", choices=["sqlite", "postgres"], help="both if absent")
    parser.add_argument("--seconds", type=float, default=1.5, help="the length of a flood of publishes")
    parser.add_argument("--deliveries", type=int, default=1_000_000, help="the larger history of `pages`")
    options = parser.parse_args()
    if unknown := set(options.names) - MEASUREMENTS.keys():
        parser.error(f"there is no measurement {min(unknown)}")
    failed = False
    for name in options.names or [name for name in MEASUREMENTS if name not in _BROKERS]:
        for engine in [options.database] if options.database else ["sqlite", "postgres"]:
            print(f"{name}, {engine}", flush=True)
            with TemporaryDirectory(prefix="arauto-bench-") as temporary:
                folder, start = Path(temporary), monotonic()
                rig = Rig(folder, engine, Authority(folder), options.seconds, options.deliveries)
                try:
                    for figure in MEASUREMENTS[name](rig):
                        print(figure, flush=True)
                except BenchError as error:
                    failed = True
                    print(f"  FAILED: {error}")
            print(f"  ({monotonic() - start:.0f} s with its set-up)", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
