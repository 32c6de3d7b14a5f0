"""`arauto publish`."""

import sys
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from secrets import token_hex
from typing import Annotated, Any, cast
lazy from concurrent.futures import ThreadPoolExecutor

import typer

from arauto.cli import files, typed
from arauto.cli.remote import Remote, remote
from arauto.errors import ArautoError
lazy from arauto.cli.event_files import Events, Group
lazy from arauto.cli.lines import Lines
lazy from arauto.cli.output import note, progress
lazy from arauto.client import Client
lazy from arauto.encoding import encode
lazy from arauto.views import Published

app = typer.Typer()


@app.command()
@remote
def publish(
    at: Remote,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default standard input.")] = None,
    tenant: Annotated[str | None, typer.Option(help="For events that name no tenant.")] = None,
    type: Annotated[str | None, typer.Option(help="For events that name no type.")] = None,
    data: Annotated[
        str | None, typer.Option(metavar="JSON", help="Publish one event with this data, or @FILE.")
    ] = None,
    idempotency_key: Annotated[str | None, typer.Option(metavar="KEY", help="With --data.")] = None,
    run: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="A line is published once under one name. By default the file's path, or for a pipe a new name.",
        ),
    ] = "",
) -> None:
    """Publish events from JSON Lines, or one event.

    A line is like {"tenant": "acme", "type": "order.paid", "data": {}}. A bad line is named and the rest are
    published. Running the same FILE again publishes only the lines that are new or mended. What is piped in
    is new each time, unless --run names an earlier run.
    """
    if data is not None:
        if file or not (tenant and type):
            raise typer.BadParameter("--data goes with --tenant and --type, and with no FILE.")
        value = typed.json_value(data, "--data")
        at.out.show(at.client.publish(tenant, type, value, idempotency_key=idempotency_key))
    elif idempotency_key is not None:
        raise typer.BadParameter("--idempotency-key goes with --data. In a file, each line has its own.")
    elif file is None and sys.stdin.isatty():
        raise typer.BadParameter("Give a FILE, pipe events in, or use --data.")
    else:
        _publish_file(at, file or Path("-"), typed.given(tenant=tenant, type=type), run)


def _publish_file(at: Remote, path: Path, defaults: dict[str, str], run: str) -> None:
    counts = Counter[str]()
    run = run or _own_name(path)
    again = "run it again"
    if not run:
        run = token_hex(8)
        again = f"send the same input again with --run {run}"
    # A long file is worth waiting out a restart of the server for.
    at.client.retries = 6
    with (
        files.opened(path) as file,
        closing(Events(defaults, run)) as events,
        progress("Publishing", path.stat().st_size if path.is_file() else None) as advance,
    ):
        lines = Lines(file, path)
        groups = (events.read_group(group) for group in lines.groups())
        if file.seekable():
            groups = _read_ahead(groups)
        try:
            for group in groups:
                for result in _results(at.client, group):
                    counts["refused" if "error" in result else "known" if result["duplicate"] else "new"] += 1
                    if at.out.as_json:
                        sys.stdout.buffer.write(encode(result) + b"\n")
                    if "error" in result:
                        note(f"{path}, line {result['line']}: {result['error']}")
                sys.stdout.flush()
                advance(lines.bytes_read)
        except ArautoError, OSError, KeyboardInterrupt:
            # Even with no answer yet, the first batch may have been committed.
            if events.count:
                note(f"Stopped after {counts.total()} events. To publish only the rest, {again}.")
            raise
        finally:
            groups.close()
    totals = f"{counts['new']} published, {counts['known']} published before, {counts['refused']} refused."
    typer.echo(totals, err=at.out.as_json)
    if counts["known"]:
        note(
            "To publish a line with no key of its own once more, as a new event, pass --run with a new name."
        )
    if counts["refused"]:
        note(f"To publish only the refused lines, mend them and {again}.")
        raise typer.Exit(1)


def _own_name(path: Path) -> str:
    """Standard input and pipes have none: their paths are the same whatever comes through them."""
    if str(path) == "-" or str(path).startswith(("/dev/stdin", "/dev/fd/")) or not path.is_file():
        return ""
    return str(path.resolve())


def _read_ahead(groups: Iterator[Group]) -> Generator[Group]:
    """Reads the next group while the server commits this one. Not for a pipe, whose read may never end."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, groups, None)
        while (group := coming.result()) is not None:
            coming = reader.submit(next, groups, None)
            yield group


def _results(client: Client, group: Group) -> Iterator[dict[str, Any]]:
    answers = client.publish_each(cast(Any, event) for _, event in group if not isinstance(event, str))
    for number, event in group:
        if isinstance(event, str):
            yield {"line": number, "error": event}
        elif isinstance(answer := next(answers), Published):
            yield {"line": number, "id": answer.id, "duplicate": answer.duplicate}
        else:
            yield {"line": number, "error": answer.error.detail}
