"""Makes an event of each line, with a key that is the same on the next run."""

import os
import sqlite3
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Raw

from arauto.cli.lines import MOST_LINE_BYTES, Line
from arauto.errors import Invalid

_NULL = Raw(b"null")
_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_exactly = msgspec.json.Decoder(float_hook=Raw).decode

# Each line's number, with its event or with why it has none.
Group = list[tuple[int, dict[str, Any] | str]]


class Events:
    """An event with no key of its own gets one from the run, its content and how many lines before had the same.

    So a line keeps its key when others are mended, removed or added, and equal lines stay separate events.
    """

    def __init__(self, defaults: Mapping[str, str], run: str) -> None:
        self._defaults = {name: Raw(msgspec.json.encode(value)) for name, value in defaults.items()}
        self._run = os.fsencode(run)
        self.count = 0
        # An empty name is a temporary file, with a small cache in memory.
        self._seen = sqlite3.connect("", check_same_thread=False)
        self._seen.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def close(self) -> None:
        self._seen.close()

    def read_group(self, lines: list[Line]) -> Group:
        group: Group = []
        for number, line in lines:
            try:
                group.append((number, self.read(line)))
            except Invalid as refusal:
                group.append((number, str(refusal)))
        return group

    def read(self, line: bytes) -> dict[str, Any]:
        if len(line) > MOST_LINE_BYTES:
            raise Invalid("The line is over the limit of {limit} bytes.", limit=MOST_LINE_BYTES)
        try:
            event: dict[str, Any] = self._defaults | _fields(line.removesuffix(b","))
            if event.get("idempotency_key", _NULL) == _NULL:
                event["idempotency_key"] = self._key(event)
        except msgspec.ValidationError:
            raise Invalid('Expected an object such as {{"tenant": …, "type": …, "data": …}}.') from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Invalid("This is not valid JSON: {cause}.", cause=_cause(error)) from None
        self.count += 1
        return event

    def _key(self, event: dict[str, Any]) -> str:
        # The tool that mends a file may also change its spaces, its escapes and the order of its keys.
        content = msgspec.json.encode(
            {name: _exactly(value) for name, value in event.items()}, order="sorted"
        )
        digest = sha256(b"%b\n%b" % (self._run, content)).digest()[:16]
        return f"file-{digest.hex()}-{self._times_seen(digest)}"

    def _times_seen(self, digest: bytes) -> int:
        # RETURNING doubles a statement's cost, and nearly every line is new.
        if self._seen.execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", [digest]).rowcount:
            return 1
        again = self._seen.execute(
            "UPDATE seen SET times = times + 1 WHERE digest = ? RETURNING times", [digest]
        )
        return int(again.fetchone()[0])


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8"
    return str(error).removeprefix("JSON is malformed: ")
