"""Reads a table as a spreadsheet or a database saves it."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from arauto.cli.files import refusal_at

_DELIMITERS = ",;\t|"
# Room for a title and some notes above the header.
_HEADER_WITHIN = 20
_NO_VALUE = {"", "null", "\\n", "n/a", "#n/a", "nan", "-"}


def rows(text: str, path: Path, is_column: Callable[[str], bool]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not blank: its line, and its cells by heading. A cell with no value is empty."""
    delimiter, header_line, header = _find_header(text, path, is_column)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise refusal_at(path, header_line, f"the column {repeated[0]} is there twice")
    for line, cells in _records(text, path, delimiter):
        if line <= header_line or not any(cells) or cells == header:
            continue
        if len(cells) == 1 < len(header):
            raise refusal_at(path, line, f"this is not a row: it has no {delimiter!r} between cells")
        names = header + [""] * (len(cells) - len(header))
        if any(cell for name, cell in zip(names, cells, strict=False) if not name):
            raise refusal_at(
                path, line, f'a cell has no heading; put "quotes" around a value that has {delimiter!r}'
            )
        cells += [""] * (len(names) - len(cells))
        values = ("" if cell.lower() in _NO_VALUE else cell for cell in cells)
        yield line, {name: value for name, value in zip(names, values, strict=True) if name}


def _find_header(text: str, path: Path, is_column: Callable[[str], bool]) -> tuple[str, int, list[str]]:
    """The row, under any delimiter, that names the most columns."""
    lines = list(islice(io.StringIO(text, newline=None), _HEADER_WITHIN))
    best, found = 0, None
    for number, line in enumerate(lines, 1):
        # A row of data, which a header cannot come after.
        if found and "://" in line:
            break
        for delimiter in _DELIMITERS:
            header = [
                _tidy(cell)
                for cell in next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            ]
            if (known := len(set(filter(is_column, header)))) > best:
                best, found = known, (delimiter, number, header)
    if found is None or any(
        "://" in line and re.search(r"[,;\t|]\S", line) for line in lines[: found[1] - 1]
    ):
        raise refusal_at(
            path, 1, "there is no header. The first row names the columns, as in tenant,url,event_types"
        )
    return found


def _records(text: str, path: Path, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline=None).readlines()
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    reader, line = read(lines), 1
    try:
        for cells in reader:
            # Only the strict reader notices an unclosed quote, but it also refuses a space after a closed one.
            if reader.line_num > line or lines[line - 1].count('"') % 2:
                next(read(lines[line - 1 : reader.line_num], strict=True))
            yield line, [_tidy(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise refusal_at(path, line, f"a quote is not closed, or is out of place ({error})") from None


def _tidy(cell: str) -> str:
    """`="007"` is how a spreadsheet is told to keep a text as it is."""
    cell = cell.strip().strip("\ufeff\u200b\x1a")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell
