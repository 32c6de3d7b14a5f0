"""Finds the contract that a receiver names."""

import os
from functools import lru_cache
from pathlib import Path

from arauto.contracts import Contract, load_contracts
from arauto.contracts.files import load_contract_file
from arauto.contracts.reader import suggest
from arauto.errors import SetupError

ContractName = Contract | str | os.PathLike[str]

_load = lru_cache(maxsize=8)(load_contracts)
_load_file = lru_cache(maxsize=64)(load_contract_file)


def load_contract(contract: ContractName, directory: Path | None = None) -> Contract:
    """By the path of its .toml file, or by name. `directory` defaults to ARAUTO_CONTRACTS_DIR.

    A file or a folder is read once in a process.
    """
    if isinstance(contract, Contract):
        return contract
    name = os.fspath(contract).strip()
    if name.endswith(".toml"):
        if not Path(name).is_file():
            raise SetupError(f"The contract file {name} does not exist.")
        return _load_file(Path(name).absolute())
    if directory is None and (configured := os.environ.get("ARAUTO_CONTRACTS_DIR")):
        directory = Path(configured)
    known = _load(directory and directory.absolute())
    if found := known.get(name) or known.get(name.lower()):
        return found
    raise SetupError(f'There is no contract "{name}". {suggest(name, known)}')
