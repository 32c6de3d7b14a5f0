"""`arauto demo`."""

from contextlib import suppress
from typing import Annotated
lazy import asyncio

import typer

lazy from arauto.demo.tour import run_demo

app = typer.Typer()


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit when the samples have arrived.")] = False,
) -> None:
    """Start a server and a receiver on this machine, and watch sample events arrive."""
    with suppress(KeyboardInterrupt):
        asyncio.run(run_demo(once=once))
