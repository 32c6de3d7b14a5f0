import asyncio

import pytest

from arauto.delivery import pool, resolver
from arauto.errors import SetupError

HOST = "hooks.arauto.test"


@pytest.mark.parametrize("host", [HOST, f"{HOST}.", "faß.arauto.test"])
async def test_a_name_is_looked_up_once_and_matches_its_certificate(lab, either_way, host):
    lab.dns.names["xn--fa-hia.arauto.test"] = ["127.0.0.1"]
    receiver = lab.receiver()
    outcomes = await asyncio.gather(*(lab.post(receiver.url(host=host)) for _ in range(5)))
    outcomes.append(await lab.post(receiver.url(host=host)))
    assert [outcome.error for outcome in outcomes] == [None] * 6
    assert [kind for name, kind in lab.dns.asked if name in lab.dns.names].count("A") == 1


@pytest.mark.parametrize(
    "host", ["localhost", "billing", "my_app.arauto.test", "-a-.1.test", f"{'abcdefghi.' * 24}abcdefgh.test"]
)
async def test_unusual_names(lab, either_way, host):
    lab.dns.names[host] = ["127.0.0.1"]
    receiver = lab.receiver(tls=False)
    assert (await lab.post(receiver.url(host=host))).error is None
    assert receiver.requests[0].headers["host"] == f"{host}:{receiver.port}"


async def test_one_name_on_many_ports_and_many_names_on_one_port(lab):
    receivers, names = [lab.receiver() for _ in range(4)], [f"n{n}.many.arauto.test" for n in range(8)]
    lab.dns.names |= {name: ["127.0.0.1"] for name in names}
    routes = [lab.route(receiver.url(host=name)) for receiver in receivers for name in names]
    for _ in range(2):
        assert all(outcome.ok for outcome in await asyncio.gather(*map(lab.post, routes * 2)))
    assert [len(receiver.requests) for receiver in receivers] == [32] * 4


@pytest.mark.parametrize("host", [HOST, "[::1]"])
async def test_ipv6(lab, host):
    lab.dns.names[HOST] = ["::1"]
    assert (await lab.post(lab.receiver(address="::1").url(host=host))).ok


@pytest.mark.parametrize("drops", [False, True], ids=["refuses", "drops"])
async def test_a_dead_first_address_is_passed_over(lab, either_way, drops):
    receiver = lab.receiver()
    if drops:
        lab.black_hole("127.0.0.3", receiver.port)
    lab.dns.names[HOST] = ["127.0.0.3", "127.0.0.1"]
    assert (await lab.post(receiver.url(host=HOST), timeout=4000)).ok
    assert len(receiver.requests) == 1


async def test_hanging_look_ups_delay_no_other_endpoint(lab):
    receiver = lab.receiver()
    slow = dict.fromkeys(f"slow{n}.many.arauto.test" for n in range(50))
    lab.dns.names |= slow
    hanging = [asyncio.create_task(lab.post(receiver.url(host=name))) for name in slow]
    await lab.until(lambda: slow.keys() <= {name for name, _ in list(lab.dns.asked)})
    assert (await lab.post(receiver.url(host=HOST))).ok
    assert not any(task.done() for task in hanging)
    await lab.senders[0].close()
    assert all(outcome.own_fault for outcome in await asyncio.gather(*hanging))


@pytest.mark.parametrize("trouble", ["NXDOMAIN", "SERVFAIL", "REFUSED", []], ids=str)
async def test_a_name_that_fails_once_is_a_normal_failure(lab, trouble):
    route = lab.route(lab.receiver().url(host=HOST))
    lab.dns.names[HOST] = trouble
    outcome = await lab.post(route)
    assert (outcome.error_code, outcome.error_detail, outcome.own_fault) == ("dns", HOST, False)
    lab.dns.names[HOST] = ["127.0.0.1"]
    # An empty answer is forgotten on another thread.
    async with asyncio.timeout(30):
        while not (await lab.post(route)).ok:
            assert trouble == []
            await asyncio.sleep(0.01)


async def test_a_look_up_counts_towards_the_timeout(lab):
    lab.dns.names[HOST] = None
    outcome = await lab.post(lab.receiver().url(host=HOST), timeout=100)
    assert (outcome.error, outcome.own_fault) == (f"The look-up of {HOST} timed out.", False)


async def test_a_name_that_moves_is_followed(lab, either_way, monkeypatch):
    monkeypatch.setattr(resolver, "MIN_TTL", 0)
    lab.dns.ttl = 0
    old = lab.receiver()
    new = lab.receiver(address="127.0.0.2", port=old.port)
    route = lab.route(old.url(host=HOST))
    await lab.post(route)
    lab.dns.names[HOST] = ["127.0.0.2"]
    old.hang_up()
    await lab.post(route)
    assert (len(old.requests), len(new.requests)) == (1, 1)


async def test_a_name_is_still_known_after_idle_connections_were_closed(lab, monkeypatch):
    monkeypatch.setattr(pool, "SHARD_IDLE", 0.05)
    receiver = lab.receiver()
    route = lab.route(receiver.url(host=HOST), timeout=3000)
    assert (await lab.post(route)).ok
    await lab.until(lambda: receiver.connections[0].fileno() == -1)
    assert (await lab.post(route)).error is None


async def test_a_dns_server_that_is_no_address_is_a_setup_error(lab):
    with pytest.raises(SetupError, match="ARAUTO_DNS_SERVERS"):
        lab.sender(dns_servers=["not an address"])
