"""The funnel has no events. A deal that is won becomes an order, and that has one."""

import json

from examples.crm import orders
from examples.crm.account import Account
from examples.crm.orders import Lines


def create(account: Account, contact_id: int, lines: Lines) -> int:
    return account.insert("deals", contact_id=contact_id, stage="new", lines=json.dumps(lines))


def move(account: Account, id: int, stage: str) -> None:
    account.update("deals", id, stage=stage)
    deal = account.get("deals", id)
    if stage == "won" and not deal["order_id"]:
        order_id = orders.create(
            account, "deal", json.loads(deal["lines"]), deal["contact_id"], status="confirmed"
        )
        account.update("deals", id, order_id=order_id)
