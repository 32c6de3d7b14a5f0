import asyncio
import json
import re
import subprocess
import tracemalloc
from contextlib import closing

import pytest

from arauto.cli.event_files import Events
from arauto.cli.lines import Lines
from arauto.client import Client
from arauto.client.exchange import NoAnswer
from tests.support.process import ARAUTO, environment

DIGITS = b'{"z":1.10,"a":7615917337495251231123,"e":1e400}'


async def stored(arauto):
    feed = await arauto.http.get("/v1/tenants/acme/events", params={"limit": 1000})
    return [event["data"] for event in feed.json()["data"]], feed.content


async def test_bad_lines_are_named_and_a_second_run_publishes_only_what_was_mended(
    arauto, run, ask, tmp_path
):
    await arauto.tenant()
    lines = [
        b'\xef\xbb\xbf{"tenant":"acme","type":"a","data":%b}' % DIGITS,
        b"",
        b'{"data":{"n":1}}',
        b'{"data":{"n":1}}',
        b'{"data":{"n":',
        b'{"tenant":"nobody","data":{}}',
        b'{"data":{"t":"a\xe7\xe3o"}}',
        b'{"data":{"n":NaN}}',
        b"7",
        b'{"data":{},"tipe":"a"}',
        b'{"data":%b}' % (b"[" * 900 + b"]" * 900),
        b'{"data":{"n":2},"idempotency_key":"mine"}',
    ]
    (file := tmp_path / "events.jsonl").write_bytes(b"\r\n".join(lines))
    command = ("publish", file.name, "--tenant", "acme", "--type", "b")
    first = await run(*command, status=1)
    assert first.stdout == "4 published, 0 published before, 7 refused.\n"
    assert [line.split(":")[0] for line in first.errors.splitlines()[:-1]] == [
        f"events.jsonl, line {number}" for number in range(5, 12)
    ]
    assert DIGITS in (await stored(arauto))[1]

    # Mended, moved and saved with other spaces and line ends.
    file.write_bytes(
        b"\n".join(
            [b'{"data": {"n": 3}}', lines[0], b'{"data": {"\\u006e": 1}, "type": "b"}', lines[3], lines[-1]]
        )
    )
    assert [(each["line"], each["duplicate"]) for each in await ask(*command)] == [
        (1, False),
        (2, True),
        (3, True),
        (4, True),
        (5, True),
    ]
    assert (await stored(arauto))[0][1:] == [{"n": 1}, {"n": 1}, {"n": 2}, {"n": 3}]
    assert (await run(*command, "--run", "again")).stdout.startswith("4 published, 1 published before")


async def test_an_equal_line_from_another_source_is_a_new_event(arauto, run, ask, tmp_path, monkeypatch):
    await arauto.tenant()
    line = '{"tenant":"acme","type":"a","data":{}}\n'
    for name in ("monday", "tuesday"):
        (tmp_path / name).write_text(line)
    (tmp_path / "link").symlink_to("monday")
    for words, known in [
        (["monday"], False),
        (["tuesday"], False),
        ([], False),
        (["-"], False),
        ([tmp_path / "link"], True),
    ]:
        assert [each["duplicate"] for each in await ask("publish", *words, input=line)] == [known]

    async def resumed(stopped, text):
        name = re.search(r"--run (\w+)", stopped.errors)[1]
        return [each["duplicate"] for each in await ask("publish", "--run", name, input=text)]

    assert await resumed(await run("publish", input=line + "{x", status=1), line * 2) == [True, False]

    def lose_the_answer(client, events):
        list(publish_each(client, events))
        raise NoAnswer("No answer.")

    def publish_each(client, events, real=Client.publish_each):
        return real.__get__(client, Client)(events)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "publish_each", lose_the_answer)
        stopped = await run("publish", input=line, status=1)
    assert await resumed(stopped, line) == [True]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("read_bytes", [1, 4, 1000])
def test_every_kind_of_line_end(tmp_path, monkeypatch, end, read_bytes):
    monkeypatch.setattr("arauto.cli.lines._READ_BYTES", read_bytes)
    (path := tmp_path / "events.jsonl").write_bytes(end.join([b"{ }", b"", b"{}", b"{}", b""]))
    with path.open("rb") as file:
        assert list(Lines(file, path).groups()) == [[(1, b"{ }"), (3, b"{}"), (4, b"{}")]]


async def test_other_shapes_of_file(arauto, run, ask, monkeypatch):
    await arauto.tenant()
    events = [{"tenant": "acme", "type": "a", "data": {"n": n}} for n in (1, 2)]
    array = await ask("publish", "--run", "r", input=json.dumps(events, indent=2))
    assert [(each["line"], each["duplicate"]) for each in array] == [(2, False), (9, False)]
    for text in (json.dumps(events), "\n".join(json.dumps(event, indent=1) for event in events)):
        assert [each["id"] for each in await ask("publish", "--run", "r", input=text)] == [
            each["id"] for each in array
        ]
    assert "line 3: this is not valid JSON" in (await run("publish", input="\n[\n{x", status=1)).errors
    assert "UTF-16" in (await run("publish", input=json.dumps(events[0]).encode("utf-16"), status=1)).errors
    assert "Cannot read missing" in (await run("publish", "missing", status=1)).errors

    for module in ("lines", "event_files"):
        monkeypatch.setattr(f"arauto.cli.{module}.MOST_LINE_BYTES", 1000)
    text = json.dumps({**events[0], "data": "x" * 200_000}) + "\n" + json.dumps(events[1])
    long, after = await ask("publish", "--run", "r", input=text, status=1)
    assert "over the limit of 1000 bytes" in long["error"] and after["line"] == 2 and after["duplicate"]


async def test_a_pipe_is_published_as_it_comes(arauto):
    await arauto.tenant()
    process = await asyncio.create_subprocess_exec(
        *ARAUTO,
        "publish",
        "--tenant",
        "acme",
        "--type",
        "a",
        "--json",
        env=environment(listen=arauto.settings.listen, api_key=arauto.key),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    try:
        for line in (1, 2):
            process.stdin.write(b'{"data":{}}\n')
            answer = json.loads(await asyncio.wait_for(process.stdout.readline(), 60))
            assert (answer["line"], answer["duplicate"]) == (line, False)
    finally:
        process.stdin.close()
        await process.communicate()
    assert process.returncode == 0


def test_reading_takes_flat_memory(tmp_path):
    def peak(count):
        (path := tmp_path / "events.jsonl").write_text(
            "".join(f'{{"data":"{n:02000}"}}\n' for n in range(count))
        )
        tracemalloc.start()
        try:
            with path.open("rb") as file, closing(Events({}, "")) as events:
                groups = Lines(file, path).groups()
                assert sum(bool(events.read(line)) for group in groups for _, line in group) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12_000) < 1.2 * peak(3_000)
