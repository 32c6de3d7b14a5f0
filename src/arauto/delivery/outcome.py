"""How an attempt ended."""

from collections.abc import Iterable
from typing import Literal

import msgspec

ErrorCode = Literal[
    "status",  # an answer that is neither 2xx nor a redirect
    "redirect",  # detail: the Location
    "timeout",  # detail: the timeout in milliseconds
    "dns",  # detail: the host
    "blocked",  # detail: the address, or "http" when the scheme is what is refused
    "refused",  # nothing listens on the port
    "connection",  # unreachable, or closed before a whole answer
    "certificate_expired",  # detail: the day, as 2020-12-31, if it could be read
    "certificate_untrusted",
    "certificate_name",  # detail: the host
    "tls",
    "client_certificate",
    "oauth",  # detail: the token server's OAuth error or status, or the code of the failure to reach it
    "protocol",  # an answer that is not HTTP, or whose headers are too large
    "request",  # one that cannot be rendered, or has a header that cannot be sent
    "proxy",  # detail: the proxy's status, if it gave one
    "resources",  # out of descriptors or memory, or shutting down
]

_HIDDEN = "[hidden]"


class Outcome(msgspec.Struct, gc=False, array_like=True):
    ok: bool
    status_code: int | None
    duration_ms: int
    response: str = ""
    error_code: ErrorCode | None = None
    error: str | None = None
    error_detail: str | None = None
    retry_after: str | None = None
    # The fault is on our side, so the attempt is not to be charged to the endpoint.
    own_fault: bool = False
    # The fault may be on either side. The attempt is recorded, but does not count toward a pause.
    in_doubt: bool = False
    # It is not to be tried again.
    final: bool = False

    @property
    def blames_endpoint(self) -> bool:
        """Whether this failure counts toward a pause."""
        return not (self.in_doubt or self.error_code == "request")

    def hide(self, secrets: Iterable[str]) -> None:
        """Receivers quote credentials in their answers, and the history is open to those who may see none."""
        for secret in secrets:
            self.response = _without(secret, self.response)
            if self.error and self.error_detail:
                self.error = _without(secret, self.error)
                self.error_detail = _without(secret, self.error_detail)


class Failure(Exception):
    """Why an attempt got no answer."""

    def __init__(
        self,
        code: ErrorCode,
        sentence: str,
        detail: str | None = None,
        *,
        own_fault: bool = False,
        in_doubt: bool = False,
    ) -> None:
        self.code = code
        self.sentence = sentence
        self.detail = detail
        self.own_fault = own_fault
        self.in_doubt = in_doubt

    def outcome(self, duration_ms: int) -> Outcome:
        return Outcome(
            False,
            None,
            duration_ms,
            "",
            self.code,
            self.sentence,
            self.detail,
            None,
            self.own_fault,
            self.in_doubt,
        )


def timed_out(timeout: int, waiting_for: str, *, in_doubt: bool = False) -> Failure:
    return Failure(
        "timeout",
        f"Timed out after {timeout / 1000:g} s waiting for {waiting_for}.",
        str(timeout),
        in_doubt=in_doubt,
    )


def blocked(address: str, reason: str) -> Failure:
    return Failure("blocked", f"Nothing was sent: {address} is {reason}, not a public one.", address)


def exhausted() -> Failure:
    return Failure("resources", "The sender ran out of file descriptors or memory.", own_fault=True)


def stopped() -> Failure:
    return Failure("resources", "The sender was shutting down.", own_fault=True)


def _without(secret: str, text: str) -> str:
    # Hiding something shorter would garble ordinary words, and make the text outgrow its cap.
    if len(secret) < len(_HIDDEN):
        return text
    text = text.replace(secret, _HIDDEN)
    # The cap on a response may have cut the secret short.
    start = text.rfind(secret[: len(_HIDDEN)])
    return text[:start] + _HIDDEN if start >= 0 and secret.startswith(text[start:]) else text


def storable(data: bytes | bytearray, limit: int) -> str:
    """A receiver's bytes as text that PostgreSQL accepts."""
    return data.decode("utf-8", "replace")[:limit].replace("\0", "\ufffd")
