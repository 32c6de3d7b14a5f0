"""One sale, from the first message to the delivery. It writes all 11 events to the outbox."""

import argparse
import secrets
from contextlib import closing

from examples.crm import contacts, conversations, orders, quotes
from examples.crm.account import Account


def sell(account: Account) -> None:
    unique = f"{secrets.randbelow(10**8):08}"
    with account.transaction():
        conversation = conversations.receive(
            account, "whatsapp", f"+55009{unique}", "Visitante", "Quanto custa?"
        )
        contact = account.get("conversations", conversation)["contact_id"]
    with account.transaction():
        conversations.update(
            account, conversation, assigned_to=account.insert("assignees", name="Vendas", type="team")
        )
        conversations.update(account, conversation, status="in_progress")
        contacts.update(account, contact, name="Cliente de exemplo", email="cliente@example.com")
        contacts.add_tags(account, contact, account.insert("tags", name=f"feira-{unique}", color="#2e7d32"))
        quote = quotes.create(account, contact, {"Armário": 230_000}, {"Montagem": 18_000})
    with account.transaction():
        order = quotes.accept(account, quote, "link", by="Cliente de exemplo", chosen=["Montagem"])
    with account.transaction():
        orders.set_status(account, order, "draft")
        orders.set_status(account, order, "confirmed")
        orders.move(account, order, "picked_up")
        conversations.update(account, conversation, status="resolved")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", help="the CRM's SQLite file")
    parser.add_argument("tenant")
    arguments = parser.parse_args()
    account = Account(arguments.database, arguments.tenant)
    with closing(account.database):
        sell(account)
    print(f"The events are in the outbox. Publish them with: arauto relay {arguments.database} --once")
