"""The end of held deliveries. One goes only when it is past the history window and a notice has named it."""

from arauto.clock import DAY, to_datetime
from arauto.ledger.lifecycle import STEP
from arauto.store import held, notices
from arauto.store.database import Tx
from arauto.store.records import Endpoint


def warning_time(window: int) -> int:
    """The least time between a notice and the end of the deliveries that it names."""
    return min(3 * DAY, window // 10)


async def expire_step(tx: Tx, endpoint: Endpoint, window: int, now: int) -> bool:
    """True while more is to be cancelled. Needs the tenant's lock, and a record read under that lock."""
    if endpoint.state != "paused" or endpoint.sweep is not None:
        return False
    warning, cutoff = warning_time(window), now - window
    first = await held.first_after(tx, endpoint.pk, await _named_by(tx, endpoint, now))
    if first and first[1] <= cutoff + warning:
        # Reaching twice as far ahead lets a steady stream of events make one notice each `warning`.
        last = max(first[0], await held.last_made_by(tx, endpoint.pk, cutoff + 2 * warning))
        details = {
            "count": await held.count(tx, endpoint.pk, first[0], last),
            "expires_at": to_datetime(now + warning),
            "last_delivery_id": str(last),
        }
        await notices.add(tx, now, "deliveries.expiring", [(endpoint, details)])
    last = await _named_by(tx, endpoint, now - warning)
    return await held.cancel(tx, endpoint.pk, last, cutoff, STEP) == STEP


async def _named_by(tx: Tx, endpoint: Endpoint, instant: int) -> int:
    """The last delivery that a notice of the present pause had named by then."""
    paused_at = endpoint.options.paused_at or 0
    details = await notices.latest_details(tx, endpoint.pk, "deliveries.expiring", paused_at, instant)
    return int(details.get("last_delivery_id", 0))
