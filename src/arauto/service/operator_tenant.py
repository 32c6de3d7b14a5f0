"""The tenant that each environment reserves for the operator's own webhooks, and its contract."""

from functools import cache
from pathlib import Path

from arauto.contracts import Contract, load_contracts
from arauto.errors import Invalid

ID = "_operator"
_FILE = Path(__file__).parent / "operator_contract" / "arauto-notices.toml"


@cache
def contract() -> Contract:
    """Loaded apart from the operator's files, so that none of them can change it."""
    return load_contracts(_FILE.parent)[_FILE.stem]


def contract_name(asked: str | None) -> str:
    own = contract()
    if asked not in (None, own.name, own.spec.extends):
        raise Invalid(
            "The tenant {id} receives Arauto's notices, always under the contract {name}.",
            field="contract",
            id=ID,
            name=own.name,
        )
    return own.name
