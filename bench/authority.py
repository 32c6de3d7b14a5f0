"""The certificate authority behind the receiver. `python -m bench.authority FOLDER` makes one for peers."""

import sys
from pathlib import Path

import trustme


class Authority:
    """Kept in a folder, since a peer reads the certificates that it trusts only when it starts."""

    def __init__(self, folder: Path) -> None:
        self.file = folder.resolve() / "ca.pem"
        key = self.file.with_suffix(".key")
        if not self.file.exists():
            folder.mkdir(parents=True, exist_ok=True)
            made = trustme.CA()
            key.touch(0o600)
            made.private_key_pem.write_to_path(str(key))
            made.cert_pem.write_to_path(str(self.file))
        self._ca = trustme.CA.from_pem(self.file.read_bytes(), key.read_bytes())

    def issue(self, file: Path, *addresses: str) -> Path:
        self._ca.issue_cert(*addresses).private_key_and_cert_chain_pem.write_to_path(str(file))
        return file


if __name__ == "__main__":
    Authority(Path(sys.argv[1]))
