import asyncio
import json
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest

from arauto.clock import DAY, HOUR, MINUTE, SECOND, to_datetime
from arauto.errors import SetupError
from arauto.receive import Inbox, verify
from tests.receiving.signing import CONTRACTS, ManualClock, sign

AT = ManualClock().at
PATIENCE_S = 60


@pytest.fixture(scope="module")
def postgres_url(cluster):
    url = cluster.create_database()
    yield url
    cluster.drop_database(url)


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return (
        request.getfixturevalue("postgres_url")
        if request.param == "postgres"
        else tmp_path / "new" / "inbox.db"
    )


@pytest.fixture
def open_inbox(request, location, clock):
    with ExitStack() as stack:

        def open(contract="codewo", name="", **options):
            name = request.node.name + name
            return stack.enter_context(
                Inbox(location, CONTRACTS[contract], name=name, clock=clock, **options)
            )

        yield open


def event(contract="codewo", data=None, at=AT, **options):
    request = sign(contract, at=at, data=data and json.dumps(data).encode(), **options)
    return verify(
        CONTRACTS[contract],
        request.headers,
        request.body,
        request.secret,
        url=request.url,
        clock=ManualClock(at),
    )


def contact(id, updated_at, **more):
    return event(type="contact.updated", data={"contact": {"id": id, "updated_at": updated_at}, **more})


def staleness(inbox, *events):
    seen = []
    for one in events:
        inbox.store(one)
    inbox.process(lambda handed: seen.append(handed.stale))
    return seen


def fail(handed):
    raise RuntimeError("the ERP is down \0")


@pytest.mark.parametrize("contract", ["codewo", "cortecloud", "github", "svix"])
def test_an_event_comes_out_as_it_went_in_and_only_once(open_inbox, contract):
    inbox, sent, seen = open_inbox(contract), event(contract, {"t": "ação\0", "n": 2**62}), []
    assert [inbox.store(sent), inbox.store(sent)] == [True, False]
    assert inbox.backlog() == (1, 0, to_datetime(AT))
    assert open_inbox(contract).process(seen.append) == 1
    assert seen == [sent]
    assert (inbox.store(sent), inbox.process(seen.append), inbox.backlog()) == (False, 0, (0, 0, None))


def test_concurrent_repeats_on_separate_connections_are_stored_once(open_inbox):
    inboxes, events = [open_inbox() for _ in range(6)], [event() for _ in range(5)]
    barrier = threading.Barrier(len(inboxes))

    def store_all(inbox):
        barrier.wait(PATIENCE_S)
        return [inbox.store(one) for one in events]

    with ThreadPoolExecutor(len(inboxes)) as pool:
        assert [sum(column) for column in zip(*pool.map(store_all, inboxes), strict=True)] == [1] * 5


def test_competing_workers_take_each_event_once_and_never_go_back_in_time(open_inbox):
    inboxes, seen, applied = [open_inbox("edwards") for _ in range(4)], [], {0: [], 1: []}
    events = [event("edwards", {"id": n % 2, "version": n * 7 % 30}) for n in range(30)]
    for one in events:
        inboxes[0].store(one)

    def handle(handed):
        seen.append(handed.id)
        if not handed.stale:
            applied[handed.data["id"]].append(handed.data["version"])

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda inbox: inbox.process(handle), inboxes)) == 30
    assert sorted(seen) == sorted(one.id for one in events)
    assert applied == {0: [0, 14, 28], 1: [7, 21, 29]}


def test_an_object_s_next_event_waits_for_the_one_in_hand(open_inbox):
    inbox, other_worker, meanwhile = open_inbox(), open_inbox(), []
    events = [contact(1, "2026-01-02T00:00:00Z"), contact(1, "2026-01-01T00:00:00Z"), contact(2, None)]
    for one in events:
        inbox.store(one)
    inbox.process(lambda handed: handed.id == events[0].id and other_worker.process(meanwhile.append))
    assert [handed.id for handed in meanwhile] == [events[2].id]


def test_an_event_is_stale_only_beside_a_newer_one_of_its_object(open_inbox):
    conversation = {"conversation": {"id": 1, "last_message_at": "2020-01-01T00:00:00Z"}}
    expected = [
        (contact(1, "2026-09-28T12:00:00-03:00"), False),
        (contact(1, "2026-09-28T14:59:59.999Z"), True),
        (contact("1", "2026-09-28T14:00:00Z"), True),
        (contact(1, "2026-09-28T15:00:00Z"), False),
        (contact(2, "2020-01-01T00:00:00Z"), False),
        (event(type="conversation.created", data=conversation), False),
        (event(type="order.created", data={"id": 1}), False),
        (contact(1, None), False),
        (contact(1, "yesterday"), False),
        (contact(1, "2099-01-01T00:00:00Z", _test=True), False),
        (contact(1, "2026-09-28T15:00:01Z"), False),
    ]
    assert staleness(open_inbox(), *(one for one, _ in expected)) == [stale for _, stale in expected]


def test_tenants_and_inboxes_do_not_share_objects(open_inbox):
    def change(company, at):
        return event("cortecloud", {"service_id": 1}, at=at, attributes={"company_id": company})

    inbox = open_inbox("cortecloud")
    assert staleness(inbox, change(1, AT), change(2, AT - DAY), change(1, AT - DAY)) == [False, False, True]
    assert staleness(open_inbox("cortecloud", name="other"), change(1, AT - DAY)) == [False]


def test_a_contract_that_names_no_object_marks_nothing_until_the_receiver_does(open_inbox):
    events = [event("standard", {"order": n}, at=AT - age) for n, age in ((1, 0), (2, DAY), (1, DAY))]
    assert staleness(open_inbox("standard"), *events) == [False, False, False]
    named = open_inbox("standard", name="named", object_of=lambda one: one.data["order"])
    assert staleness(named, *events) == [False, False, True]


def test_a_failed_event_comes_again_ever_later_and_does_not_count_as_applied(open_inbox, clock):
    inbox, seen = open_inbox(), []
    inbox.store(contact(1, "2026-01-02T00:00:00Z"))
    assert inbox.process(fail) == 0
    assert inbox.backlog()[:2] == (1, 1)
    assert staleness(inbox, contact(1, "2026-01-01T00:00:00Z")) == [False]
    clock.at += 5 * SECOND
    inbox.process(fail)
    clock.at += 10 * SECOND - 1
    assert inbox.process(seen.append) == 0
    clock.at += 1
    assert inbox.process(seen.append) == 1
    assert seen[0].attempt == 3


def test_the_event_of_a_dead_worker_goes_to_another_after_the_lease(open_inbox, clock):
    def die(handed):
        raise SystemExit

    inbox, seen = open_inbox(lease=timedelta(minutes=1)), []
    inbox.store(event())
    with pytest.raises(SystemExit):
        inbox.process(die)
    assert inbox.process(seen.append) == 0
    clock.at += MINUTE
    assert inbox.process(seen.append) == 1


def test_a_late_failure_does_not_bring_back_a_finished_event(open_inbox, clock):
    inbox = open_inbox()

    def outlive_the_lease(handed):
        clock.at += HOUR
        assert inbox.process(lambda again: None) == 1
        fail(handed)

    inbox.store(event())
    inbox.process(outlive_the_lease)
    assert inbox.backlog().waiting == 0


def test_an_async_handler_given_to_process_loses_nothing(open_inbox, caplog):
    async def handle(handed):
        pass

    inbox = open_inbox()
    inbox.store(event())
    assert (inbox.process(handle), inbox.backlog().failing) == (0, 1)
    assert "awork" in caplog.text


def test_an_id_is_forgotten_only_after_the_history_and_the_retries(open_inbox, clock):
    inbox, done, failing = open_inbox(), event(), event()
    staleness(inbox, done)
    inbox.store(failing)
    clock.at += 30 * DAY + 2 * HOUR + 35 * MINUTE
    inbox.process(fail)
    assert not inbox.store(done)
    clock.at += HOUR
    inbox.process(fail)
    assert (inbox.store(done), inbox.store(failing)) == (True, False)


@pytest.mark.parametrize("contract", ["cortecloud", "github"])
def test_an_id_is_kept_for_good_where_the_signature_has_no_time(open_inbox, clock, contract):
    inbox, done = open_inbox(contract), event(contract)
    staleness(inbox, done)
    clock.at += 3650 * DAY
    assert (inbox.forget(), inbox.store(done)) == (0, False)


def test_equal_events_with_no_id_are_both_kept(open_inbox):
    request = sign("github").with_header("X-GitHub-Delivery", None)
    inbox, seen = open_inbox("github"), []
    for _ in range(2):
        assert inbox.store(verify("github", request.headers, request.body, request.secret))
    inbox.process(seen.append)
    assert [handed.id for handed in seen] == [None, None]


async def test_async_code_stores_and_works_and_a_cancel_lets_the_event_finish(open_inbox):
    inbox, sent, started, release = open_inbox(), event(), asyncio.Event(), asyncio.Event()

    async def handle(handed):
        started.set()
        await release.wait()

    worker = asyncio.create_task(inbox.awork(handle))
    assert sorted(await asyncio.gather(*(inbox.astore(sent) for _ in range(4)))) == [False] * 3 + [True]
    await asyncio.wait_for(started.wait(), PATIENCE_S)
    worker.cancel()
    asyncio.get_running_loop().call_soon(release.set)
    await asyncio.wait([worker])
    assert worker.cancelled()
    assert inbox.backlog().waiting == 0


def test_a_worker_outlasts_a_database_that_fails(cluster, postgres_url):
    stop, attempts = threading.Event(), []

    def handle(handed):
        attempts.append(handed.attempt)
        if handed.attempt == 1:
            cluster.query("ALTER TABLE arauto_inbox RENAME TO away", postgres_url)
        else:
            stop.set()

    def repair(record):
        cluster.query("ALTER TABLE away RENAME TO arauto_inbox", postgres_url)

    log = logging.getLogger("arauto.receive")
    log.addFilter(repair)
    try:
        with Inbox(postgres_url, "codewo", lease=timedelta(milliseconds=1)) as inbox:
            inbox.store(event())
            inbox.work(handle, stop)
    finally:
        log.removeFilter(repair)
    assert attempts == [1, 2]


@pytest.mark.parametrize("location", ["", ":memory:", "mysql://localhost/db"])
def test_a_database_that_would_lose_events_or_is_unknown_is_refused(location):
    with pytest.raises(SetupError, match="SQLite file"):
        Inbox(location, "codewo")


def test_a_forked_child_uses_an_inbox_that_its_parent_had_opened(location):
    script = """
import os, sys
from arauto.receive import Event, Inbox
inbox = Inbox(sys.argv[1], "codewo", name="forked")
assert inbox.store(Event("parent", None, {}, {}, b"{}"))
if not os.fork():
    os._exit(0 if inbox.store(Event("child", None, {}, {}, b"{}")) else 1)
assert os.wait()[1] == 0
print(inbox.backlog().waiting)
"""
    done = subprocess.run(
        [sys.executable, "-c", script, location], capture_output=True, text=True, timeout=120
    )
    assert done.stdout == "2\n", done.stderr
