import pytest

from bench.soak.growth import Sample, leaks
from bench.soak.ledger import ATTEMPTS, Entry, Expected, Ledger
from bench.soak.run import Plan, soak
from tests.support.marks import both_databases

DATA = {"n": 1}


@both_databases
async def test_a_short_soak(database, tmp_path):
    ledger, samples = await soak(Plan(seconds=4, tenants_per_contract=1), database, tmp_path)
    counts = ledger.counts
    assert ledger.violations == []
    assert counts["deliveries delivered"] + counts["deliveries failed"] >= 2 * counts["events accepted"] > 0
    assert counts["kills"] + counts["graceful stops"] and counts["rotations"] and counts["pauses by hand"]
    assert all(map(all, samples))


def history(state, attempts=1):
    return [{"endpoint_id": "a", "state": state, "attempt_count": attempts}]


@pytest.mark.parametrize(
    ("refusals", "requests", "listed", "words"),
    [
        (0, [], [], "has deliveries to []"),
        (0, [], history("delivered"), "never took it"),
        (0, [], history("cancelled"), "did not end in time"),
        (0, [("a", "id", DATA)], history("pending"), "did not end in time"),
        (1, [("a", "id", DATA)], history("failed", ATTEMPTS), "given up on"),
        (ATTEMPTS, [("a", "id", DATA)], history("failed"), "given up on"),
        (0, [("a", "other", DATA)], history("delivered"), "two ids"),
        (0, [("b", "id", DATA), ("a", "id", DATA)], history("delivered"), "not published for it"),
        (0, [("a", "id", DATA | {"x": 1}), ("a", "id", DATA)], history("delivered"), "with that data"),
    ],
)
def test_the_ledger_notices(refusals, requests, listed, words):
    ledger, entry = Ledger(), Entry("acme", DATA, 0, {"a": Expected(refusals)})
    ledger.open(entry)
    ledger.accepted(1, "id")
    for request in requests:
        ledger.arrived(*request)
    ledger.audit(entry, listed)
    ledger.give_up_on(1)
    (violation,) = ledger.violations
    assert words in violation


@pytest.mark.parametrize("name", Sample._fields)
def test_steady_growth_is_a_leak_and_warming_up_is_not(name):
    level = Sample(100, 100, 100)
    assert leaks([level._replace(**{name: min(100, 4 * n)}) for n in range(100)]) == []
    (leak,) = leaks([level._replace(**{name: 100 + n}) for n in range(100)])
    assert leak.startswith(name)
