"""Which addresses a tenant's requests may reach. No I/O."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

# From IANA's special-purpose registries, written out because `ipaddress.is_global` changes its answers
# between patch releases of Python. The first match gives the reason.
_NOT_PUBLIC = [
    (ip_network(network), reason)
    for reason, networks in {
        # 168.63.129.16 is Azure's host agent, which sits in public address space.
        "a cloud metadata address": "169.254.169.254 168.63.129.16 100.100.100.200 fd00:ec2::254",
        "an unspecified address": "0.0.0.0/8 ::",
        "a loopback address": "127.0.0.0/8 ::1",
        "a private address": "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10",
        "a carrier-grade NAT address": "100.64.0.0/10",
        "a link-local address": "169.254.0.0/16 fe80::/10",
        "a multicast address": "224.0.0.0/4 ff00::/8",
        "a documentation address": "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32 3fff::/20",
        # Teredo, 6to4 and local NAT64 each lead to an IPv4 address of the sender's choosing.
        "a tunnel address": "2001::/32 2002::/16 192.88.99.0/24 64:ff9b:1::/48",
        # The last three are everything outside 2000::/3, the only IPv6 space given out for the internet.
        "a reserved address": "192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 2001::/23 ::/3 4000::/2 8000::/1",
    }.items()
    for network in networks.split()
]

# IPv4-mapped and well-known NAT64 addresses are judged as the IPv4 address in their last 32 bits.
_CARRY_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))


class AddressPolicy:
    def __init__(self, allow_networks: Sequence[IPv4Network | IPv6Network], allow_http: bool) -> None:
        self.allow_networks = tuple(allow_networks)
        self.allow_http = allow_http

    def refusal(self, address: str) -> str | None:
        """Why the address is refused, as a phrase such as "a private address"; None if it may be reached."""
        try:
            parsed = ip_address(address)
        except ValueError:
            return "an unreadable address"
        if isinstance(parsed, IPv6Address) and any(parsed in network for network in _CARRY_IPV4):
            parsed = IPv4Address(parsed.packed[-4:])
        if any(parsed in network for network in self.allow_networks):
            return None
        return next((reason for network, reason in _NOT_PUBLIC if parsed in network), None)
