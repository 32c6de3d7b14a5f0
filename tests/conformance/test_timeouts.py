"""The contracts' timeouts run on real time, so every contract and both databases wait at once."""

from tests.support.api import instant
from tests.support.server import Server, settings_for

TIMEOUTS = {"codewo": 10, "safemarketing": 10, "cortecloud": 10, "standard": 15}


async def test_no_answer_within_the_timeout_is_a_failure_that_is_tried_again(
    arauto, cluster, ca_file, clock, receiver
):
    receiver.hold()
    other = Server(settings_for(cluster.create_database(), ca_file), clock)
    try:
        for server in (arauto, await other.start()):
            for contract in TIMEOUTS:
                await server.tenant(contract, contract)
                await server.endpoint(receiver.url(), contract)
                await server.publish(contract)
        for server in (arauto, other):
            await server.drain()
            for contract, seconds in TIMEOUTS.items():
                (delivery,) = await server.deliveries(contract)
                (attempt,) = (await server.call("GET", f"{contract}/deliveries/{delivery['id']}"))["attempts"]
                assert (attempt["error_code"], f"{seconds} s" in attempt["error"]) == ("timeout", True)
                assert attempt["duration_ms"] > seconds * 1000 - 100
                assert instant(delivery["next_attempt_at"]) > clock.now()
    finally:
        await other.stop()
