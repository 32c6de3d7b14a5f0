"""What a receiver knows about its endpoint, as typed on a command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from arauto.contracts import Contract, Secret, Verified
from arauto.contracts.urls import QUERY_ORDERS
from arauto.contracts.verifier import Verifier
from arauto.errors import Invalid


@dataclass(frozen=True)
class Credentials:
    """`key_ids` pair with `secrets` in order. `url` is the URL as registered."""

    secrets: Sequence[str] = ()
    key_ids: Sequence[str] = ()
    url: str | None = None
    client_key: str | None = None
    query_order: str | None = None

    def __post_init__(self) -> None:
        if self.key_ids and len(self.key_ids) != len(self.secrets):
            raise Invalid("Give one --key-id for each --secret, in the same order.")
        if not all(secret.strip() for secret in self.secrets):
            raise Invalid("The secret is empty.")
        if self.query_order not in (None, *QUERY_ORDERS):
            raise Invalid("--query-order is either locale or codepoint.")

    def verify(
        self, contract: Contract | Verifier, headers: Mapping[str, str], body: bytes, now: int
    ) -> Verified:
        return contract.verify(
            headers,
            body,
            dict(zip(self.key_ids, self.secrets, strict=True)) if self.key_ids else self.secrets,
            now=now,
            url=self.url,
            client_key=self.client_key,
            query_order=self.query_order,
        )

    def for_signing(self, contract: Contract) -> list[Secret]:
        if self.secrets and contract.spec.secret.key_id_prefix is not None and not self.key_ids:
            raise Invalid("This contract names the secret in each request. Give its --key-id.")
        if self.client_key and not contract.takes_client_key:
            raise Invalid("This contract has no client key.")
        key_ids = self.key_ids or [""] * len(self.secrets)
        return [contract.import_secret(*pair) for pair in zip(self.secrets, key_ids, strict=True)]
