"""Answers as tables for people or as JSON for scripts. Notes and progress go to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from datetime import datetime
from itertools import chain, islice
from typing import Any

import typer
lazy from rich.console import Console
lazy from rich.progress import Progress, TimeElapsedColumn

from arauto.encoding import encode
from arauto.workbench.terminal import plain

# A list's columns are as wide as its first rows need, so that a long one can be printed as it arrives.
_MEASURED_ROWS = 100
_LONGEST_CELL = 100


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json

    def show(self, view: Any, *, without: Iterable[str] = ()) -> None:
        if self.as_json:
            typer.echo(encode(view))
            return
        names = [field.name for field in fields(view) if field.name not in without]
        width = max(map(len, names))
        for name in names:
            typer.echo(f"{name:<{width}}  {cell(view, name)}")

    def table(self, views: Iterable[Any], columns: str, limit: int = 0) -> None:
        rest = iter(views)
        shown = islice(rest, limit or None)
        if self.as_json:
            for view in shown:
                typer.echo(encode(view))
        else:
            self._print_rows(shown, columns.split())
        if next(rest, None) is not None:
            note(f"These are the first {limit}. --limit 0 lists all.")

    def _print_rows(self, views: Iterator[Any], columns: list[str]) -> None:
        rows = ([_shortened(cell(view, name), name) for name in columns] for view in views)
        first = [[name.upper().replace("_", " ") for name in columns], *islice(rows, _MEASURED_ROWS)]
        if len(first) == 1:
            note("There are none.")
            return
        widths = [max(map(len, column)) for column in zip(*first, strict=True)]
        for row in chain(first, rows):
            typer.echo("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())

    def line(self, view: Any, columns: str) -> None:
        """One row of a stream."""
        cells = (_shortened(cell(view, name), name) for name in columns.split())
        typer.echo(encode(view) if self.as_json else "  ".join(cells))


def cell(view: Any, name: str) -> str:
    value = getattr(view, name)
    if name == "event_types" and value is None:
        return "*"
    return one_line(_text(value))


def _text(value: Any) -> str:
    if value is None or value in ("", [], {}):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return value.astimezone().isoformat(timespec="seconds")
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ",".join(value)
    return value if isinstance(value, str) else encode(value).decode()


def _shortened(text: str, name: str) -> str:
    """Only what nobody copies from a table."""
    long = name in ("data", "response", "details", "description", "attributes") and len(text) > _LONGEST_CELL
    return text[: _LONGEST_CELL - 1] + "…" if long else text


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n")


def note(text: str) -> None:
    typer.echo(one_line(text), file=sys.stderr)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with how much is done. It draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)
