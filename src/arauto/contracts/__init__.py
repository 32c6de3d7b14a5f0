"""Contracts: everything that a receiver can observe, read from TOML files. No other I/O happens here."""

from arauto.contracts.catalog import LOCALES, EventType, locale_of
from arauto.contracts.contract import Contract
from arauto.contracts.files import load_contracts
from arauto.contracts.ids import new_ulid
from arauto.contracts.keys import Secret, algorithm_of
from arauto.contracts.patterns import check_type_name, matches
from arauto.contracts.received import VerificationError
from arauto.contracts.schemas import Validator
from arauto.contracts.signer import Request, Signer
from arauto.contracts.units import parse_duration
from arauto.contracts.values import Message
from arauto.contracts.verifier import Verified

__all__ = [
    "LOCALES",
    "Contract",
    "EventType",
    "Message",
    "Request",
    "Secret",
    "Signer",
    "Validator",
    "VerificationError",
    "Verified",
    "algorithm_of",
    "check_type_name",
    "load_contracts",
    "locale_of",
    "matches",
    "new_ulid",
    "parse_duration",
]
