"""The four conversation.* events."""

from examples.crm import contacts
from examples.crm.account import Account, Record, now, pick

# For each way to open a conversation, whether conversation.created fires.
OPENERS = {
    **dict.fromkeys(("customer", "inbox", "broadcast", "agenda"), True),
    **dict.fromkeys(("call", "forward", "automation"), False),
}


def start(account: Account, contact_id: int | None, channel: str, by: str, *, status: str = "open") -> int:
    """A broadcast may start one as resolved, and `resolved_at` then stays null."""
    moment = now()
    id = account.insert(
        "conversations",
        contact_id=contact_id,
        channel_type=channel,
        status=status,
        created_at=moment,
        last_message_at=moment,
    )
    if OPENERS[by]:
        _announce(account, "conversation.created", id)
    if status == "resolved":
        _announce(account, "conversation.closed", id)
    return id


def receive(account: Account, channel: str, address: str, name: str, text: str) -> int:
    """A customer's message. It has no event of its own, but may create a contact and a conversation."""
    field = "email" if channel == "email" else "phone"
    if known := account.find(f"SELECT id FROM contacts WHERE {field} = ?", address):
        contact_id = known[0]["id"]
    else:
        contact_id = contacts.create(
            account, name, source=channel, status=None, assigned_to=None, **{field: address}
        )
    going_on = account.find(
        "SELECT id FROM conversations WHERE contact_id = ? AND status != 'resolved'", contact_id
    )
    id: int = going_on[0]["id"] if going_on else start(account, contact_id, channel, "customer")
    account.update("conversations", id, channel_type=channel)
    add_message(account, id, text)
    return id


def add_message(account: Account, id: int, text: str) -> None:
    account.insert("messages", conversation_id=id, text=text)
    account.update("conversations", id, last_message_at=now())


def update(account: Account, id: int, **fields: object) -> None:
    """Changes any of `status`, `assigned_to` and `priority` at once."""
    changed = account.update("conversations", id, **fields)
    resolved = "status" in changed and fields["status"] == "resolved"
    if "status" in changed:
        account.update("conversations", id, resolved_at=now() if resolved else None)
    if "assigned_to" in changed:
        _announce(account, "conversation.assigned", id)
    if resolved:
        _announce(account, "conversation.closed", id)
    elif "status" in changed and "assigned_to" not in changed:
        _announce(account, "conversation.status_changed", id)


def leave_group(account: Account, id: int) -> None:
    """The account's number left a WhatsApp group. That resolves it, and `resolved_at` stays null."""
    if account.update("conversations", id, status="resolved"):
        _announce(account, "conversation.closed", id)


def view(account: Account, id: int) -> Record:
    record = account.get("conversations", id)
    contact, assignee = record["contact_id"], record["assigned_to"]
    record["contact"] = contact and pick(account.get("contacts", contact), "id name email phone")
    record["assigned_to"] = assignee and account.get("assignees", assignee)
    return pick(
        record, "id status priority channel_type contact assigned_to created_at last_message_at resolved_at"
    )


def _announce(account: Account, type: str, id: int) -> None:
    account.announce(type, {"conversation": view(account, id)})
