"""The value of each placeholder that comes from a message or the clock."""

from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import msgspec

from arauto.clock import DAY, SECOND, to_datetime, to_instant
from arauto.contracts.ids import new_uuid
from arauto.contracts.reader import Mistake, nearest
from arauto.contracts.spec import Time
from arauto.version import VERSION


class Message(msgspec.Struct, gc=False):
    """One event on its way to one endpoint. `attributes` is the JSON text of the tenant's, as at publish."""

    id: str
    type: str
    data: bytes
    occurred_at: int
    accepted_at: int
    attributes: str
    delivery_number: int
    test: bool = False


Getter = Callable[[Message, int], bytes]

# Nearer than a day to either end of the calendar, a zone's offset could leave it.
_ZONED = range(
    to_instant(datetime.min.replace(tzinfo=UTC)) + DAY, to_instant(datetime.max.replace(tzinfo=UTC)) - DAY
)


def getters(time: Time) -> dict[str, Getter]:
    iso = _iso_writer(time)
    version = VERSION.encode()
    return {
        "id": lambda message, now: message.id.encode(),
        "type": lambda message, now: message.type.encode(),
        "delivery_number": lambda message, now: b"%d" % message.delivery_number,
        "attempt_id": lambda message, now: new_uuid(now).encode(),
        "version": lambda message, now: version,
        "sent_at": lambda message, now: iso(now),
        "sent_at.unix": lambda message, now: b"%d" % (now // SECOND),
        "sent_at.unix_ms": lambda message, now: b"%d" % now,
        "accepted_at": lambda message, now: iso(message.accepted_at),
        "accepted_at.unix": lambda message, now: b"%d" % (message.accepted_at // SECOND),
        "accepted_at.unix_ms": lambda message, now: b"%d" % message.accepted_at,
        "occurred_at": lambda message, now: iso(message.occurred_at),
        "occurred_at.unix": lambda message, now: b"%d" % (message.occurred_at // SECOND),
        "occurred_at.unix_ms": lambda message, now: b"%d" % message.occurred_at,
    }


def _zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        close = nearest(name, available_timezones(), cutoff=0)
        raise Mistake(("time", "zone"), f'there is no zone "{name}". Did you mean "{close}"?') from None


def _iso_writer(time: Time) -> Callable[[int], bytes]:
    zone = _zone(time.zone)
    varies = time.digits > 0 and not time.whole_seconds
    fraction = ("." + ("%03d" if varies else "000") + "0" * (time.digits - 3)) if time.digits else ""

    @lru_cache(maxsize=256)
    def of_second(second: int) -> bytes:
        moment = to_datetime(second * SECOND)
        text = (moment.astimezone(zone) if second * SECOND in _ZONED else moment).isoformat()
        return f"{text[:19]}{fraction}{'Z' if zone is UTC else text[19:]}".encode()

    if varies:
        return lambda instant: of_second(instant // SECOND) % (instant % SECOND)
    return lambda instant: of_second(instant // SECOND)
