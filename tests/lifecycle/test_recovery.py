import asyncio
from functools import partial

import pytest

from arauto.ledger import requeue
from arauto.service import recovering
from arauto.store.recoveries import running
from tests.support.accounts import shared
from tests.support.api import iso

pytestmark = shared


@pytest.fixture
def step(server, monkeypatch):
    """Recoveries move only when this is awaited, ten events at a time."""

    async def stand_still(*_, **__):
        return False

    async def step():
        node, now = server.node, server.clock.now()
        for each in await node.database.read(running):
            await node.database.write(
                partial(
                    requeue.recover_step, id=each.id, tenant_pk=each.tenant, contracts=node.contracts, now=now
                )
            )
        node.worker.nudge()
        await server.drain()

    monkeypatch.setattr(requeue, "_EVENTS_PER_STEP", 10)
    monkeypatch.setattr(recovering, "recover_step", stand_still)
    return step


async def with_missed_events(account, count, contract="cancelling"):
    """An endpoint that was created after `count` events, and their ids."""
    first = await account(contract, event_types=["unused"])
    ids = await first.publish_many(count)
    return await first.another(), sorted(ids)


async def states_of_recoveries(a):
    return [recovery["state"] for recovery in reversed((await a.read("recoveries"))["data"])]


async def test_it_sends_what_failed_was_cancelled_skipped_or_never_queued_and_nothing_else(account):
    a = await account("cancelling", event_types=["order.*"])
    await a.publish()
    a.answer(500)
    missed = [await a.publish()]
    await a.exhaust()
    missed.append(await a.publish())
    await a.act("pause")
    missed += [await a.publish(), await a.publish(type="user.created")]
    await a.act("resume")
    await a.publish()
    assert await a.states() == ["delivered", "failed", "cancelled", "skipped", "pending"]
    await a.change(event_types=None)
    a.answer(200)
    before = len(a.got)
    recovery = await a.recover()
    assert sorted(a.ids[before:]) == sorted(missed)
    assert [recovery[name] for name in ("state", "total", "scanned", "queued")] == ["done", 6, 6, 4]
    assert await a.states() == ["delivered"] * 4 + ["pending", "delivered"]


async def test_an_endpoint_created_later_gets_its_range_both_ends_included_and_no_other_does(account):
    first = await account()
    times, ids = [], []
    for _ in range(4):
        await first.advance(1)
        times.append(first.clock.now())
        ids.append(await first.publish())
    a = await first.another()
    await a.recover(times[1], until=iso(times[2]))
    assert (sorted(a.ids), first.ids) == (ids[1:3], ids)
    assert all(a.verifies(request) for request in a.got)


async def test_it_obeys_types_channels_and_the_filter_and_passes_over_erased_data(account, monkeypatch):
    monkeypatch.setattr(requeue, "_FILTERED_BYTES_PER_STEP", 20)
    first = await account(event_types=["unused"])
    wanted = {"type": "order.paid", "data": {"total": 500}, "channels": ["north"]}
    others = [{"type": "user.new"}, {"data": {"total": 5}}, {"channels": ["south"]}, {"channels": None}]
    ids = [await first.publish(**wanted | other) for other in ({}, *others, {}, {})]
    await first.call("DELETE", f"events/{ids[5]}/data")
    a = await first.another(event_types=["order.*"], channels=["north"], filter="total > `100`")
    assert ((await a.recover())["scanned"], sorted(a.ids)) == (7, sorted([ids[0], ids[6]]))


async def test_an_ordered_endpoint_gets_them_in_publish_order(account):
    a = await account("cancelling", ordered=True, state="paused")
    ids = await a.publish_many(12)
    await a.act("resume")
    await a.recover()
    assert a.ids == ids


async def test_it_reports_its_progress_and_leaves_out_later_events(account, step):
    a, ids = await with_missed_events(account, 25)
    recovery = await a.act("recover", 202, since=iso(0))
    seen = [recovery]
    later = await a.publish()
    for _ in range(3):
        await step()
        seen.append(await a.read(f"recoveries/{recovery['id']}"))
    progress = [(each["state"], each["scanned"], each["queued"], each["total"]) for each in seen]
    assert progress == [*(("running", n, n, 25) for n in (0, 10, 20)), ("done", 25, 25, 25)]
    assert sorted(a.ids) == sorted([*ids, later])


async def test_run_twice_or_several_times_at_once_it_sends_nothing_twice(account, monkeypatch):
    monkeypatch.setattr(requeue, "_EVENTS_PER_STEP", 7)
    a, ids = await with_missed_events(account, 60)
    recoveries = [*await asyncio.gather(*(a.recover() for _ in range(4))), await a.recover()]
    assert (sorted(a.ids), sum(recovery["queued"] for recovery in recoveries)) == (ids, 60)


async def test_an_event_that_arrived_once_is_passed_over_though_its_resend_failed(account):
    a = await account("cancelling")
    a.answer(200, 500)
    await a.publish()
    await a.resend(await a.newest())
    await a.exhaust()
    assert (await a.states(), (await a.recover())["queued"]) == (["failed"], 0)


@pytest.mark.parametrize("contract", ["standard", "cancelling"])
async def test_a_pause_leaves_it_incomplete_and_another_sends_the_rest(account, step, contract):
    a, ids = await with_missed_events(account, 15, contract)
    await a.act("recover", since=iso(0))
    await step()
    await a.act("pause")
    await a.act("resume")
    await step()
    assert (await states_of_recoveries(a), len(a.got)) == (["incomplete"], 10)
    await a.act("recover", since=iso(0))
    await step()
    await step()
    assert (await states_of_recoveries(a), sorted(a.ids)) == (["incomplete", "done"], ids)


async def test_every_finished_one_whose_deliveries_a_pause_cancels_becomes_incomplete(account):
    a = await account("cancelling", state="paused")
    times = []
    for _ in range(3):
        await a.advance(1)
        times.append(a.clock.now())
        await a.publish()
    await a.act("resume")
    a.answer(200, 500)
    for time in times:
        await a.recover(time, until=iso(time))
    await a.resend((await a.deliveries())[-1])
    await a.act("pause")
    assert await states_of_recoveries(a) == ["done", "incomplete", "incomplete"]


async def test_holding_its_deliveries_leaves_it_done_and_skipping_them_does_not(account):
    a, _ = await with_missed_events(account, 1, "standard")
    a.answer(410)
    assert ((await a.recover())["state"], await a.states()) == ("done", ["held"])
    await a.act("resume", skip_held=True)
    assert await states_of_recoveries(a) == ["incomplete"]


async def test_disabling_the_tenant_cuts_it_short(account, step):
    a, _ = await with_missed_events(account, 3)
    await a.act("recover", since=iso(0))
    await a.call("PUT", "", {"enabled": False})
    await step()
    assert (await states_of_recoveries(a), a.got) == (["incomplete"], [])


async def test_only_five_run_at_once_for_an_endpoint_however_many_have_ended_since(account, step):
    a, _ = await with_missed_events(account, 15)
    for _ in range(4):
        await a.act("recover", since=iso(0))
    await a.act("recover", since=iso(0), until=iso(1))
    await step()
    await a.act("recover", since=iso(0))
    assert "5 recoveries" in (await a.act("recover", 409, since=iso(0)))["detail"]


async def test_a_bad_range_and_another_endpoints_recovery_are_refused(account):
    a = await account()
    assert (await a.act("recover", 422))["field"] == "since"
    assert (await a.act("recover", 422, since=iso(2), until=iso(1)))["field"] == "until"
    await (await a.another()).read(f"recoveries/{(await a.recover())['id']}", expect=404)
