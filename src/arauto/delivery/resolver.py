"""Names to addresses that the policy allows.

libcurl's own look-ups queue behind a few threads, so a handful of slow names would delay every endpoint,
and under a proxy it would not look the name up at all.
"""

import asyncio
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic

from pycares import AddrInfoResult, AresError, Channel
from pycares.errno import ARES_ECONNREFUSED, ARES_ENODATA, ARES_ENOMEM, ARES_ENOTFOUND

from arauto.delivery.addresses import AddressPolicy
from arauto.delivery.flights import Flights
from arauto.delivery.outcome import Failure, blocked
from arauto.errors import SetupError

# Seconds for which an answer is used, whatever its own TTL says.
MIN_TTL, MAX_TTL = 5, 300
_NAMES = 10_000
_ADDRESSES_PER_FAMILY = 8
# ARES_AI_NOSORT. Sorting would connect a UDP socket to each address before the policy has seen it.
_UNSORTED = 1 << 7


@dataclass(slots=True, eq=False)
class Answer:
    # As they are written in a URL, so IPv6 is in brackets.
    addresses: list[str]
    expires: float
    # The (shard, port) pairs for which libcurl has been given these addresses.
    handed: set[tuple[object, int]] = field(default_factory=set)


class Resolver:
    def __init__(self, policy: AddressPolicy, servers: Sequence[str]) -> None:
        self._policy = policy
        self._answers: Flights[str, Answer] = Flights(_NAMES)
        try:
            self._dns = Channel(servers=servers, timeout=2, tries=3)
        except ValueError, AresError:
            raise SetupError("ARAUTO_DNS_SERVERS: each must be an IP address, or ADDRESS:PORT.") from None

    def cached(self, host: str) -> Answer | None:
        return self._answers.fresh(host)

    async def resolve(self, host: str) -> Answer:
        return await self._answers.get(host, lambda: self._look_up(host))

    async def _look_up(self, host: str) -> Answer:
        loop = asyncio.get_running_loop()
        # A queue, unlike a future, takes a reply that comes after its waiter was cancelled.
        replies: asyncio.Queue[tuple[AddrInfoResult | None, int | None]] = asyncio.Queue()

        def reply(result: AddrInfoResult | None, code: int | None) -> None:
            loop.call_soon_threadsafe(replies.put_nowait, (result, code))

        self._dns.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=_UNSORTED, callback=reply)
        result, code = await replies.get()
        if code == ARES_ENODATA:
            # c-ares would repeat an empty answer for an hour (c-ares/c-ares#1293). This empties its cache.
            self._dns.reinit()
        if not (nodes := result.nodes if result else []):
            raise _failure(host, code or ARES_ENODATA)
        ttl = max(MIN_TTL, min(MAX_TTL, *(node.ttl for node in nodes)))
        return self.admit([node.addr[0].decode() for node in nodes], monotonic() + ttl)

    def admit(self, addresses: list[str], expires: float) -> Answer:
        """Those of the addresses that may be reached. Raises `Failure` if none may."""
        reasons = {address: self._policy.refusal(address) for address in addresses}
        allowed = [address for address, reason in reasons.items() if reason is None]
        if not allowed:
            raise blocked(addresses[0], str(reasons[addresses[0]]))
        ipv4 = [address for address in allowed if ":" not in address]
        ipv6 = [f"[{address}]" for address in allowed if ":" in address]
        return Answer(ipv4[:_ADDRESSES_PER_FAMILY] + ipv6[:_ADDRESSES_PER_FAMILY], expires)

    async def close(self) -> None:
        await self._answers.close()
        # Now, while there is a loop for their replies: `close` would cancel them later, on its own thread.
        self._dns.cancel()
        self._dns.close()


def _failure(host: str, code: int) -> Failure:
    if code in (ARES_ENOTFOUND, ARES_ENODATA):
        return Failure("dns", f"The name {host} was not found in DNS. Check its spelling.", host)
    # c-ares also reports a socket that it could not open as a refused connection.
    if code in (ARES_ECONNREFUSED, ARES_ENOMEM):
        return Failure("dns", "The sender could not reach its own DNS server.", host, own_fault=True)
    # Our resolver gives the same silence or SERVFAIL when it has lost its own way out.
    return Failure("dns", f"The DNS servers for {host} failed or did not answer.", host, in_doubt=True)
