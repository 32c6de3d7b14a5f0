"""A row or a message, on its way to becoming an event."""

from codecs import BOM_UTF8
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Raw

_REASON_LENGTH = 1000

_fields = msgspec.json.Decoder(dict[str, Raw])
_raw = msgspec.json.Decoder(Raw)
_NULL = Raw(b"null")


@dataclass(slots=True)
class Entry:
    """`key` and `time` are the source's, the same at every reading. They serve where `fields` has none."""

    receipt: Any
    key: str | None
    time: str | None
    fields: dict[str, Any] = field(default_factory=dict)
    published: bool = False
    refusal: str | None = None

    def event(self, *, timed: bool = True) -> dict[str, Any]:
        event = self.fields.copy()
        for name, default in ("idempotency_key", self.key), ("occurred_at", self.time if timed else None):
            if event.get(name, _NULL) == _NULL:
                event[name] = default
        return event

    def refuse(self, reason: str) -> None:
        """The reason may quote the event, and goes into a column, a header and a log line."""
        self.refusal = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in reason[:_REASON_LENGTH])

    def read_object(self, name: str, text: bytes) -> dict[str, Raw]:
        """The members of a JSON object, each as its own bytes. Anything else refuses the entry."""
        return self._decode(_fields, name, text) or {}

    def read_value(self, name: str, text: bytes) -> Raw | None:
        value: Raw | None = self._decode(_raw, name, text)
        return value

    def _decode(self, decoder: msgspec.json.Decoder[Any], name: str, text: bytes) -> Any:
        try:
            return decoder.decode(text.removeprefix(BOM_UTF8))
        except msgspec.ValidationError:
            self.refuse(f"The {name} is not a JSON object.")
        except RecursionError:
            self.refuse(f"The {name} is nested too many levels deep.")
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            cause = str(error).removeprefix("JSON is malformed: ") if text.strip() else "it is empty"
            self.refuse(f"The {name} is not valid JSON: {cause}.")
        return None
