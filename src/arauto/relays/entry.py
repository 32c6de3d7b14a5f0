"""A row or a message, on its way to becoming an event."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Raw

_REASON_LENGTH = 1000
_REASON, _KEY, _TIME = "arauto-reason", "arauto-idempotency-key", "arauto-occurred-at"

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


def key_of(broker: str, place: tuple[object, ...], body: bytes) -> str:
    """`place` must tell the message from every other, even one in a topic or stream of the same name."""
    digest = sha256(repr(place).encode())
    digest.update(body)
    return f"{broker}:{digest.hexdigest()[:40]}"


def read_message(
    receipt: Any, body: bytes, headers: Mapping[str, Any], key: str | None, time: str | None
) -> Entry:
    """A message that was once set aside keeps the key and time that it had then."""
    if _REASON in headers:
        key, time = _text(headers.get(_KEY)), _text(headers.get(_TIME))
    entry = Entry(receipt, key, time)
    entry.fields = entry.read_object("message", body)
    if not (entry.refusal or entry.event()["idempotency_key"]):
        entry.refuse(
            "The message has no idempotency_key in its body and no message_id property, "
            "so a redelivery could not be told from a new event."
        )
    return entry


def refusal_headers(entry: Entry) -> dict[str, str]:
    headers = {_REASON: entry.refusal, _KEY: entry.key, _TIME: entry.time}
    return {name: value for name, value in headers.items() if value}


def _text(value: object) -> str | None:
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    return None if value is None else str(value)
