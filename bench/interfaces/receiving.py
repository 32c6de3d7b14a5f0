"""`arauto.receive`, against the least that a receiver could do and against Standard Webhooks' own library."""

import hmac
import json
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from secrets import token_bytes, token_hex

from standardwebhooks import Webhook

from arauto.receive import Event, Inbox, Verifier, verify
from bench.interfaces.figures import Figure, seconds_of
from bench.interfaces.inputs import SIZES, order
from bench.interfaces.rig import Rig, require
from bench.samples import encode
from tests.support.postgres import Cluster

_KEY = token_bytes(24)
_SECRET = f"whsec_{b64encode(_KEY).decode()}"
_BACKLOGS = ((200, 1), (2_000, 1), (200, 100))
_USUAL_HEADERS = {
    "Host": "127.0.0.1",
    "User-Agent": "Arauto",
    "Content-Type": "application/json",
    "Accept-Encoding": "gzip",
    "X-Forwarded-For": "127.0.0.1",
    "X-Forwarded-Proto": "https",
}


def _request(kilobytes: int) -> tuple[dict[str, str], bytes]:
    now, id = datetime.now(UTC), f"msg_{token_hex(12)}"
    body = encode({"type": "order.paid", "timestamp": now, "data": order(kilobytes)})
    signed = {
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(_SECRET).sign(id, now, body.decode()),
    }
    return _USUAL_HEADERS | signed, body


def _bare(headers: dict[str, str], body: bytes) -> object:
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    expected = b64encode(hmac.digest(_KEY, signed, "sha256")).decode()
    require(hmac.compare_digest(expected, headers["webhook-signature"][3:]), "The signature is wrong.")
    return json.loads(body)


def _timed(name: str, work: Callable[[], object], versus: Figure | None = None) -> Figure:
    return Figure(name, 1e6 * seconds_of(work, 300), "µs", versus)


def receive(rig: Rig) -> Iterator[Figure]:
    verifier, library = Verifier("standard", _SECRET), Webhook(_SECRET)
    for size in SIZES:
        headers, body = _request(size)
        yield (bare := _timed(f"hmac and json.loads, {size} KB", partial(_bare, headers, body)))
        yield (peer := _timed(f"standardwebhooks, {size} KB", partial(library.verify, body, headers), bare))
        yield _timed(f"Verifier.verify, {size} KB", partial(verifier.verify, headers, body), peer)
        yield _timed(f"verify, {size} KB", partial(verify, "standard", headers, body, _SECRET), peer)

    with ExitStack() as stack:
        location = str(rig.folder / "inbox.db")
        if rig.engine == "postgres":
            location = stack.enter_context(Cluster(durable=True)).create_database()
        inbox = stack.enter_context(Inbox(location, "standard"))
        usual: dict[str, Figure] = {}
        for count, size in _BACKLOGS:
            event = verifier.verify(*_request(size))
            for step, work in (
                ("store", partial(_store, inbox, event)),
                ("process", partial(_process, inbox)),
            ):
                took = 1e6 * seconds_of(partial(work, count)) / count
                figure = Figure(f"Inbox.{step}, {count:,} × {size} KB", took, "µs each", usual.get(step))
                usual.setdefault(step, figure)
                yield figure


def _store(inbox: Inbox, event: Event, count: int) -> None:
    for _ in range(count):
        inbox.store(replace(event, id=token_hex(12)))


def _process(inbox: Inbox, count: int) -> None:
    require(inbox.process(lambda event: None) == count, "The inbox did not hand over every event.")
