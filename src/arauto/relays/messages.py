"""What every broker's messages share: their key, their reading, and the headers of a refused one."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from arauto.relays.entry import Entry

_REASON, _KEY, _TIME = "arauto-reason", "arauto-idempotency-key", "arauto-occurred-at"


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
