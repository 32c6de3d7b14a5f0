import asyncio
import gzip
import threading

import pytest

from tests.sender.servers import answer

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
ZIPPED = gzip.compress(b"a" * 1000, mtime=0)

# None closes the connection.
SUCCESSES = {
    "binary": ([answer(200, b"\xff\xfe\x00")], 200, "\ufffd" * 3),
    "gzip": (
        [answer(200, ZIPPED, "Content-Encoding: gzip")],
        200,
        ZIPPED.decode(errors="replace").replace("\0", "\ufffd"),
    ),
    "wide characters": ([answer(200, "😱".encode() * 300)], 200, "😱" * 200),
    "204": ([b"HTTP/1.1 204 No Content\r\n\r\n"], 204, ""),
    "204 with a length": ([b"HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n"], 204, ""),
    "299": ([answer(299)], 299, ""),
    "100 first": ([b"HTTP/1.1 100 Continue\r\n\r\n", answer(202, b"ok")], 202, "ok"),
    "102 and 103 first": (
        [b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", answer()],
        200,
        "",
    ),
    "HTTP/1.0": ([b"HTTP/1.0 200 OK\r\n\r\nok", None], 200, "ok"),
    "no length": ([OK + b"\r\nok", None], 200, "ok"),
    "connection close": ([answer(200, b"ok", "Connection: close"), None], 200, "ok"),
    "chunked": ([CHUNKED, b"1;x=y\r\no\r\n", b"1\r\nk\r\n0\r\n\r\n"], 200, "ok"),
    "trailers": ([CHUNKED + b"2\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n"], 200, "ok"),
    "broken chunks": ([CHUNKED + b"2\r\nok\r\nzz\r\n"], 200, "ok"),
    "short body": ([OK + b"Content-Length: 9\r\n\r\nok", None], 200, "ok"),
    "long body": ([OK + b"Content-Length: 2\r\n\r\nok and more"], 200, "ok"),
    "no reason": ([b"HTTP/1.1 200\r\nContent-Length: 0\r\n\r\n"], 200, ""),
    "bare line feeds": ([b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok"], 200, "ok"),
    "folded header": ([answer(200, b"ok", "X-Long: a", " b")], 200, "ok"),
    "latin-1 header": ([OK + b"X-Name: a\xe7\xe3o\r\nContent-Length: 0\r\n\r\n"], 200, ""),
    "same length twice": ([answer(200, b"ok", "Content-Length: 2")], 200, "ok"),
    "large headers": ([answer(200, b"ok", *[f"X-{n}: {'a' * 8000}" for n in range(20)])], 200, "ok"),
    "byte by byte": ([bytes([byte]) for byte in answer(200, b"ok")], 200, "ok"),
}
FAILURES = {
    "nothing": ([None], "connection"),
    "half the headers": ([OK + b"X-A: 1\r\n", None], "connection"),
    "100 and no more": ([b"HTTP/1.1 100 Continue\r\n\r\n", None], "connection"),
    "100 and half the headers": ([b"HTTP/1.1 100 Continue\r\n\r\n" + OK, None], "connection"),
    "101": ([b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n", None], "protocol"),
    "not HTTP": ([b"220 mail ready\r\n", None], "protocol"),
    "no status": ([b"HTTP/1.1 OK\r\n\r\n", None], "protocol"),
    "negative length": ([OK + b"Content-Length: -1\r\n\r\n", None], "protocol"),
    "one huge header": ([answer(200, b"", "X-A: " + "a" * 500_000)], "protocol"),
    "too many headers": ([answer(200, b"", *["X-A: " + "a" * 1000] * 2000)], "protocol"),
    "endless 1xx": ([b"HTTP/1.1 102 Processing\r\n\r\n" * 50_000], "protocol"),
}


@pytest.mark.parametrize(("parts", "status", "response"), SUCCESSES.values(), ids=SUCCESSES)
async def test_an_unusual_success_counts_once_and_spoils_no_later_request(lab, parts, status, response):
    receiver = lab.receiver(parts)
    outcome = await lab.post(receiver.url())
    assert (outcome.ok, outcome.status_code, outcome.response, outcome.error) == (
        True,
        status,
        response,
        None,
    )
    receiver.reply = answer(201, b"next")
    outcome = await lab.post(receiver.url())
    assert (outcome.status_code, outcome.response, len(receiver.requests)) == (201, "next", 2)


@pytest.mark.parametrize(("parts", "code"), FAILURES.values(), ids=FAILURES)
async def test_a_broken_answer_is_one_failure(lab, either_way, parts, code):
    receiver = lab.receiver(parts)
    outcome = await lab.post(receiver.url())
    assert (outcome.ok, outcome.status_code, outcome.error_code) == (False, None, code)
    assert not outcome.own_fault
    assert len(receiver.requests) == 1


@pytest.mark.parametrize("status", [300, 400, 401, 407, 410, 417, 429, 500, 503, 999])
async def test_another_status_is_one_failure_with_its_body(lab, status):
    receiver = lab.receiver(answer(status, b"why", 'WWW-Authenticate: Basic realm="x"'))
    outcome = await lab.post(receiver.url())
    assert (outcome.ok, outcome.status_code, outcome.response) == (False, status, "why")
    assert (outcome.error_code, outcome.own_fault, len(receiver.requests)) == ("status", False, 1)


@pytest.mark.parametrize("head", [OK + b"Content-Length: 50000000\r\n\r\n", OK + b"\r\n"])
async def test_reading_a_huge_body_stops_at_the_cap(lab, head):
    sent = []

    def reply(_request):
        yield head
        for _ in range(500):
            yield b"a" * 100_000
            sent.append(1)

    outcome = await lab.post(lab.receiver(reply).url())
    assert (outcome.ok, outcome.response) == (True, "a" * 200)
    assert len(sent) < 250


async def test_a_body_that_stalls_is_a_success_and_frees_the_slot(lab):
    receiver = lab.receiver()
    await lab.post(receiver.url())
    receiver.reply = CHUNKED + b"2\r\nok\r\n"
    outcome = await lab.post(receiver.url(), timeout=1000)
    assert (outcome.ok, outcome.response) == (True, "ok")


async def test_dripping_headers_fail_at_the_timeout(lab, either_way):
    def drip(_request):
        yield OK
        for _ in range(1000):
            receiver.stopping.wait(0.03)
            yield b"X"

    receiver = lab.receiver(drip)
    outcome = await lab.post(receiver.url(), timeout=500)
    assert (outcome.status_code, outcome.error_code, outcome.error_detail) == (None, "timeout", "500")
    assert outcome.duration_ms >= 490


async def test_a_port_that_refuses_or_drops_connections(lab):
    assert (await lab.post(f"https://127.0.0.1:{lab.closed_port()}/")).error_code == "refused"
    outcome = await lab.post(f"https://127.0.0.1:{lab.black_hole('127.0.0.1')}/", timeout=200)
    assert outcome.error == "Timed out after 0.2 s waiting for a connection."


@pytest.mark.parametrize("status", [200, 413])
async def test_an_answer_before_the_body_is_read_counts(lab, status):
    def reply(request):
        yield answer(status, b"early")
        receiver.hang(request)

    receiver = lab.receiver(reply)
    receiver.reads_body = False
    outcome = await lab.post(receiver.url(), b"a" * 16_000_000, timeout=2000)
    assert (outcome.status_code, outcome.response) == (status, "early")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_redirect_is_a_failure_and_is_not_followed(lab, status):
    page = lab.receiver()
    outcome = await lab.post(lab.receiver(answer(status, b"", f"location: {page.url('/new')}")).url())
    assert (outcome.ok, outcome.status_code, outcome.error_code) == (False, status, "redirect")
    assert outcome.error_detail == page.url("/new")
    assert page.url("/new") in outcome.error
    assert page.connections == []


async def test_retry_after_is_passed_on_as_the_final_answer_has_it(lab):
    receiver = lab.receiver()
    for value in ["120", "Wed, 21 Oct 2099 07:28:00 GMT", "0.129", "9999999999", "soon"]:
        receiver.reply = answer(429, b"", f"retry-AFTER:  {value} ")
        assert (await lab.post(receiver.url())).retry_after == value
    receiver.reply = b"HTTP/1.1 103 Early Hints\r\nRetry-After: 5\r\n\r\n" + answer(503)
    assert (await lab.post(receiver.url())).retry_after is None


async def test_a_kept_connection_that_was_closed_is_no_failure(lab, either_way):
    receiver = lab.receiver()
    route = lab.route(receiver.url())
    for _ in range(5):
        assert (await lab.post(route)).ok
        receiver.hang_up()
    assert [request.connection for request in receiver.requests] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("kept", [1, 6])
@pytest.mark.parametrize("recovers", [True, False])
async def test_a_kept_connection_that_dies_gets_one_more_try_on_a_new_one(lab, either_way, kept, recovers):
    together = threading.Barrier(kept)

    def wait_for_the_others(_request):
        together.wait(30)
        return answer()

    receiver = lab.receiver(wait_for_the_others)
    route = lab.route(receiver.url(host="hooks.arauto.test"))
    await asyncio.gather(*(lab.post(route) for _ in range(kept)))
    receiver.reply = lambda request: answer() if recovers and request.connection >= kept else None
    outcome = await lab.post(route, b"again")
    assert outcome.error_code == (None if recovers else "connection")
    tries = [(request.connection >= kept, request.body) for request in receiver.requests[kept:]]
    assert tries == [(False, b"again"), (True, b"again")]


async def test_a_receiver_that_offers_http2_is_sent_http1(lab):
    context = lab.context()
    context.set_alpn_protocols(["h2", "http/1.1"])
    receiver = lab.receiver(context=context)
    assert (await lab.post(receiver.url())).ok
    assert receiver.connections[0].selected_alpn_protocol() == "http/1.1"


@pytest.mark.parametrize("status", [200, 302, 401])
async def test_credentials_that_the_receiver_repeats_are_hidden(lab, status):
    def echo(request):
        key, basic = request.headers["x-key"], request.headers["authorization"]
        text = f"{key.split()[1]} {basic} the-password {request.headers['x-long']}"
        return answer(status, text.encode(), f"Location: /login?key={key.split()[1]}")

    headers = {"X-Key": "Token key-1234567", "X-Long": "long-" + "x" * 400}
    outcome = await lab.post(lab.receiver(echo).url(), headers=headers, basic_auth=("ana", "the-password"))
    assert outcome.response == "[hidden] Basic [hidden] [hidden] [hidden]"
    assert "key-1234567" not in repr(outcome)
