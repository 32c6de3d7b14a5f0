"""An event as a publisher writes it, whether to the API, a broker or a file."""

import re
from datetime import datetime
from functools import cache
from secrets import token_hex
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw

from arauto.clock import to_instant
from arauto.errors import Invalid, Refusal, TooLarge
from arauto.ledger.admission import Publication
from arauto.service.forms import INSTANTS
from arauto.store.events import Extra

_Word = Annotated[str, Meta(min_length=1, max_length=256)]


class Draft(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    type: str
    data: Raw
    tenant: str | int | None = None
    occurred_at: Annotated[datetime, Meta(tz=True)] | None = None
    idempotency_key: str | int | None = None
    id: str | None = None
    channels: Annotated[list[_Word], Meta(max_length=100)] | None = None
    metadata: Annotated[dict[_Word, Annotated[str, Meta(max_length=1024)]], Meta(max_length=32)] | None = None
    traceparent: Annotated[str, Meta(max_length=128)] | None = None


class _Drafts(msgspec.Struct, forbid_unknown_fields=True):
    events: list[Raw]


# A list of tiny items takes thirty times the memory of its text.
_COUNTED_FIRST_BYTES = 2 * 1024 * 1024
# Above the longest `channels` or `metadata` that is allowed, even with every character escaped.
_LABELS_BYTES = 512 * 1024
_drafts = msgspec.json.Decoder(_Drafts)
_draft = msgspec.json.Decoder(Draft)
_long_draft: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
    msgspec.defstruct(
        "LongDraft", [(name, Raw, b"null") for name in ("channels", "metadata")], bases=(Draft,)
    )
)
_PLACE = re.compile(r"(?:required|unknown) field `(.*?)`|at `\$\.(\w+)")
_SURROGATE = re.compile(rb"(?<!\\)((?:\\\\)*)\\u([dD][89a-fA-F][0-9a-fA-F]{2})")


def read_draft(text: bytes | Raw) -> Draft:
    return decode(_draft, text) if len(text) <= _LABELS_BYTES else _read_long_draft(text)


def _read_long_draft(text: bytes | Raw) -> Draft:
    """Measures `channels` and `metadata` as text, since msgspec would build them before it counts them."""
    draft = decode(_long_draft, text)
    for name in ("channels", "metadata"):
        if len(getattr(draft, name)) > _LABELS_BYTES:
            raise Invalid("{name} may take {limit} bytes.", field=name, name=name, limit=_LABELS_BYTES)
    labels = decode(
        _draft, b'{"type":"","data":0,"channels":%b,"metadata":%b}' % (draft.channels, draft.metadata)
    )
    draft.channels, draft.metadata = labels.channels, labels.metadata
    return Draft(**msgspec.structs.asdict(draft))


def read_batch(text: bytes, most: int) -> list[bytes] | list[Raw]:
    """Each event's own text, so that a bad one is refused alone. A short text may give more than `most`."""
    try:
        return _split(text, most)
    except Invalid, TooLarge:
        raise
    except Refusal:
        # JSON's grammar allows a lone surrogate, and msgspec does not. It is hidden while the batch is split.
        mark = b"#" + token_hex(6).encode()
        hidden = _SURROGATE.sub(rb"\1%b\2" % mark, text)
        return [bytes(event).replace(mark, rb"\u") for event in _split(hidden, most)]


def _split(text: bytes, most: int) -> list[Raw]:
    if len(text) > _COUNTED_FIRST_BYTES and decode(_one_past(most), text).events.excess is not None:
        raise TooLarge("A batch has at most {limit} events.", field="events", limit=most)
    return decode(_drafts, text).events


@cache
def _one_past(most: int) -> msgspec.json.Decoder[Any]:
    """msgspec checks a list's length only once it has built the list. A struct skips what it has no field for."""
    places = [(name, Raw, None) for name in [*(f"event{n}" for n in range(most)), "excess"]]
    return msgspec.json.Decoder(
        msgspec.defstruct("Batch", [("events", msgspec.defstruct("Events", places, array_like=True))])
    )


def decode[T](decoder: msgspec.json.Decoder[T], text: bytes | Raw) -> T:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        place = _PLACE.search(str(error))
        field = (place[1] or place[2] or "")[:256] if place else None
        raise Invalid("{cause}.", field=field, cause=str(error)[:500]) from None
    except RecursionError:
        raise Invalid("The JSON is nested too many levels deep.", field="data") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal("The body is not valid JSON: {cause}.", cause=_cause(bytes(text), error)) from None


def _cause(text: bytes, error: Exception) -> Any:
    if isinstance(error, UnicodeDecodeError):
        return "it is not valid UTF-8"
    paired = re.sub(rb"(?i)\\ud[89ab]..\\ud[c-f]..", b"", text)
    if lone := _SURROGATE.search(paired):
        return f"it has a lone surrogate, \\u{lone[2].decode()}, which is half of a character"
    if (at := re.search(r"byte (\d+)", str(error))) and re.match(
        rb".?(NaN|Infinity)", text[max(0, int(at[1]) - 1) :]
    ):
        return "JSON has no NaN or Infinity"
    return str(error).removeprefix("JSON is malformed: ") if text.strip() else "it is empty"


def publication_of(draft: Draft, tenant_id: str | None = None) -> Publication:
    tenant, key, occurred_at, extra = draft.tenant, draft.idempotency_key, None, None
    if tenant_id is None:
        if tenant is None:
            raise Invalid("{name} is required.", field="tenant", name="tenant")
        tenant_id = str(tenant)
    elif tenant is not None and str(tenant) != tenant_id:
        raise Invalid("The body names another tenant than the URL.", field="tenant")
    if key is not None:
        key = str(key)
        if not (0 < len(key) <= 256 and key.isprintable()):
            raise Invalid("An idempotency key has 1 to 256 characters on one line.", field="idempotency_key")
    if draft.occurred_at is not None and (occurred_at := to_instant(draft.occurred_at)) not in INSTANTS:
        raise Invalid("occurred_at is out of range.", field="occurred_at")
    if draft.channels or draft.metadata or draft.traceparent:
        extra = Extra(draft.channels or None, draft.metadata or None, draft.traceparent)
    return Publication(tenant_id, draft.type, draft.data, occurred_at, key, draft.id, extra)
