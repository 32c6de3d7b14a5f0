"""Verifies a captured request and, where that fails, finds the likely cause by trying each mistake."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from arauto.clock import DAY, HOUR, MINUTE, to_datetime
from arauto.contracts import Contract, VerificationError, Verified
from arauto.contracts.verifier import Verifier
from arauto.workbench import guesses
from arauto.workbench.capture import Capture
from arauto.workbench.credentials import Credentials

_CLOCK = ("too_old", "too_new")
# Each guess hashes the whole body, so a large one gets fewer.
_MOST_BYTES_HASHED = 256 * 2**20
_MOST_GUESSES = 5000


@dataclass(frozen=True)
class Verdict:
    event: Verified | None = None
    error: VerificationError | None = None
    causes: list[str] = field(default_factory=list)


def examine(
    contract: Contract, capture: Capture, known: Credentials, now: int, others: Iterable[Contract] = ()
) -> Verdict:
    """With no URL in `known`, the capture's own is used. `others` are contracts that it may really be of."""
    known = replace(known, url=known.url or capture.url())
    try:
        return Verdict(known.verify(contract, capture.headers, capture.body, now))
    except VerificationError as error:
        return Verdict(
            error=error, causes=list(_Inquiry(contract, capture, known, now).causes(error, others))
        )


@dataclass
class _Inquiry:
    contract: Contract
    capture: Capture
    known: Credentials
    now: int

    def causes(self, error: VerificationError, others: Iterable[Contract]) -> Iterator[str]:
        without_client_key = replace(self.known, client_key=None)
        if error.reason in _CLOCK:
            sent_at = self._signed_at()
            yield "The clock." if sent_at is None else _clock(sent_at, self.now)
        elif self.known.client_key and self._matches(without_client_key, self.capture.body):
            missing = error.reason == "missing_header"
            yield "The secret is right, but " + (
                "the endpoint seems to have no client key."
                if missing
                else "the client key is not the endpoint's."
            )
        elif error.reason == "mismatch":
            yield from self._proven(without_client_key) or self._suspected()
        elif error.reason == "unknown_key":
            right = self._matches(replace(without_client_key, key_ids=()), self.capture.body)
            yield (
                "The secret is right, but its key id is not."
                if right
                else "Another endpoint's secret signed it, or the secret was rotated."
            )
        elif error.reason in ("missing_header", "malformed_header"):
            yield from self._headers(others)

    def _matches(self, known: Credentials, body: bytes) -> bool:
        try:
            known.verify(self.contract, self.capture.headers, body, self.now)
        except VerificationError as error:
            return error.reason in _CLOCK
        return True

    def _signed_at(self) -> int | None:
        """None if the request has another fault besides its time."""
        timeless = Verifier(self.contract.wire, tolerance=10**24)
        try:
            return self.known.verify(timeless, self.capture.headers, self.capture.body, self.now).sent_at or 0
        except VerificationError:
            return None

    def _proven(self, known: Credentials) -> list[str]:
        """The fewest mistakes whose undoing makes the signature match."""
        contract, body = self.contract, self.capture.body
        bodies = {body: ""}
        for guess, cause in guesses.bodies(contract, body):
            bodies.setdefault(guess, cause)
        secrets = [
            (one, why) for one, why in guesses.secrets(contract, known) if one.secrets != known.secrets
        ]
        try:
            urls = list(guesses.urls(contract, known, self.capture))
        except ValueError:
            urls = []
        trials = product(bodies.items(), [(known, ""), *secrets], [(known, ""), *urls])
        ranked = sorted(trials, key=lambda trial: sum(bool(cause) for _, cause in trial))
        for trial in ranked[: min(_MOST_GUESSES, _MOST_BYTES_HASHED // (len(body) + 1))]:
            (guess, _), (with_secrets, _), (with_url, _) = trial
            if self._matches(replace(with_url, secrets=with_secrets.secrets), guess):
                return [f"{cause} With that undone, the signature matches." for _, cause in trial if cause]
        return []

    def _suspected(self) -> Iterator[str]:
        body, rules = self.capture.body, self.contract.spec.secret
        line = guesses.as_sent(body)
        length = self.capture.headers.get("content-length", str(len(body)))
        if line is None:
            yield "The body is not JSON in UTF-8, so it was cut short or changed after it was signed."
        elif line != body:
            yield f"The JSON seems re-serialised: it is not in the sender's one-line form. {guesses.RAW_BODY}"
        elif length != str(len(body)):
            yield f"The body changed: it has {len(body)} bytes, and Content-Length says {length}."
        if rules.key_id_prefix and any(one.startswith(rules.key_id_prefix) for one in self.known.secrets):
            yield f"That is the key id. The secret starts with {rules.prefix}."
        yield "The secret may be another endpoint's or another environment's, or may have been rotated."
        if self.contract.wire.signs_url:
            yield f"The URL is signed too. If a proxy rewrote it, {self.known.url} is not the registered one."

    def _headers(self, others: Iterable[Contract]) -> Iterator[str]:
        headers = self.capture.headers
        missing = _signature_headers(self.contract) - headers.keys()
        if fitting := [one.name for one in others if missing and _signature_headers(one) <= headers.keys()]:
            yield f"It has the headers of another contract. Try --contract {' or '.join(fitting)}."
        elif "authorization" in missing:
            yield "Some proxies and servers, such as Apache with CGI, remove Authorization unless told not to."
        elif missing:
            yield "The sender did not make this request, or a proxy or the capture left the header out."
        else:
            yield "A header was cut short or changed on its way or in the capture."


def _signature_headers(contract: Contract) -> set[str]:
    schemes = contract.wire.schemes.values()
    return {scheme.spec.header.lower() for scheme in schemes if not scheme.by_client_key}


def _clock(sent_at: int, now: int) -> str:
    gap = abs(now - sent_at)
    if sent_at - now > 36_500 * DAY:
        return "The signature matches, but its time is centuries away: milliseconds in place of seconds?"
    when = to_datetime(sent_at).strftime("%Y-%m-%dT%H:%M:%SZ")
    cause = f"The clock: the signature matches, but it was made at {when}."
    hours = round(gap / HOUR)
    if 1 <= hours <= 14 and abs(gap - hours * HOUR) <= MINUTE:
        return f"{cause} That is {hours} h off, as when a clock is set to local time in the wrong zone."
    if sent_at > now:
        return f"{cause} This machine's clock is behind, or the sender's is ahead."
    return f"{cause} If the request was captured then, give --at {when}. If not, a clock is wrong."
