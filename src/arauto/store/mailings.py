"""E-mails to send: one row for each endpoint and kind of notice, however many notices it stands for."""

from collections import Counter
from typing import NamedTuple

from arauto.store.database import Tx
from arauto.views import NoticeKind


class Mailing(NamedTuple):
    endpoint: int
    kind: NoticeKind
    waiting: int
    details: str
    recipient: str
    noticed_at: int
    failures: int
    # None once the endpoint is deleted.
    tenant_name: str | None


async def any_due(tx: Tx, now: int) -> bool:
    return bool(
        await tx.value(
            """SELECT EXISTS (SELECT 1 FROM notices WHERE mail_at <= $1)
               OR EXISTS (SELECT 1 FROM mailings WHERE due_at <= $1)""",
            now,
        )
    )


async def gather(tx: Tx, now: int, since: int, limit: int) -> int:
    """Takes up to `limit` notices, and counts those made from `since` on into their mailings."""
    taken = await tx.all(
        """UPDATE notices SET mail_at = NULL WHERE pk = ANY(ARRAY(
             SELECT pk FROM notices WHERE mail_at <= $1 ORDER BY mail_at LIMIT $2 FOR UPDATE SKIP LOCKED))
           RETURNING pk, endpoint, kind, details, recipient, created_at""",
        now,
        limit,
    )
    recent = sorted(tuple(row) for row in taken if row[5] >= since)
    counts = Counter(row[1:3] for row in recent)
    latest = {row[1:3]: row[3:] for row in recent}
    await tx.run(
        """INSERT INTO mailings SELECT r.*, $2::bigint, 0 FROM rows($1: endpoint bigint, kind text,
             waiting bigint, details text, recipient text, noticed_at bigint) AS r WHERE true
           ON CONFLICT (endpoint, kind) DO UPDATE SET waiting = mailings.waiting + excluded.waiting,
             details = excluded.details, recipient = excluded.recipient, noticed_at = excluded.noticed_at""",
        # Sorted, so that two nodes cannot deadlock on them.
        [(*key, counts[key], *latest[key]) for key in sorted(latest)],
        now,
    )
    return len(taken)


async def claim(tx: Tx, now: int, until: int) -> Mailing | None:
    """The next that is due, kept from other nodes until `until`. One with nothing to send is deleted."""
    row = await tx.one(
        """SELECT endpoint, kind, waiting, details, recipient, noticed_at, failures,
             (SELECT t.name FROM endpoints n CROSS JOIN tenants t
              WHERE n.pk = m.endpoint AND t.pk = n.tenant AND n.state <> 'deleted')
           FROM mailings m WHERE due_at <= $1 ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED""",
        now,
    )
    if row is None:
        return None
    mailing = Mailing(*row)
    if mailing.waiting > 0 and mailing.tenant_name is not None:
        await postpone(tx, mailing, until, failures=mailing.failures)
        return mailing
    await tx.run("DELETE FROM mailings WHERE endpoint = $1 AND kind = $2", mailing.endpoint, mailing.kind)
    return mailing._replace(waiting=0)


async def postpone(tx: Tx, mailing: Mailing, due_at: int, *, told: int = 0, failures: int = 0) -> None:
    await tx.run(
        """UPDATE mailings SET due_at = $3, waiting = waiting - $4, failures = $5
           WHERE endpoint = $1 AND kind = $2""",
        mailing.endpoint,
        mailing.kind,
        due_at,
        told,
        failures,
    )
