"""Load from wrk: publishes to a server, and plain posts to the receiver for the baseline."""

import itertools
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError
from bench.arrivals import closing_rate
from bench.receiver import Receiver
from bench.samples import DATA_BYTES, FIRST_SERIAL, SERIAL

EVENT_ID = re.compile(rb'"id": ?"([^"]+)"')
ANSWER_TIMEOUT_S = 60
HANDSHAKES_S = 2
UNLIMITED = 10**9


@dataclass(frozen=True)
class Accepted:
    first_at: float
    ids: set[bytes]


class Load:
    """Publishes to one server. Serial numbers carry on from one call to the next."""

    def __init__(self, folder: Path, url: str, connections: int) -> None:
        self._folder = folder
        self._url = url
        self._connections = connections
        self.serials = itertools.count(FIRST_SERIAL)

    def publish(
        self, requests: Sequence[bytes], events_each: int, seconds: float, limit: int = UNLIMITED
    ) -> Accepted:
        """Sends the requests in turn for `seconds`, or until `limit` are sent. All must be accepted."""
        source, answers = self._folder / "requests.lua", self._folder / "answers.log"
        source.write_text("return {" + ",\n".join(map(_pieces, requests)) + "}")
        serial = next(self.serials)
        arguments = [source, answers, seconds, limit, serial]
        script = Path(__file__).with_name("publish.lua")
        report = _wrk(self._url, script, self._connections, seconds + ANSWER_TIMEOUT_S, arguments)
        lines = [line for line in answers.read_bytes().splitlines() if line]
        if lines[-1:] != [b"end"]:
            raise BenchError(f"Some publishes got no answer. wrk says:\n{report}")
        first_at, *answered, _ = lines
        self.serials = itertools.count(serial + len(answered) * events_each)
        return Accepted(float(first_at), accepted_ids(answered, events_each))


def accepted_ids(answers: Sequence[bytes], events_each: int) -> set[bytes]:
    """Each answer is a status, a space and a body."""
    ids: set[bytes] = set()
    for answer in answers:
        before = len(ids)
        ids.update(EVENT_ID.findall(answer))
        if not answer.startswith(b"202 ") or len(ids) - before != events_each:
            raise BenchError(f"A publish was not accepted as {events_each} new event(s): {answer[:500]!r}")
    return ids


def baseline(folder: Path, receiver: Receiver, connections: int, seconds: float) -> float:
    """Requests a second that the receiver takes with no sender in between."""
    script = folder / "baseline.lua"
    script.write_text(
        f'wrk.method, wrk.body = "POST", string.rep("x", {DATA_BYTES})\n'
        'wrk.headers["webhook-id"] = string.rep("0", 30)\n'
    )
    # wrk's own rate would count the time that it spends on handshakes.
    report = _wrk(receiver.url("ok", 0), script, connections, HANDSHAKES_S + seconds, [])
    if "Non-2xx" in report or "Socket errors" in report:
        raise BenchError(f"The baseline had errors. wrk says:\n{report}")
    return closing_rate(receiver.log(), seconds)


def _pieces(request: bytes) -> str:
    """A Lua list of the request's text and its serial numbers, which are at the even places."""
    texts = (piece.decode("latin-1").translate(_LUA_ESCAPES) for piece in request.split(SERIAL))
    return "{" + f",{FIRST_SERIAL},".join(f'"{text}"' for text in texts) + "}"


_LUA_ESCAPES = {byte: f"\\{byte:03}" for byte in (*b'\r\n"\\', *range(128, 256))}


def _wrk(url: str, script: Path, connections: int, seconds: float, arguments: Sequence[object]) -> str:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{max(1, round(seconds))}", f"-s{script}"]
    command += [f"--timeout={ANSWER_TIMEOUT_S}", url, "--", *map(str, arguments)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds + 30)
    except FileNotFoundError:
        raise BenchError("wrk is not installed.") from None
    if done.returncode:
        raise BenchError(f"wrk failed: {done.stdout}{done.stderr}")
    return done.stdout
