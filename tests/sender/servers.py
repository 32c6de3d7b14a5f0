"""Loopback peers for the sender: a receiver that writes raw bytes, a CONNECT proxy and a DNS server.

They run on threads with blocking sockets because asyncio's TLS server drops the alerts of a failed handshake.
"""

import select
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass

from dnslib import AAAA, QTYPE, RCODE, RR, A, DNSRecord


def answer(status=200, body=b"", *fields):
    head = [f"HTTP/1.1 {status} Status", f"Content-Length: {len(body)}", *fields]
    return "\r\n".join(head).encode() + b"\r\n\r\n" + body


@dataclass
class Request:
    line: str
    headers: dict
    body: bytes
    # The connection's place among those that the server accepted, from 0.
    connection: int
    client_names: list


def read_head(stream):
    line = stream.readline().decode().rstrip("\r\n")
    headers = {}
    while field := stream.readline().decode().rstrip("\r\n"):
        name, _, value = field.partition(":")
        headers.setdefault(name.lower(), []).append(value.strip())
    return line, {name: ", ".join(values) for name, values in headers.items()}


class Server:
    def __init__(self, address="127.0.0.1", port=0, context=None):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.listener = socket.create_server((address, port), family=family, backlog=512)
        self.port = self.listener.getsockname()[1]
        self.context = context
        self.requests = []
        self.connections = []
        self.stopping = threading.Event()
        self._threads = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self):
        with suppress(OSError):
            while True:
                connection = self.listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.context:
                    connection = self.context.wrap_socket(
                        connection, server_side=True, do_handshake_on_connect=False
                    )
                thread = threading.Thread(
                    target=self._run, args=(connection, len(self.connections)), daemon=True
                )
                self.connections.append(connection)
                self._threads.append(thread)
                thread.start()

    def _run(self, connection, number):
        with connection, suppress(OSError):
            if self.context:
                try:
                    connection.do_handshake()
                except ssl.SSLError:
                    # Closing with the request unread would reset the connection before the alert is read.
                    while socket.socket.recv(connection, 65_536):
                        pass
                    return
            with connection.makefile("rb") as stream:
                self.serve(connection, stream, number)

    def hang_up(self):
        for connection in self.connections:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def close(self):
        self.stopping.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self.listener.close()
        self.hang_up()
        for thread in self._threads:
            thread.join()


class Receiver(Server):
    """`reply` is bytes, or a function of the request that gives bytes or yields them. None hangs up."""

    reply = answer()
    reads_body = True

    def url(self, path="/", host="127.0.0.1"):
        return f"{'https' if self.context else 'http'}://{host}:{self.port}{path}"

    def hang(self, _request):
        self.stopping.wait()

    def serve(self, connection, stream, number):
        certificate = (self.context and connection.getpeercert()) or {}
        names = [name for _, name in certificate.get("subjectAltName", ())]
        while (head := read_head(stream))[0]:
            body = stream.read(int(head[1]["content-length"])) if self.reads_body else b""
            request = Request(*head, body, number, names)
            self.requests.append(request)
            reply = self.reply(request) if callable(self.reply) else self.reply
            for part in [reply] if reply is None or isinstance(reply, bytes) else reply:
                if part is None:
                    return
                connection.sendall(part)


class Proxy(Server):
    """Tunnels to 127.x.y.z only, and looks no name up."""

    refusal = None

    def serve(self, connection, stream, number):
        request = Request(*read_head(stream), b"", number, [])
        self.requests.append(request)
        host, _, port = request.line.partition(" ")[2].partition(" ")[0].rpartition(":")
        if self.refusal or not (host.startswith("127.") and host.replace(".", "").isdecimal()):
            connection.sendall(answer(self.refusal or 403))
            return
        try:
            upstream = socket.create_connection((host, int(port)), timeout=3)
        except OSError:
            connection.sendall(answer(502))
            return
        with upstream:
            connection.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other = {connection: upstream, upstream: connection}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(65_536)):
                        return
                    other[source].sendall(data)


class Dns:
    """`names` maps a name to its addresses, to a response code such as "SERVFAIL", or to None for silence."""

    def __init__(self):
        self.names = {}
        self.ttl = 60
        self.asked = []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while (received := self._socket.recvfrom(4096))[0]:
            reply = DNSRecord.parse(received[0]).reply()
            name, kind = str(reply.q.qname).lower().rstrip("."), reply.q.qtype
            self.asked.append((name, QTYPE[kind]))
            found = self.names.get(name, "NXDOMAIN")
            if found is None:
                continue
            if isinstance(found, str):
                reply.header.rcode, found = getattr(RCODE, found), []
            for address in found:
                record, record_kind = (AAAA, QTYPE.AAAA) if ":" in address else (A, QTYPE.A)
                if kind == record_kind:
                    reply.add_answer(RR(reply.q.qname, kind, rdata=record(address), ttl=self.ttl))
            self._socket.sendto(reply.pack(), received[1])

    def close(self):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()
