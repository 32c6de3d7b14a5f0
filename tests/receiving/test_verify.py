import json
from dataclasses import replace

import pytest

from arauto.clock import HOUR, MINUTE, Clock
from arauto.contracts import Secret
from tests.receiving.signing import BUILT_IN, arauto, sign

PROVED = "With that undone, the signature matches."
DATA = '{"name":"Conceição a/b","id":1}'.encode()


def text_of(request, target="/in", host="hooks.example", newline="\r\n", extra=()):
    lines = [f"POST {target} HTTP/1.1", f"Host: {host}", *extra]
    lines += [f"{name}: {value}" for name, value in request.headers.items()]
    return (newline.join(lines) + newline * 2).encode() + request.body


def verify(request, *options, text=None):
    result = arauto(
        "verify", "-c", request.contract, "-s", request.secret, *options, input=text or text_of(request)
    )
    assert result.exit_code == (0 if result.stdout.startswith("Verified") else 1), result.exception
    return result.stdout


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_genuine_request_verifies(name):
    assert verify(sign(name, url="https://hooks.example/in")).startswith("Verified")


def chunked(text):
    head, body = text.split(b"\r\n\r\n")
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))
    return head + b"\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\r\n", b"\n") + b"\n",
        lambda text: b"\xef\xbb\xbf\r\n" + text + b"\r\n\r\n",
        lambda text: text.split(b"\r\n", 1)[1],
        lambda text: text.replace(b": ", b"\t", 3).replace(b"\r\n\r\n", b"  \r\n \r\n"),
        lambda text: text.replace(b"POST /in HTTP/1.1", b":method: POST\r\n:path: /in"),
        chunked,
    ],
)
def test_a_capture_may_be_saved_as_people_save_it(save):
    request = sign("codewo", data=DATA)
    assert verify(request, text=save(text_of(request))).startswith("Verified")


def test_the_headers_may_be_options_and_the_body_a_file(tmp_path):
    request = sign("github")
    (tmp_path / "body.json").write_bytes(request.body)
    options = [part for name, value in request.headers.items() for part in ("-H", f"{name}:{value}")]
    assert verify(request, tmp_path / "body.json", *options).startswith("Verified")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda body: json.dumps(json.loads(body)).encode(), "re-serialised: its spaces"),
        (lambda body: json.dumps(json.loads(body), indent=2, ensure_ascii=False).encode(), "re-serialised"),
        (lambda body: body.replace(b"/", b"\\/"), "re-serialised"),
        (lambda body: json.dumps(dict(sorted(json.loads(body).items()))).encode(), "order of its keys"),
        (lambda body: json.dumps(body.decode()).encode(), "as a string"),
        (lambda body: body.decode("latin-1").encode(), "read as latin-1"),
        (lambda body: body.decode().encode("cp1252"), "saved as cp1252"),
    ],
)
def test_a_changed_body_is_explained(change, words):
    request = sign("codewo", data=DATA)
    printed = verify(replace(request, body=change(request.body)))
    assert words in printed
    assert printed.count("Likely cause") == printed.count(PROVED) == 1


def test_keys_sorted_at_every_level_are_put_back_by_the_catalog():
    request = sign("safemarketing")
    assert PROVED in verify(
        replace(request, body=json.dumps(json.loads(request.body), sort_keys=True).encode())
    )


def test_a_change_that_cannot_be_undone_is_only_suspected():
    request = sign("codewo", data=b'{"price":1.10}')
    printed = verify(replace(request, body=json.dumps(json.loads(request.body)).encode()))
    assert "seems re-serialised" in printed
    assert PROVED not in printed


@pytest.mark.parametrize(
    ("secret", "words"),
    [
        ("abc", "prefix whsec_ was dropped"),
        ("whsec_whsec_abc", "one whsec_ more"),
        ('"whsec_abc"', "quotes"),
        ("whsec_a bc", "space"),
        ("SECRET=whsec_abc", "variable's name"),
        ("whsec_other", "may have been rotated"),
    ],
)
def test_a_wrong_secret_is_explained_and_never_printed(secret, words):
    printed = verify(replace(sign("codewo", secrets=[Secret("whsec_abc")]), secret=secret))
    assert words in printed
    assert (PROVED in printed) == (secret != "whsec_other")
    assert "abc" not in printed


def test_two_mistakes_at_once_are_both_named():
    request = sign("codewo", secrets=[Secret("whsec_abc")])
    printed = verify(replace(request, secret="abc", body=json.dumps(json.loads(request.body)).encode()))
    assert "was dropped" in printed
    assert "re-serialised" in printed


@pytest.mark.parametrize(
    ("age", "words"),
    [(20 * MINUTE, "give --at"), (-20 * MINUTE, "clock is behind"), (3 * HOUR, "wrong zone")],
)
def test_the_clock_is_explained(age, words):
    at = Clock().now() - age
    request = sign("codewo", at=at)
    assert words in verify(request, "--at", at + age)
    assert verify(request, "--at", at // 1000).startswith("Verified")


@pytest.mark.parametrize(
    ("seen", "options"),
    [
        ({"host": "10.0.0.5:3000", "extra": ["X-Forwarded-Host: hooks.example"], "target": "/api/in"}, []),
        ({"extra": ["X-Forwarded-Prefix: /api"]}, []),
        ({"target": "/api/in/"}, []),
        ({"target": "/api/in"}, ["--url", "http://localhost:3000/in"]),
    ],
)
def test_a_rewritten_url_is_explained(seen, options):
    request = sign("cortecloud", url="https://hooks.example/api/in")
    printed = verify(request, *options, text=text_of(request, **seen))
    assert "was signed for https://hooks.example/api/in, not for" in printed
    assert "proxy" in printed


def test_keys_and_headers_are_explained():
    request = sign("cortecloud", url="https://hooks.example/in")
    assert "client key is not" in verify(request, "--client-key", "other")
    assert "its key id is not" in verify(request, "--key-id", "other")
    assert "That is the key id" in verify(replace(request, secret=request.key_id))
    assert "remove Authorization" in verify(request.with_header("Authorization", None))
    assert "cut short" in verify(request.with_header("Authorization", "SB1"))
    assert "Try --contract cortecloud" in verify(replace(request, contract="stripe"))


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (b'{"id": 1}', [], "--header"),
        (b"not a header\n\n{}", [], "is not a header"),
        ("A: b\n\n{}".encode("utf-16"), [], "UTF-16"),
        (b"A: b\n\n{}", ["--at", "noon"], "not a time"),
        (b"", ["missing.http"], "Cannot read missing.http"),
    ],
)
def test_bad_input_is_named(text, options, words):
    assert words in str(arauto("verify", "-s", "s", *options, input=text).exception)
