"""Reads a finished transfer: the receiver's answer, or in plain words why there was none."""

import errno
import re
import ssl
from datetime import UTC, datetime
from http import HTTPStatus

import pycurl

from arauto.delivery.outcome import Failure, Outcome, exhausted, storable, timed_out
from arauto.delivery.transfer import Transfer

# The fields of the first answer that is not a 1xx, if they arrived up to the blank line that ends them.
_FINAL_HEAD = re.compile(
    rb"(?:\A|\n\r?\n)HTTP/\S+[ \t]+[2-9]\d\d[^\n]*+((?:\n[^\r\n][^\n]*+)*+)\n\r?\n", re.I
)
_HEADER_CHARS = 2048
# OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID and X509_V_ERR_CERT_HAS_EXPIRED.
_NOT_YET_VALID, _EXPIRED = 9, 10
# CURLE_WEIRD_SERVER_REPLY and CURLE_TOO_LARGE, which pycurl does not name.
_WEIRD_REPLY, _TOO_LARGE = 8, 100
_NOT_HTTP = (_WEIRD_REPLY, pycurl.E_UNSUPPORTED_PROTOCOL, pycurl.E_BAD_CONTENT_ENCODING)
_CERTIFICATE_TIME = re.compile(rb"\w{3} [ \d]\d [\d:]{8} 2\d{3} GMT")
_CERTIFICATE_ALERT = re.compile(r"alert (?:\w+ )?certificate|alert unknown ca|alert access denied")


def read_answer(transfer: Transfer, duration_ms: int) -> Outcome | None:
    """The status decides once the headers are whole, whatever then becomes of the body."""
    status = transfer.curl.getinfo(pycurl.RESPONSE_CODE)
    head = _FINAL_HEAD.search(transfer.head) if transfer.sends and status >= 200 else None
    if head is None:
        return None
    outcome = Outcome(
        status < 300, status, duration_ms, storable(transfer.body, transfer.route.response_chars)
    )
    if outcome.ok:
        return outcome
    outcome.retry_after = _field(head[1], b"retry-after")
    if status < 400 and (location := _field(head[1], b"location")):
        outcome.error_code, outcome.error_detail = "redirect", location
        outcome.error = f"The endpoint redirected to {location} (HTTP {status}). Redirects are not followed."
    else:
        outcome.error_code, outcome.error = "status", f"The endpoint answered HTTP {status}."
    return outcome


def _field(fields: bytes, name: bytes) -> str | None:
    found = re.search(rb"\n%b:([^\n]*)" % name, fields, re.I)
    return storable(found[1].strip(), _HEADER_CHARS) if found else None


def explain(transfer: Transfer, code: int, message: str) -> Failure:
    """libcurl's message only picks the sentence: it can quote the receiver, or the proxy's address."""
    route = transfer.route
    if transfer.failure is not None:
        return transfer.failure
    if code == pycurl.E_OUT_OF_MEMORY:
        return exhausted()
    if transfer.network.proxy and not transfer.sends and (failure := _explain_proxy(transfer, code)):
        return failure
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return timed_out(route.timeout, "an answer" if transfer.sends else "a connection")
    if code == pycurl.E_COULDNT_CONNECT:
        if transfer.curl.getinfo(pycurl.OS_ERRNO) == errno.ECONNREFUSED:
            return Failure("refused", f"The connection was refused: nothing listens on port {route.port}.")
        return Failure("connection", f"The host {route.host} could not be reached.")
    if code in (pycurl.E_COULDNT_RESOLVE_HOST, pycurl.E_ABORTED_BY_CALLBACK):
        return Failure("dns", f"The sender lost the addresses of {route.host}.", route.host, own_fault=True)
    if failure := _explain_tls(transfer, code, message):
        return failure
    if code == _TOO_LARGE or "too large" in message.lower():
        return Failure("protocol", "The headers of the endpoint's answer are too large.")
    if code in _NOT_HTTP or transfer.curl.getinfo(pycurl.RESPONSE_CODE) == HTTPStatus.SWITCHING_PROTOCOLS:
        return Failure("protocol", "The endpoint's answer is not valid HTTP.")
    return Failure("connection", "The endpoint closed the connection before it had answered.")


def date_expiry(transfer: Transfer, expired: Failure) -> Failure:
    """The same failure with its date, if the second handshake showed a certificate that has expired."""
    ends = [
        datetime.fromtimestamp(ssl.cert_time_to_seconds(value.decode()), UTC)
        for certificate in transfer.curl.getinfo_raw(pycurl.INFO_CERTINFO)
        for name, value in certificate
        if name == b"Expire date" and _CERTIFICATE_TIME.fullmatch(value)
    ]
    day = next((end.date().isoformat() for end in ends if end < datetime.now(UTC)), None)
    if day is None:
        return expired
    return Failure(expired.code, f"The endpoint's certificate expired on {day}. Renew it.", day)


def _explain_proxy(transfer: Transfer, code: int) -> Failure | None:
    status = transfer.curl.getinfo(pycurl.HTTP_CONNECTCODE)
    if 200 <= status < 300:
        return None
    if status == 407:
        return Failure("proxy", "The sender's egress proxy refused its credentials.", "407", own_fault=True)
    if status:
        sentence = f"The egress proxy did not connect to the endpoint (HTTP {status})."
        # RFC 9110, section 15.6: only these two lay the fault on the server beyond the proxy.
        return Failure("proxy", sentence, str(status), in_doubt=status not in (502, 504))
    # A proxy that took the connection and is silent is waiting for the endpoint, or has hung.
    if code == pycurl.E_OPERATION_TIMEDOUT and transfer.curl.getinfo(pycurl.NUM_CONNECTS):
        return timed_out(transfer.route.timeout, "a connection", in_doubt=True)
    return Failure("proxy", "The sender could not reach its egress proxy.", own_fault=True)


def _explain_tls(transfer: Transfer, code: int, message: str) -> Failure | None:
    host, tls = transfer.route.host, transfer.tls
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        verdict = transfer.curl.getinfo(pycurl.SSL_VERIFYRESULT)
        if verdict == _EXPIRED:
            return Failure("certificate_expired", "The endpoint's certificate has expired. Renew it.")
        if verdict == _NOT_YET_VALID:
            return Failure("certificate_untrusted", "The endpoint's certificate is not valid yet.")
        if "subject name" in message or "common name" in message:
            sentence = f"The endpoint's certificate is for another name. Install one that covers {host}."
            return Failure("certificate_name", sentence, host)
        return Failure(
            "certificate_untrusted",
            "The endpoint's certificate is not trusted: it is self-signed, from an unknown authority, or "
            "lacks its intermediate certificates. Install a public authority's, with the full chain.",
        )
    if code == pycurl.E_SSL_CACERT_BADFILE:
        if tls and tls.ca_cert:
            return Failure("certificate_untrusted", "The endpoint's CA certificate could not be loaded.")
        return Failure("resources", "The sender could not read its root certificates.", own_fault=True)
    if code == pycurl.E_SSL_CERTPROBLEM or (tls and code == pycurl.E_BAD_FUNCTION_ARGUMENT):
        return Failure("client_certificate", "The client certificate or its key could not be loaded.")
    if _CERTIFICATE_ALERT.search(message):
        if tls and tls.client_cert:
            return Failure("client_certificate", "The endpoint rejected the client certificate.")
        return Failure("client_certificate", "The endpoint requires a client certificate.")
    if code == pycurl.E_SSL_CONNECT_ERROR or " alert " in message:
        return Failure("tls", "The TLS handshake failed. The port must serve HTTPS, with TLS 1.2 or later.")
    return None
