"""E-mails notices to whoever created the endpoint, many notices to an e-mail."""

import logging

import msgspec

from arauto.clock import DAY, HOUR, MINUTE
from arauto.ledger.lifecycle import STEP
from arauto.service import letters, smtp
from arauto.service.node import Node
from arauto.store import mailings
from arauto.store.mailings import Mailing

log = logging.getLogger("arauto")

# The least time between two e-mails of a kind about one endpoint. Expiry notices are spaced as they are made.
_QUIET = {"delivery.exhausted": 6 * HOUR, "endpoint.paused": 15 * MINUTE, "deliveries.expiring": 0}
_WAITS = (MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 6 * HOUR, 12 * HOUR)
# Switching SMTP on must not mail a month of old notices.
_NEWS = DAY


async def send_next(node: Node) -> bool:
    server, database, now = node.mail_server, node.database, node.clock.now()
    if server is None or not await database.read(lambda tx: mailings.any_due(tx, now)):
        return False
    gathered = await database.write(lambda tx: mailings.gather(tx, now, now - _NEWS, STEP))
    mailing = await database.write(lambda tx: mailings.claim(tx, now, now + 2 * smtp.TIMEOUT))
    if mailing and mailing.waiting:
        await _send(node, server, mailing, now)
    return gathered == STEP or mailing is not None


async def _send(node: Node, server: smtp.MailServer, mailing: Mailing, now: int) -> None:
    subject, text = letters.write(mailing, node.settings.locale, node.settings.brand_name)
    due_at, told, failures = now + _QUIET[mailing.kind], mailing.waiting, 0
    try:
        await server.send(msgspec.json.decode(mailing.recipient)["email"], subject, text, now)
    except smtp.NotSent as error:
        if not error.final and mailing.failures < len(_WAITS):
            due_at, told, failures = node.clock.now() + _WAITS[mailing.failures], 0, mailing.failures + 1
        log.warning(
            "An e-mail about the endpoint %s was not sent, and %s: %s",
            msgspec.json.decode(mailing.details)["endpoint_id"],
            "will be tried again" if failures else "is given up",
            error,
        )
    await node.database.write(lambda tx: mailings.postpone(tx, mailing, due_at, told=told, failures=failures))
