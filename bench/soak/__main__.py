"""`python -m bench.soak`"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvloop

from bench.soak.growth import quarters
from bench.soak.run import JUDGED_FROM_S, Plan, soak
from tests.support.postgres import Cluster

_VIOLATIONS_SHOWN = 20


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description="Two nodes under faults.")
    parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--minutes", type=float, default=Plan.seconds / 60)
    parser.add_argument("--rate", type=float, default=Plan.rate, help="events a second")
    parser.add_argument("--seed", type=int, default=Plan.seed)
    options = parser.parse_args()
    if not (0.1 <= options.minutes <= 120 and 1 <= options.rate <= 100):
        parser.error("--minutes is from 0.1 to 120, and --rate from 1 to 100")
    plan = Plan(options.minutes * 60, options.rate, seed=options.seed)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="arauto-soak-")))
        database = str(folder / "arauto.db")
        if options.database == "postgres":
            database = stack.enter_context(Cluster(durable=True)).create_database()
        print(f"Soaking {options.database} for {options.minutes:g} minutes.", flush=True)
        ledger, samples = uvloop.run(soak(plan, database, folder))

    for name, count in sorted(ledger.counts.items()):
        print(f"  {name:24}{count:>9,}")
    print("Medians of each quarter")
    for name, medians in quarters(samples).items() if len(samples) >= 4 else ():
        print(f"  {name:24}{''.join(f'{value:9.1f}' for value in medians)}")
    if plan.seconds < JUDGED_FROM_S:
        print(f"Growth was not judged: that takes {JUDGED_FROM_S // 60} minutes or more.")
    print(f"{len(ledger.violations)} violations", *ledger.violations[:_VIOLATIONS_SHOWN], sep="\n  ")
    return 1 if ledger.violations else 0


if __name__ == "__main__":
    sys.exit(main())
