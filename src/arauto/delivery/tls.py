"""Certificates: the roots that every endpoint is checked against, and an endpoint's own material."""

import os
import ssl
import tempfile
from pathlib import Path
from typing import NamedTuple

import certifi
lazy from cryptography import x509
lazy from cryptography.exceptions import UnsupportedAlgorithm
lazy from cryptography.hazmat.primitives.serialization import load_pem_private_key

from arauto.errors import Invalid, SetupError


class TlsMaterial(NamedTuple):
    client_cert: bytes | None
    client_cert_key: bytes | None
    ca_cert: bytes | None
    # The public roots are trusted beside `ca_cert`, at the price of parsing them for each connection.
    public_roots_too: bool = False


class Roots:
    """The public roots and the operator's, in one file: libcurl caches what it parses only from a file."""

    def __init__(self, ca_file: Path | None) -> None:
        self.path = certifi.where()
        self.operators = b""
        self.everything = Path(self.path).read_bytes()
        if ca_file is not None:
            try:
                self.operators = ca_file.read_bytes()
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(ca_file)
            except OSError as error:
                raise SetupError(f"ARAUTO_CA_FILE: no certificates load from {ca_file}: {error}") from None
            self.everything += b"\n" + self.operators
            self._write()

    def _write(self) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="arauto-roots-", suffix=".pem")
        with os.fdopen(descriptor, "wb") as file:
            file.write(self.everything)

    def restore(self) -> None:
        """Write the file again if a cleaner of temporary files took it from a long-running server."""
        if self.operators and not Path(self.path).exists():
            self._write()

    def close(self) -> None:
        if self.operators:
            Path(self.path).unlink(missing_ok=True)


def pem(text: str | None) -> bytes | None:
    """PEM as OpenSSL needs it, which is without the indentation that pasting from YAML leaves."""
    if not text or text.isspace():
        return None
    return "".join(f"{line.strip()}\n" for line in text.strip().splitlines()).encode(errors="replace")


def check_tls_material(client_cert: str | None, client_cert_key: str | None, ca_cert: str | None) -> None:
    if authority := pem(ca_cert):
        _first_certificate(authority, "ca_cert")
    chain, key = pem(client_cert), pem(client_cert_key)
    if not chain:
        if key:
            raise Invalid("A private key needs its client certificate.", field="client_cert")
        return
    certificate = _first_certificate(chain, "client_cert")
    if not key:
        raise Invalid("A client certificate needs its private key.", field="client_cert_key")
    try:
        # Validating an RSA key can block for seconds, and only its public half is used here.
        private = load_pem_private_key(key, None, unsafe_skip_rsa_key_validation=True)
        matches = private.public_key() == certificate.public_key()
    except TypeError:
        raise Invalid("The private key must not have a passphrase.", field="client_cert_key") from None
    except ValueError, UnsupportedAlgorithm:
        raise Invalid("This is not a private key in PEM format.", field="client_cert_key") from None
    if not matches:
        raise Invalid("The private key does not match the client certificate.", field="client_cert_key")


def _first_certificate(text: bytes, field: str) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificates(text)[0]
    except ValueError, x509.InvalidVersion:
        raise Invalid("This is not a certificate in PEM format.", field=field) from None
