"""The three order.* events. Their fields are at the root of `data`."""

from collections.abc import Mapping

from examples.crm.account import Account, Record, now, pick

# Each item's price in cents, by name.
Lines = Mapping[str, int]

# The seven ways in which an order comes about, and the `source` of each.
SOURCES = {
    "manual": "manual",
    "conversation": "conversation",
    "deal": "crm",
    "quote": "quote",
    "api": "integration",
    "integration": "integration",
    "recurrence": "recurrence",
}
# The board's stages that also mark the delivery.
DELIVERING_STAGES = {"delivered", "picked_up"}


def create(
    account: Account, way: str, lines: Lines, contact_id: int | None = None, *, status: str = "draft"
) -> int:
    id = account.insert("orders", status=status, source=SOURCES[way], sold_at=now(), contact_id=contact_id)
    # Before the lines are written, so the totals and the delivery are null in this event.
    account.announce("order.created", view(account, id))
    for name, cents in lines.items():
        account.insert("order_lines", order_id=id, name=name, cents=cents)
    account.update("orders", id, delivery_status="pending")
    return id


def set_status(account: Account, id: int, status: str) -> None:
    was_a_sale = account.get("orders", id)["status"] == "confirmed"
    account.update("orders", id, status=status)
    if was_a_sale != (status == "confirmed"):
        account.announce("order.status_changed", view(account, id))


def cancel_on_screen(account: Account, id: int) -> None:
    set_delivery(account, id, "cancelled")
    set_status(account, id, "cancelled")


def set_delivery(account: Account, id: int, status: str) -> None:
    if account.update("orders", id, delivery_status=status) and status == "delivered":
        account.announce("order.delivered", view(account, id))


def move(account: Account, id: int, stage: str) -> None:
    if account.update("orders", id, stage=stage) and stage in DELIVERING_STAGES:
        set_delivery(account, id, "delivered")


def pay(account: Account, id: int, cents: int) -> None:
    account.update("orders", id, paid_cents=account.get("orders", id)["paid_cents"] + cents)


def view(account: Account, id: int) -> Record:
    record = account.get("orders", id)
    prices = [line["cents"] for line in account.find("SELECT cents FROM order_lines WHERE order_id = ?", id)]
    totals = {"total_cents": sum(prices), "currency": "BRL", "items_count": len(prices)}
    record |= totals if record["delivery_status"] else dict.fromkeys(totals)
    record["number"] = f"PED-{record['sold_at'][:4]}-{id:04}"
    return pick(
        record, "id number status source sold_at total_cents currency items_count contact_id delivery_status"
    )
