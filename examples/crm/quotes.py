"""quote.accepted, the only event in a quote's life."""

import json
from collections.abc import Iterable

from examples.crm import orders
from examples.crm.account import Account
from examples.crm.orders import Lines


def create(account: Account, contact_id: int, lines: Lines, options: Lines | None = None) -> int:
    """`options` are the items that the customer may choose."""
    return account.insert(
        "quotes", contact_id=contact_id, lines=json.dumps(lines), options=json.dumps(options or {})
    )


def revise(account: Account, id: int, lines: Lines) -> None:
    account.update("quotes", id, lines=json.dumps(lines), version=account.get("quotes", id)["version"] + 1)


def mark(account: Account, id: int, status: str) -> None:
    """As sent, opened, refused or expiring."""
    account.update("quotes", id, status=status)


def accept(
    account: Account, id: int, through: str, *, by: str | None = None, chosen: Iterable[str] = ()
) -> int:
    """The order's id. `through` is "link" or "team", and the event does not say which."""
    quote = account.get("quotes", id)
    if quote["order_id"]:
        return int(quote["order_id"])
    options = json.loads(quote["options"])
    lines = json.loads(quote["lines"]) | {name: options[name] for name in chosen}
    order_id = orders.create(account, "quote", lines, quote["contact_id"], status="confirmed")
    account.update("quotes", id, status="accepted", accepted_through=through, order_id=order_id)
    account.announce(
        "quote.accepted",
        {
            "quote_id": id,
            "number": f"ORC-{id:05}",
            "version": quote["version"],
            "order_id": order_id,
            "total_cents": sum(lines.values()),
            "contact_id": quote["contact_id"],
            "accepted_by": by,
        },
    )
    return order_id
