"""What a receiver imports: a verifier and an inbox, both driven by the sender's contract."""

from arauto.contracts import VerificationError
from arauto.receive.event import Event
from arauto.receive.inbox import Backlog, Inbox
from arauto.receive.lookup import load_contract
from arauto.receive.verifier import Verifier, verify

__all__ = ["Backlog", "Event", "Inbox", "VerificationError", "Verifier", "load_contract", "verify"]
