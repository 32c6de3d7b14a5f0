import pytest

from arauto.ledger import lifecycle
from tests.support.accounts import shared
from tests.support.api import iso
from tests.support.waiting import until

pytestmark = shared


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(lifecycle, "STEP", 10)


async def waiting_retries(a, count):
    a.answer(500)
    ids = await a.publish_many(count)
    await a.drain()
    a.answer(200)
    return ids


async def test_pausing_and_resuming_twice_changes_nothing_more(account):
    a = await account()
    paused = await a.act("pause")
    await a.advance("1s")
    assert (paused["pause_reason"], await a.act("pause")) == ("manual", paused)
    resumed = await a.act("resume")
    assert (resumed["state"], resumed["paused_at"], await a.act("resume")) == ("active", None, resumed)


async def test_resume_may_skip_what_was_held_and_recover_still_sends_it(account):
    a = await account()
    ids = await waiting_retries(a, 1)
    await a.act("pause")
    ids.append(await a.publish())
    await a.act("resume", skip_held=True)
    await a.advance("1h")
    later = await a.publish()
    assert (await a.states(), a.ids) == (["skipped", "skipped", "delivered"], [ids[0], later])
    await a.recover()
    assert sorted(a.ids[2:]) == sorted(ids)


async def test_skip_held_leaves_an_active_endpoints_retries_alone(account):
    a = await account()
    await waiting_retries(a, 1)
    await a.act("resume", skip_held=True)
    assert await a.states() == ["pending"]


async def test_skip_held_skips_a_backlog_of_many_steps(account):
    a = await account(state="paused")
    await a.publish_many(count := 2 * lifecycle.STEP + 1)
    await a.act("resume", skip_held=True)
    await a.drain()
    assert (len(await a.deliveries(state="skipped")), a.got) == (count, [])


async def test_resume_sends_at_once_retries_of_many_steps(account, small_steps):
    a = await account()
    ids = await waiting_retries(a, 35)
    await a.act("pause")
    await a.act("resume")
    await a.drain()
    assert (sorted(a.ids[35:]), await a.states()) == (sorted(ids), ["delivered"] * 35)


@pytest.mark.parametrize("how", ["pause", "delete"])
async def test_a_backlog_of_many_steps_is_cancelled_at_once_and_then_cleared(account, small_steps, how):
    a = await account("cancelling")
    await waiting_retries(a, 35)
    await (a.act("pause") if how == "pause" else a.delete())
    assert await a.states() == ["cancelled"] * 35
    assert await a.deliveries(state="pending") == await a.deliveries(state="held") == []
    await a.advance("1h")
    await a.server.do_chores()
    assert (len(await a.deliveries(state="cancelled")), len(a.got)) == (35, 35)


async def test_a_resume_right_after_a_large_cancellation_sends_nothing_old(account, small_steps):
    a = await account("cancelling")
    await waiting_retries(a, 35)
    await a.act("pause")
    await a.act("resume")
    await a.advance("1h")
    await a.send()
    await a.server.do_chores()
    assert (await a.states(), len(a.got)) == (["cancelled"] * 35 + ["delivered"], 36)


@pytest.mark.parametrize(("status", "state"), [(200, "delivered"), (500, "cancelled")])
@pytest.mark.parametrize("how", ["pause", "delete"])
async def test_an_attempt_in_flight_is_recorded_as_it_ends(account, how, status, state):
    a = await account("cancelling")
    released = a.hold(status)
    await a.publish_many(1)
    await a.wait()
    await (a.act("pause") if how == "pause" else a.delete())
    released.set()
    await a.advance("1h")
    delivery = await a.newest()
    assert (delivery["state"], delivery["attempt_count"], len(a.got)) == (state, 1, 1)


async def test_a_delivery_that_arrived_while_a_recovery_queued_it_again_is_not_cancelled(account):
    a = await account("cancelling")
    released = a.hold(200)
    await a.publish_many(1)
    await a.wait()
    await a.act("pause")
    await a.act("resume")
    recovery = await a.act("recover", 202, since=iso(0))
    path = f"recoveries/{recovery['id']}"

    async def is_queued():
        return (await a.read(path))["queued"] == 1

    await until(is_queued)
    # The recovery's attempt is refused, so that the second pause finds it waiting.
    a.answer(500)
    released.set()
    await a.drain()
    assert await a.states() == ["pending"]
    await a.act("pause")
    assert (await a.states(), (await a.read(path))["state"]) == (["delivered"], "done")


@pytest.mark.parametrize(("contract", "ending"), [("cancelling", {}), ("standard", {"skip_held": True})])
async def test_calling_off_a_resend_leaves_the_delivery_delivered(account, contract, ending):
    a = await account(contract)
    await a.publish()
    a.answer(500)
    await a.resend(await a.newest())
    await a.publish()
    await a.act("pause")
    await a.act("resume", **ending)
    assert await a.states() == ["delivered", "skipped" if ending else "cancelled"]


async def test_a_deleted_endpoint_is_gone_and_its_id_is_free_without_its_backlog(account):
    a = await account(id="erp")
    await waiting_retries(a, 1)
    await a.delete()
    await a.read(expect=404)
    await a.act("resume", 404)
    b = await a.another(id="erp")
    await a.advance("1h")
    assert ([await b.publish()], len(a.got)) == (b.ids, 1)


async def test_a_resend_brings_a_waiting_retry_forward_and_adds_none(account):
    a = await account()
    await waiting_retries(a, 1)
    await a.resend(await a.newest())
    await a.advance("1h")
    assert (await a.states(), len(a.got)) == (["delivered"], 2)


async def test_a_resend_of_a_failed_delivery_gets_the_whole_schedule_again(account):
    a = await account("cancelling")
    a.answer(500)
    await a.publish()
    await a.exhaust()
    await a.resend(await a.newest())
    await a.exhaust()
    assert (await a.states(), (await a.newest())["attempt_count"]) == (["failed"], 4)


async def import_states(accounts, state, **fields):
    rows = [{"tenant": a.tenant, "id": a.endpoint["id"], "url": a.url, "state": state} for a in accounts]
    await accounts[0].server.call("POST", "/v1/imports", {"endpoints": [row | fields for row in rows]})


async def test_an_import_pauses_and_resumes_many_each_as_its_contract_says(account, small_steps):
    holding, cancelling = [await account(), await account()], [await account("cancelling") for _ in range(2)]
    left_out, imported = await account("cancelling"), holding + cancelling
    for a in (*imported, left_out):
        await waiting_retries(a, 12)

    await import_states(imported, "paused", name="Moved")
    for a in imported:
        shown = await a.read()
        assert (shown["state"], shown["pause_reason"], shown["name"]) == ("paused", "manual", "Moved")
        assert await a.states() == ["held" if a in holding else "cancelled"] * 12

    await import_states(imported, "active")
    await left_out.drain()
    for a in imported:
        shown = await a.read()
        assert (shown["state"], shown["paused_at"], shown["name"]) == ("active", None, "Moved")
        assert await a.states() == ["delivered" if a in holding else "cancelled"] * 12
        log = await a.call("GET", "audit")
        actions = [entry["action"] for entry in log["data"][:3]]
        assert actions == ["endpoint.resumed", "endpoint.paused", "endpoint.changed"]
    assert (await left_out.states(), len(left_out.got)) == (["pending"] * 12, 12)


async def test_an_import_works_off_a_backlog_of_retries_a_step_to_a_commit(account, small_steps, monkeypatch):
    a = await account()
    await waiting_retries(a, 35)
    await a.act("pause")
    database, hastened = a.server.node.database, []
    write, waiting = database.write, ("SELECT count(*) FROM pending WHERE due_at > $1", a.clock.now())

    async def counted(work, **options):
        async def counting(tx):
            before = await tx.value(*waiting)
            return await work(tx), before - await tx.value(*waiting)

        result, count = await write(counting, **options)
        hastened.append(count)
        return result

    monkeypatch.setattr(database, "write", counted)
    await import_states([a], "active", name="Moved")
    await a.drain()
    assert (max(hastened), await a.states()) == (lifecycle.STEP, ["delivered"] * 35)
