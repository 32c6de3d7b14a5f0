"""contact.created, contact.updated and contact.tag_added."""

from examples.crm.account import Account, Record, now, pick

ANNOUNCED = ("name", "email", "phone", "company_name", "status", "source", "avatar_url", "assigned_to")


def create(
    account: Account,
    name: str,
    *,
    source: str = "api",
    status: str | None = None,
    assigned_to: int | None = None,
    **fields: object,
) -> int:
    times = dict.fromkeys(("created_at", "updated_at"), now())
    id = account.insert("contacts", name=name, source=source, status=status or "active", **times, **fields)
    # The event has the status as it was given, so null where the record got the default.
    account.announce("contact.created", {"contact": view(account, id) | {"status": status}})
    update(account, id, assigned_to=assigned_to)
    return id


def update(account: Account, id: int, **fields: object) -> None:
    changed = account.update("contacts", id, **fields)
    if changed:
        account.update("contacts", id, updated_at=now())
    if announced := [name for name in ANNOUNCED if name in changed]:
        account.announce("contact.updated", {"contact": view(account, id), "changed_fields": announced})


def add_tags(account: Account, id: int, *tag_ids: int) -> None:
    """Every way of tagging, from a screen to an automation, comes through here."""
    for tag_id in tag_ids:
        if account.find("INSERT OR IGNORE INTO contact_tags VALUES (?, ?) RETURNING tag_id", id, tag_id):
            data = {"contact": view(account, id), "tag": account.get("tags", tag_id)}
            account.announce("contact.tag_added", data)


def remove_tag(account: Account, id: int, tag_id: int) -> None:
    account.find("DELETE FROM contact_tags WHERE contact_id = ? AND tag_id = ?", id, tag_id)


def merge(account: Account, id: int, absorbed: int) -> None:
    """The tags that `id` inherits are not announced."""
    if id == absorbed:
        raise ValueError("A contact cannot absorb itself.")
    for table in ("contact_tags", "conversations", "orders", "deals", "quotes"):
        account.find(f"UPDATE OR IGNORE {table} SET contact_id = ? WHERE contact_id = ?", id, absorbed)
    account.find("DELETE FROM contacts WHERE id = ?", absorbed)


def view(account: Account, id: int) -> Record:
    """The owner, the photo, the attribution and the custom fields stay out."""
    tags = account.find(
        "SELECT tags.* FROM tags JOIN contact_tags ON tag_id = id WHERE contact_id = ? ORDER BY id", id
    )
    record = account.get("contacts", id) | {"tags": tags}
    return pick(record, "id name email phone company_name status source tags created_at updated_at")
