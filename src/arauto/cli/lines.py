"""Reads a file or a pipe of JSON Lines in flat memory."""

import io
import select
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from arauto.cli import documents, files
from arauto.errors import Invalid

# The server's default limit on a request.
MOST_LINE_BYTES = 16 * 1024 * 1024
_GROUP_BYTES = 2 * 1024 * 1024
_GROUP_LINES = 5_000
_READ_BYTES = 64 * 1024

Line = tuple[int, bytes]


class Lines:
    """Numbered lines in groups. A group ends early when a pipe has no more for now, so nothing waits."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file = cast(io.BufferedReader, file)
        self._path = path
        self.bytes_read = 0

    def groups(self) -> Iterator[list[Line]]:
        lines = self._lines()
        group: list[Line] = []
        size, first = 0, True
        for line in lines:
            if line and first:
                first = False
                self._require_utf8(line[1])
                if _opens_document(line[1]):
                    yield self._document(line, lines)
                    return
            if line:
                group.append(line)
                size += len(line[1])
            if group and (not line or size >= _GROUP_BYTES or len(group) == _GROUP_LINES):
                yield group
                group, size = [], 0
        yield group

    def _lines(self) -> Iterator[Line | None]:
        """Lines that are not blank, and None before a read that would wait. Too long a line is cut."""
        partial, number, after_cr = bytearray(), 0, False
        waits = not self._file.seekable()
        while True:
            if waits and not select.select([self._file], [], [], 0.01)[0]:
                yield None
            chunk = self._file.read1(_READ_BYTES)
            self.bytes_read += len(chunk)
            # A CRLF may be cut in two by the end of a read.
            text = chunk.removeprefix(b"\n") if after_cr else chunk
            after_cr = chunk.endswith(b"\r")
            *ends, rest = (
                (text if chunk else b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
            )
            for end in ends:
                number += 1
                line = bytes(partial) + end if partial else end
                partial.clear()
                # Files that were joined with `cat` have a BOM each.
                if line := line if len(line) > MOST_LINE_BYTES else line.removeprefix(BOM_UTF8).strip():
                    yield number, line
            if not chunk:
                return
            if len(partial) <= MOST_LINE_BYTES:
                partial += rest

    def _require_utf8(self, first: bytes) -> None:
        if b"\0" in first[:8] or first.startswith(b"\xff\xfe"):
            raise Invalid("{path} is not UTF-8 text; it may be UTF-16. Save it as UTF-8.", path=self._path)

    def _document(self, first: Line, rest: Iterator[Line | None]) -> list[Line]:
        """An array, or indented objects, which can only be read whole."""
        content, last = bytearray(b"\n" * (first[0] - 1) + first[1]), first[0]
        for number, line in filter(None, rest):
            if len(content) > MOST_LINE_BYTES:
                break
            content += b"\n" * (number - last) + line
            last = number
        if len(content) > MOST_LINE_BYTES:
            raise Invalid(
                "{path} is one JSON document of over {limit} bytes. Write it as JSON Lines, an event a line.",
                path=self._path,
                limit=MOST_LINE_BYTES,
            )
        text = files.decoded(bytes(content), self._path, MOST_LINE_BYTES)
        return [(each.line, text[each.span].encode()) for each in documents.objects(text, self._path)]


def _opens_document(first: bytes) -> bool:
    return (
        first == b"{" or first == b"[" or (first[1:].lstrip().startswith((b"{", b"]")) and first[:1] == b"[")
    )
