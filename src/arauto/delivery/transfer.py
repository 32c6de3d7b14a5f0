"""One libcurl easy handle, reused from request to request, and the request that it now carries."""

import errno
import socket
from collections.abc import Callable
from math import ceil
from time import monotonic
from typing import Any, NamedTuple

import pycurl
from pycurl import HTTPHEADER, POSTFIELDS, PREREQFUNC_ABORT, PREREQFUNC_OK, REQUEST_TARGET, RESOLVE, URL

from arauto.delivery.addresses import AddressPolicy
from arauto.delivery.outcome import Failure, Outcome, blocked, exhausted
from arauto.delivery.resolver import MAX_TTL
from arauto.delivery.route import Route
from arauto.delivery.tls import Roots, TlsMaterial
from arauto.version import VERSION

# Abandoning a body loses the connection, so one up to this size is read to its end.
_DRAIN_BYTES = 65_536
# An idle handle holds on to its last request's body and its last answer's headers.
_KEPT_BYTES = 16_384
_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_OPTIONS: dict[int, int | str] = {
    pycurl.NOSIGNAL: 1,
    pycurl.USERAGENT: f"Arauto/{VERSION}",
    pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
    # Under HTTP/2 the endpoints of one origin would share a connection, and each other's stalls.
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
    pycurl.SSLVERSION: pycurl.SSLVERSION_TLSv1_2,
    # Empty, so that no environment variable exempts a host from the proxy.
    pycurl.NOPROXY: "",
    # The smallest allowed. A hanging request holds this buffer.
    pycurl.UPLOAD_BUFFERSIZE: 16_384,
    # A busy connection must not hold on to an address that its name has left.
    pycurl.MAXLIFETIME_CONN: MAX_TTL,
    # The addresses that we hand over must outlast the answer that they came from.
    pycurl.DNS_CACHE_TIMEOUT: 2 * MAX_TTL,
    pycurl.TCP_KEEPALIVE: 1,
}


class Network(NamedTuple):
    """What all the transfers of one sender share."""

    policy: AddressPolicy
    roots: Roots
    proxy: str | None
    opened: Callable[[int], None]


class Transfer:
    route: Route
    started: float
    done: Callable[[Any, Outcome], None]
    token: Any

    def __init__(self, network: Network, tls: TlsMaterial | None) -> None:
        self.network = network
        self.tls = tls
        self.head = bytearray()
        self.body = bytearray()
        self.received = 0
        # How often libcurl has been ready to send this request, and whether a socket was opened since.
        self.sends = 0
        self.connecting = False
        # What went wrong inside a callback, which libcurl can report only as a failure to connect.
        self.failure: Failure | None = None
        # Set while it shakes hands a second time, only to read the date of an expired certificate.
        self.expired: Failure | None = None
        # Under a proxy: the addresses that are left, starting with the one being tried.
        self.addresses: list[str] = []
        # False once it holds an option or a buffer that the next request must not inherit.
        self.reusable = tls is None
        self._origin = self._target = ""
        self._timeout = 0
        self.curl = curl = pycurl.Curl()
        for option, value in _OPTIONS.items():
            curl.setopt(option, value)
        curl.setopt(pycurl.HEADERFUNCTION, self.head.extend)
        curl.setopt(pycurl.WRITEFUNCTION, self._on_body)
        curl.setopt(pycurl.PREREQFUNCTION, self._on_send)
        curl.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)
        # With a CA directory set, libcurl would not cache the roots.
        curl.unsetopt(pycurl.CAPATH)
        curl.setopt(pycurl.CAINFO, network.roots.path.encode())
        # Empty rather than unset, which would let environment variables name one.
        curl.setopt(pycurl.PROXY, (network.proxy or "").encode())
        if network.proxy:
            curl.setopt(pycurl.HTTPPROXYTUNNEL, 1)
            curl.unsetopt(pycurl.PROXY_CAPATH)
            curl.setopt(pycurl.PROXY_CAINFO, network.roots.path.encode())
        else:
            # libcurl looks no name up itself. It announces literal addresses too, and those may pass.
            curl.setopt(pycurl.RESOLVER_START_FUNCTION, lambda *_: int(self.route.named))
        if tls is not None:
            self._set_tls(tls)

    def _set_tls(self, tls: TlsMaterial) -> None:
        curl, roots = self.curl, self.network.roots
        # A resumed session would carry the identity and the trust under which it began.
        curl.setopt(pycurl.SSL_SESSIONID_CACHE, 0)
        if tls.ca_cert:
            others = roots.everything if tls.public_roots_too else roots.operators
            curl.setopt(pycurl.CAINFO_BLOB, tls.ca_cert + others)
        if tls.client_cert and tls.client_cert_key:
            curl.setopt(pycurl.SSLCERT_BLOB, tls.client_cert)
            curl.setopt(pycurl.SSLKEY_BLOB, tls.client_cert_key)

    def load(self, route: Route, headers: list[Any], body: bytes) -> None:
        """Set the options in which this request differs from the handle's last."""
        setopt = self.curl.setopt
        self.route = route
        setopt(HTTPHEADER, headers + route.header_lines)
        setopt(POSTFIELDS, body)
        if len(body) > _KEPT_BYTES:
            self.reusable = False
        if route.target != self._target:
            self._target = route.target
            setopt(REQUEST_TARGET, route.target)
        if route.timeout != self._timeout:
            self._timeout = route.timeout
            setopt(pycurl.TIMEOUT_MS, route.timeout)
        if route.origin is not self._origin:
            self._origin = route.origin
            setopt(URL, route.origin)
        if self.network.proxy:
            self.addresses = route.answer.addresses
            self._aim_tunnel()

    def hand_over(self, addresses: list[str]) -> None:
        """The multi handle takes them when the transfer starts, and then need not look the name up."""
        self.curl.setopt(RESOLVE, [f"+{self.route.host}:{self.route.port}:{','.join(addresses)}"])

    def clear(self) -> bool:
        """Make it ready for another request, and say whether it is fit for one."""
        fit = self.reusable and len(self.head) < _KEPT_BYTES
        self.head.clear()
        self.body.clear()
        self.sends = self.received = 0
        self.token = None
        return fit

    def close(self) -> None:
        # This also breaks the cycle through the callbacks, which would keep the body until a collection.
        self.curl.close()

    def keep_deadline(self) -> None:
        """Shorten libcurl's timeout by the time that the attempt has already taken."""
        self._timeout = self._time_left()
        self.curl.setopt(pycurl.TIMEOUT_MS, self._timeout)

    def _time_left(self) -> int:
        return max(1, self.route.timeout - ceil((monotonic() - self.started) * 1000))

    def _aim_tunnel(self) -> None:
        # The proxy is given an address that was checked, never the name, which it might resolve otherwise.
        self.curl.setopt(pycurl.CONNECT_TO, [f"::{self.addresses[0]}:"])
        share = self._time_left() // 2 if len(self.addresses) > 1 else self.route.timeout
        self.curl.setopt(pycurl.CONNECTTIMEOUT_MS, max(1, share))

    def try_next_address(self) -> None:
        dead, *self.addresses = self.addresses
        answer = self.route.answer
        if answer.addresses[0] == dead:
            answer.addresses = [*answer.addresses[1:], dead]
        self._aim_tunnel()

    def try_new_connection(self) -> None:
        self.reusable = False
        self.sends = 0
        self.curl.setopt(pycurl.FRESH_CONNECT, 1)

    def read_certificate(self, expired: Failure) -> None:
        """libcurl shows no certificate that failed its check. The peer gets no request and no identity."""
        self.expired = expired
        self.try_new_connection()
        for option in (pycurl.CONNECT_ONLY, pycurl.FORBID_REUSE, pycurl.OPT_CERTINFO):
            self.curl.setopt(option, 1)
        for option in (pycurl.SSL_VERIFYPEER, pycurl.SSL_SESSIONID_CACHE):
            self.curl.setopt(option, 0)
        for option in (pycurl.SSLCERT_BLOB, pycurl.SSLKEY_BLOB):
            self.curl.unsetopt(option)

    def _open_socket(self, _purpose: int, peer: Any) -> int:
        self.connecting = True
        address = peer.addr[0]
        if not self.network.proxy and (reason := self.network.policy.refusal(address)):
            self.failure = blocked(address, reason)
            return pycurl.SOCKET_BAD
        try:
            # Given a socket object, pycurl would duplicate it, and the copy would lose close-on-exec.
            descriptor = socket.socket(peer.family, peer.socktype, peer.protocol).detach()
        except OSError as error:
            if error.errno in _EXHAUSTED:
                self.failure = exhausted()
            return pycurl.SOCKET_BAD
        self.network.opened(descriptor)
        return descriptor

    def _on_send(self, _address: str, _local_address: str, _port: int, _local_port: int) -> int:
        if self.expired:
            return PREREQFUNC_ABORT
        self.sends += 1
        if self.connecting:
            self.connecting = False
            self.failure = None
            # What is there is the proxy's answer to CONNECT.
            self.head.clear()
        elif self.sends > 1:
            # A kept connection died, and libcurl would go through up to five more that may be as dead.
            return PREREQFUNC_ABORT
        return PREREQFUNC_OK

    def _on_body(self, chunk: bytes) -> int | None:
        # A character takes at most four bytes.
        wanted = 4 * self.route.response_chars
        if self.received < wanted:
            self.body += chunk[: wanted - self.received]
        self.received += len(chunk)
        return 0 if self.received > _DRAIN_BYTES and self.received > wanted else None
