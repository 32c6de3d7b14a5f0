from contextlib import closing

from tests.sender.servers import Proxy
from tests.support.receiver import Answer


async def test_deliveries_tests_and_token_requests_all_go_through_the_proxy(start_server, receiver):
    with closing(Proxy()) as proxy:
        arauto = await start_server(proxy=f"http://user:pr0xy@127.0.0.1:{proxy.port}")
        receiver.answer(Answer(200, b'{"access_token": "t"}'), path="/token")
        oauth = {"token_url": receiver.url("/token"), "client_id": "id", "client_secret": "secret"}
        endpoint = await arauto.endpoint(receiver.url(), oauth=oauth)
        test = f"{endpoint['path']}/test"

        proxy.refusal = 403
        await arauto.publish()
        await arauto.drain()
        refused = await arauto.call("POST", test)
        assert (refused["ok"], "pr0xy" in str(refused), receiver.requests) == (False, False, [])

        proxy.refusal = None
        await arauto.advance("1m")
        assert (await arauto.states())[0] == "delivered"
        assert (await arauto.call("POST", test))["ok"]
        assert {request.line.split()[1] for request in proxy.requests} == {f"127.0.0.1:{receiver.port}"}
        assert not any("proxy-authorization" in request.headers for request in receiver.requests)
