import asyncio
import socket
import ssl
from contextlib import ExitStack, closing
from ipaddress import ip_network

import pytest
import trustme

from arauto.delivery.addresses import AddressPolicy
from arauto.delivery.sender import Sender
from arauto.delivery.tls import Roots
from tests.sender.servers import Dns, Proxy, Receiver

NAMES = ("127.0.0.1", "127.0.0.2", "::1", "hooks.arauto.test", "*.many.arauto.test", "xn--fa-hia.arauto.test")


class Lab:
    """Starts loopback servers and senders, and stops them after the test."""

    def __init__(self, authority, ca_file, stack):
        self.authority, self.ca_file, self._stack = authority, ca_file, stack
        self.senders = []
        self.dns = stack.enter_context(closing(Dns()))
        self.dns.names["hooks.arauto.test"] = ["127.0.0.1"]

    def context(self, certificate=None, clients=None, verify=ssl.CERT_REQUIRED):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (certificate or self.authority.issue_cert(*NAMES)).configure_cert(context)
        if clients:
            clients.configure_trust(context)
            context.verify_mode = verify
        return context

    def receiver(self, reply=Receiver.reply, *, address="127.0.0.1", port=0, tls=True, context=None):
        receiver = Receiver(address, port, (context or self.context()) if tls else None)
        receiver.reply = reply
        return self._stack.enter_context(closing(receiver))

    def proxy(self, *, tls=False):
        return self._stack.enter_context(closing(Proxy(context=self.context() if tls else None)))

    def closed_port(self):
        bound = self._stack.enter_context(socket.socket())
        bound.bind(("127.0.0.1", 0))
        return bound.getsockname()[1]

    def black_hole(self, address, port=0):
        """A port that drops connection requests, because its queue is full."""
        listener = self._stack.enter_context(socket.create_server((address, port), backlog=0))
        self._stack.enter_context(socket.create_connection(listener.getsockname()))
        return listener.getsockname()[1]

    def sender(self, allow="127.0.0.0/8 ::1", *, allow_http=True, proxy=None, **options):
        policy = AddressPolicy([ip_network(network) for network in allow.split()], allow_http)
        if isinstance(proxy, Proxy):
            proxy = f"{'https' if proxy.context else 'http'}://127.0.0.1:{proxy.port}"
        roots = Roots(options.pop("ca_file", self.ca_file))
        self.senders.append(
            Sender(policy, roots, proxy=proxy, **{"dns_servers": [self.dns.address], **options})
        )
        return self.senders[-1]

    def route(self, url, sender=None, **options):
        sender = sender or (self.senders[-1] if self.senders else self.sender())
        return sender.route(url, **{"timeout": 30_000, "response_chars": 200, **options})

    async def post(self, target, body=b"{}", lines=(), **options):
        """One attempt to a URL or a route, by the latest sender."""
        route = self.route(target, **options) if isinstance(target, str) else target
        return await self.senders[-1].post(route, ["Content-Type: application/json", *lines], body)

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.005)


@pytest.fixture(scope="session")
def sender_authority(tmp_path_factory):
    authority, path = trustme.CA(), tmp_path_factory.mktemp("authority") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return authority, path


@pytest.fixture
async def lab(sender_authority):
    unhandled = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: unhandled.append(context))
    with ExitStack() as stack:
        lab = Lab(*sender_authority, stack)
        lab.unhandled = unhandled
        yield lab
        for sender in lab.senders:
            await sender.close()
    assert unhandled == []


@pytest.fixture(params=["direct", "proxied"])
async def either_way(request, lab):
    lab.sender(proxy=lab.proxy() if request.param == "proxied" else None)
