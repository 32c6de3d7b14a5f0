"""`arauto serve`."""

from typing import Any

import typer

from arauto.cli.flags import with_settings
lazy from arauto.cli.processes import run_processes
lazy from arauto.settings import read_settings

app = typer.Typer()


@app.command()
@with_settings()
def serve(**flags: Any) -> None:
    """Run the API and deliver events. Each flag is also an ARAUTO_* variable."""
    run_processes(read_settings(**flags))
