from ipaddress import ip_network

import pytest

from arauto.delivery.addresses import AddressPolicy

TABLE = {
    None: "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
    "169.253.255.255 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 "
    "223.255.255.255 2606:4700::1111 2001:200::1 ::ffff:1.1.1.1 64:ff9b::101:101",
    "a loopback address": "127.0.0.1 127.255.255.254 ::1 ::ffff:127.0.0.1 ::ffff:7f00:1 64:ff9b::7f00:1",
    "an unspecified address": "0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0",
    "a private address": "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.1 fc00::1 fdff::1 "
    "fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1",
    "a cloud metadata address": "169.254.169.254 168.63.129.16 100.100.100.200 fd00:ec2::254 "
    "::ffff:169.254.169.254",
    "a carrier-grade NAT address": "100.64.0.0 100.127.255.255",
    "a link-local address": "169.254.0.1 169.254.170.2 fe80::1 fe80::1%eth0",
    "a multicast address": "224.0.0.1 239.255.255.255 ff02::1",
    "a documentation address": "192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 3fff::1",
    "a tunnel address": "2001::1 2002:7f00:1:: 192.88.99.1 64:ff9b:1::1",
    "a reserved address": "192.0.0.192 198.18.0.0 240.0.0.1 255.255.255.255 ::127.0.0.1 ::ffff:0:7f00:1 "
    "100::1 5f00::1 2001:2::1",
    "an unreadable address": "localhost 127.1 0x7f000001 010.0.0.1 [::1]",
}


@pytest.mark.parametrize(("reason", "addresses"), TABLE.items(), ids=map(str, TABLE))
def test_the_default_policy(reason, addresses):
    policy = AddressPolicy([], allow_http=False)
    assert {address: policy.refusal(address) for address in addresses.split()} == dict.fromkeys(
        addresses.split(), reason
    )


@pytest.mark.parametrize(
    ("network", "address", "allowed"),
    [
        ("10.1.0.0/16", "10.1.2.3", True),
        ("10.1.0.0/16", "::ffff:10.1.2.3", True),
        ("10.1.0.0/16", "10.2.0.0", False),
        ("127.0.0.0/8", "::1", False),
        ("fd12::/16", "fd12::1", True),
        ("::/0", "::ffff:127.0.0.1", False),
    ],
)
def test_a_listed_network_opens_only_itself(network, address, allowed):
    assert (AddressPolicy([ip_network(network)], False).refusal(address) is None) == allowed
