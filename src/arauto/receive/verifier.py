"""Verifies requests as web frameworks hand them over."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from arauto.clock import Clock, to_datetime
from arauto.contracts import VerificationError, Verified
from arauto.contracts.verifier import Secrets
from arauto.receive.event import Event
from arauto.receive.lookup import ContractName, load_contract


class _HasItems(Protocol):
    def items(self) -> Iterable[tuple[Any, Any]]: ...


Headers = _HasItems | Iterable[tuple[Any, Any]]
Body = bytes | bytearray | memoryview | str


class Verifier:
    """`secrets` is one secret, several, or a mapping from key id to secret that is read at each request.

    `url` is the URL as registered, for a contract that signs it. `signature` names the only one to check,
    for a contract that has several. A mistake in these is raised here, and not at the first request.
    """

    def __init__(
        self,
        contract: ContractName,
        secrets: Secrets,
        *,
        url: str | None = None,
        client_key: str | None = None,
        query_order: str | None = None,
        signature: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.contract = load_contract(contract)
        self._clock = clock or Clock()
        self._test = self.contract.spec.test
        self._test_headers = {name.lower() for name in self._test.headers}
        if not isinstance(secrets, Mapping):
            given = [secrets] if isinstance(secrets, str | bytes) else secrets or ()
            secrets = [_text(secret, "utf-8") for secret in given if secret and secret.strip()]
            if not secrets:
                raise VerificationError("setup", "No secret was given.")
        if client_key is not None and not (client_key.strip() and self.contract.takes_client_key):
            problem = (
                "The client key is empty." if not client_key.strip() else "This contract has no client key."
            )
            raise VerificationError("setup", problem)
        self._verify = self.contract.verifier.keyed(
            secrets, url=url, client_key=client_key, query_order=query_order, signature=signature
        )

    def verify(self, headers: Headers, body: Body) -> Event:
        """Raises `VerificationError`, and nothing else, for a request that the sender did not sign."""
        if not isinstance(body, Body):
            raise VerificationError("setup", "Give the body as it arrived, in bytes, and not as parsed JSON.")
        raw = body.encode(errors="surrogatepass") if isinstance(body, str) else bytes(body)
        named = _by_name(headers)
        found = self._verify(named, raw, self._clock.now())
        sent_at = None if found.sent_at is None else to_datetime(found.sent_at)
        return Event(found.id, found.type, found.data, found.body, raw, sent_at, self._is_test(found, named))

    def _is_test(self, found: Verified, headers: dict[str, str]) -> bool:
        rules = self._test
        return (
            (rules.type is not None and found.type == rules.type)
            or (isinstance(found.data, dict) and found.data.get(rules.mark) is True)
            or not self._test_headers.isdisjoint(headers)
        )


def verify(contract: ContractName, headers: Headers, body: Body, secrets: Secrets, **options: Any) -> Event:
    """`Verifier(contract, secrets, **options).verify(headers, body)` in one call."""
    return Verifier(contract, secrets, **options).verify(headers, body)


def _by_name(headers: Headers) -> dict[str, str]:
    """ASGI gives pairs of bytes, and some gateways a list of values for each name."""
    named = {}
    for name, value in headers.items() if hasattr(headers, "items") else headers:
        if type(value) is not str:
            values = value if isinstance(value, list | tuple) else [value]
            value = ",".join([_text(one) for one in values if one is not None])
        named[(name if type(name) is str else _text(name)).lower()] = value
    return named


def _text(value: object, encoding: str = "latin-1") -> str:
    return value.decode(encoding) if isinstance(value, bytes) else str(value)
