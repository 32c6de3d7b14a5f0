import math
import re
import signal
import socket
import subprocess

import httpx
import pytest

from arauto.workbench.credentials import Credentials
from arauto.workbench.listener import Behaviour, Listener
from tests.receiving.receivers import serving
from tests.receiving.signing import CONTRACTS, arauto, sign
from tests.support.process import ARAUTO
from tests.support.resets import resetting

HERE = "http://127.0.0.1:8751"


async def deliver(request, behaviour=None, *, times=1, secrets=None, path="/in"):
    """The answers, and what was printed."""
    printed = []
    known = Credentials([request.secret] if secrets is None else secrets)
    listener = Listener(CONTRACTS[request.contract], known, behaviour or Behaviour(), printed.append)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(listener)) as client:
        answers = [
            await client.post(HERE + path, headers=request.headers, content=request.body)
            for _ in range(times)
        ]
    return answers, "\n".join(printed)


def test_the_command_prints_fails_forwards_and_saves(tmp_path):
    request, forwarded = sign("codewo", data='{"t":"ação\u009b"}'.encode()), []
    with serving(lambda *got: forwarded.append(got) or 202) as application:
        options = ["-c", "codewo", "-s", request.secret, "-p", "0", "--fail", "1", "--status", "429"]
        options += [
            "--retry-after",
            "7",
            "--delay",
            "1ms",
            "--forward",
            application,
            "--save",
            tmp_path / "kept",
        ]
        with subprocess.Popen(
            [*ARAUTO, "listen", *options], stdout=subprocess.PIPE, encoding="utf-8"
        ) as process:
            try:
                url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
                with httpx.Client(timeout=60, trust_env=False, verify=False) as client:
                    answers = [
                        client.post(f"{url}a%2Fb?c=1", headers=request.headers, content=body)
                        for body in (request.body + b"\n", request.body, iter([request.body]))
                    ]
                    assert client.get(url).status_code == 405
            finally:
                process.send_signal(signal.SIGINT)
            printed = process.stdout.read()
    assert [(one.status_code, one.headers.get("retry-after")) for one in answers] == [
        (401, None),
        (429, "7"),
        (202, None),
    ]
    [(path, headers, body)] = forwarded
    assert (path, body) == ("/a%2Fb?c=1", request.body)
    assert all(headers[name] == value for name, value in request.headers.items())
    assert "Likely cause: The body gained a line break" in printed
    assert r'"t": "ação\x9b"' in printed
    assert printed.count("Verified: type conversation.created") == 2
    assert request.secret not in printed
    verdicts = [
        arauto("verify", path, "-c", "codewo", "-s", request.secret) for path in (tmp_path / "kept").iterdir()
    ]
    assert sorted(result.exit_code for result in verdicts) == [0, 0, 1]


async def test_it_can_fail_every_request():
    answers, _ = await deliver(sign("standard"), Behaviour(failures=math.inf), times=3)
    assert [answer.status_code for answer in answers] == [500] * 3


async def test_with_no_secret_it_says_that_nothing_is_verified():
    [answer], printed = await deliver(sign("standard"), secrets=[])
    assert answer.status_code == 200
    assert "Not verified" in printed


async def test_a_signed_url_defaults_to_the_one_called():
    [answer], _ = await deliver(sign("cortecloud", url=f"{HERE}/in?b=1&a=2"), path="/in?b=1&a=2")
    assert answer.status_code == 200


async def test_a_target_with_a_path_keeps_it_and_a_dead_one_gives_502():
    paths = []
    with serving(lambda path, *_: paths.append(path) or 200) as application:
        await deliver(sign("standard"), Behaviour(forward=f"{application}/own"))
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        dead = Behaviour(forward=f"http://127.0.0.1:{reserved.getsockname()[1]}/")
        [answer], printed = await deliver(sign("standard"), dead)
    assert (paths, answer.status_code) == (["/own"], 502)
    assert "Could not forward" in printed


async def test_a_target_that_resets_the_connection_as_it_opens_gives_502():
    with resetting() as application:
        [answer], printed = await deliver(sign("standard"), Behaviour(forward=f"{application}/"))
    assert answer.status_code == 502
    assert "was reset" in printed


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in str(arauto("listen", "-p", taken.getsockname()[1]).exception)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--fail", "some"], "number of requests"),
        (["--delay", "5"], "not a duration"),
        (["--forward", "a b"], "not a port"),
    ],
)
def test_bad_options_are_refused(options, words):
    assert words in str(arauto("listen", *options).exception)


async def test_the_url_called_is_found_behind_two_proxies():
    request = sign("cortecloud", url="https://127.0.0.1:8751/in")
    [answer], _ = await deliver(request.with_header("X-Forwarded-Proto", "https, http"))
    assert answer.status_code == 200
