"""The command line."""

import argparse
import shlex
from collections.abc import Callable, Collection
from pathlib import Path

from bench.samples import CONTRACTS
from bench.scenarios import SCENARIOS
from bench.servers import parse_peer

DATABASES = ("sqlite", "postgres")
SIZES = {
    "seconds": (5, "about how long each measurement lasts"),
    "connections": (128, "wrk's connections"),
    "tenants": (100, "tenants that events are spread over"),
    "endpoints": (10_000, "endpoints in wide and idle"),
    "stored": (5_000_000, "events already there in stored"),
    "backlog": (1_000_000, "deliveries behind the capped endpoint in isolation"),
    "hanging": (1_000, "endpoints that hang in isolation"),
}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Measures webhook delivery from publish to arrival, on loopback.",
        epilog="scenarios:\n" + "\n".join(f"  {name:11}{run.__doc__}" for name, run in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", type=_names(SCENARIOS), help="names, or all (default: single)")
    add("--database", type=_names(DATABASES), default="all", help="sqlite, postgres, all (default) or none")
    add("--contract", type=_names(CONTRACTS), default="standard", help="comma-separated, or all")
    for name, (default, meaning) in SIZES.items():
        add(f"--{name}", type=count, default=default, metavar="N", help=f"{meaning} (default: {default:,})")
    add("--peer", type=parse_peer, action="append", default=[], help="API=URL,key=KEY: see bench/README.md")
    add("--ca-dir", type=Path, help="the folder of the authority that peers trust")
    add("--serve", type=shlex.split, default=[], metavar="FLAGS", help="as in --serve='--processes 2'")
    add("--keep", type=_path, metavar="FOLDER", help="where stored keeps its databases for the next run")
    add("--json", type=_path, metavar="FILE", help="also write the results there, after each measurement")
    add("--check", action="store_true", help="also exit with 1 unless every target is met")
    options = parser.parse_args()
    if options.peer and not options.ca_dir:
        parser.error("--peer needs --ca-dir, or the peer would not trust the receiver")
    chosen = {name for names in options.scenarios for name in names} or {"single"}
    options.scenarios = [name for name in SCENARIOS if name in chosen]
    return options


def count(text: str) -> int:
    if (number := int(text.replace(",", ""))) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return number


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _names(known: Collection[str]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        names = {"all": list(known), "none": []}.get(text, text.replace(",", " ").split())
        if unknown := set(names) - set(known):
            raise argparse.ArgumentTypeError(f"{min(unknown)} is not one of {', '.join(known)}, all")
        return names

    return read
