"""The benchmark counts only what arrived, and publishes what it says it does."""

import pytest

from bench import BenchError
from bench.arrivals import Arrivals, Missing, check_arrivals
from bench.load import accepted_ids
from bench.samples import CONTRACTS, DATA_BYTES, encode, sample_for
from bench.targets import MET, MISSED, NOT_MEASURED, Result, judge

A = b"100.001 204 /ok/0 a--\n"
B = b"100.002 204 /ok/1 --b\n"


def test_a_complete_log_is_counted_up_to_the_last_arrival():
    log = A + b"100.001 500 /ok/0 a--\n" + B + b"100.900 204 /ok/0 a--\n"
    assert check_arrivals(log, {b"a", b"b"}, 1) == Arrivals(100.002, 2, 3, 1)


@pytest.mark.parametrize(
    "instead",
    [b"", A, b"100.002 204 /ok/1 c--\n", b"100.002 499 /ok/1 --b\n", B.rstrip()],
    ids=["nothing", "a duplicate", "another event", "an abandoned request", "half a line"],
)
def test_nothing_stands_in_for_a_missing_event(instead):
    with pytest.raises(Missing, match=r"1 of 2 accepted events .* b reached 0"):
        check_arrivals(A + instead, {b"a", b"b"}, 1)


def test_fan_out_needs_every_endpoint():
    with pytest.raises(Missing, match="a reached 1"):
        check_arrivals(A + A, {b"a"}, 2)


@pytest.mark.parametrize("second", [b'429 {"id":"b"}', b'202 {"id":"a"}', b'202 {"results":[{"error":{}}]}'])
def test_a_refused_or_repeated_publish_spoils_the_run(second):
    assert accepted_ids([b'202 {"id":"a"}'], 1) == {b"a"}
    with pytest.raises(BenchError, match="not accepted"):
        accepted_ids([b'202 {"id":"a"}', second], 1)


@pytest.mark.parametrize("name", CONTRACTS)
def test_each_contract_admits_its_sample(name):
    sample = sample_for(name)
    attributes = encode(sample.attributes).decode()
    data = sample.contract.admit(sample.type, encode(sample.data), attributes, max_bytes=2048, max_depth=64)
    assert len(data) == DATA_BYTES


def test_targets_are_judged_against_the_best_peer():
    results = [
        Result("single", "slow", "standard", True, {"events_per_s": 10}),
        Result("single", "fast", "standard", True, {"events_per_s": 100}),
        Result("batch", "sqlite", "standard", False, {"events_per_s": 800}),
        Result("batch", "postgres", "standard", False, {"events_per_s": 799}),
        Result("fanout", "sqlite", "standard", False, {"deliveries_per_s": 5000}),
        Result("start", "sqlite", "standard", False, error="It did not start."),
    ]
    assert [verdict.outcome for verdict in judge(results, 1000)] == [MET, MISSED, NOT_MEASURED, MISSED]
