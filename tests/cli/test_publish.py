import asyncio
import json
import subprocess
import tracemalloc
from contextlib import closing

from arauto.cli import event_files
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
    assert [line.split(":")[0] for line in first.errors.splitlines()] == [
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


async def test_other_shapes_of_file(arauto, run, ask, monkeypatch):
    await arauto.tenant()
    events = [{"tenant": "acme", "type": "a", "data": {"n": n}} for n in (1, 2)]
    array = await ask("publish", input=json.dumps(events, indent=2))
    assert [(each["line"], each["duplicate"]) for each in array] == [(2, False), (9, False)]
    for text in (json.dumps(events), "\n".join(json.dumps(event, indent=1) for event in events)):
        assert [each["id"] for each in await ask("publish", input=text)] == [each["id"] for each in array]
    assert "line 3: this is not valid JSON" in (await run("publish", input="\n[\n{x", status=1)).errors
    assert "UTF-16" in (await run("publish", input=json.dumps(events[0]).encode("utf-16"), status=1)).errors
    assert "Cannot read missing" in (await run("publish", "missing", status=1)).errors

    monkeypatch.setattr(event_files, "MOST_LINE_BYTES", 1000)
    text = json.dumps({**events[0], "data": "x" * 200_000}) + "\n" + json.dumps(events[1])
    long, after = await ask("publish", input=text, status=1)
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
            with path.open("rb") as file, closing(event_files.Events({}, "")) as events:
                groups = event_files.Lines(file, path).groups()
                assert sum(bool(events.read(line)) for group in groups for _, line in group) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12_000) < 1.2 * peak(3_000)
