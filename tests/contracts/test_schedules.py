"""When each contract attempts, retries and pauses."""

import random

import pytest

from arauto.clock import DAY, HOUR, MINUTE, SECOND
from tests.contracts.rendering import BUILT_IN, NOW


def fixed(*seconds, spread=0.0):
    return [(wait * (1 - spread), wait * (1 + spread)) for wait in seconds]


DEFAULT = fixed(60, 300, 1800, 7200, 21_600)
WAITS = {
    "codewo": fixed(30, 300, 1800, 7200),
    "safemarketing": fixed(60, 300, 1800, 7200, 21_600),
    "cortecloud": [(15, 30), (30, 60), (60, 120), (120, 240), (240, 480)],
    "standard": fixed(5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400, spread=0.1),
    "svix": fixed(5, 300, 1800, 7200, 18_000, 36_000, 36_000),
    **dict.fromkeys(["stripe", "github", "slack", "shopify"], DEFAULT),
}
RULES = {
    "timeout": (10 * SECOND, 10 * SECOND, 10 * SECOND, 15 * SECOND),
    "max_concurrency": (32, 32, 5, 32),
    "holds_while_paused": (False, True, False, True),
    "resend_new_id": (True, False, False, False),
    "pending_keeps_url": (False, False, True, False),
    "slows_on_429": (False, False, False, True),
    "secret_readable": (False, True, False, True),
    "allows_overlap": (True, False, False, True),
    "allows_activate_at": (False, False, True, False),
    "operator_only": (False, False, True, False),
    "unique_url_per_type": (False, False, True, False),
    "response_chars": (500, 500, 500, 1024),
    "history": (30 * DAY,) * 4,
    "closed_catalog": (True, True, True, False),
    "max_data_bytes": (None, 8 * 2**20, None, None),
}


def wait(name, retry_after, failures=1):
    return BUILT_IN[name].next_attempt_at(failures, NOW, retry_after, random.Random(1)) - NOW


def pause_reason(name, status_code=500, failures=1, failing_for=0):
    return BUILT_IN[name].pause_reason(
        status_code=status_code, failures=failures, failing_since=NOW - failing_for, now=NOW
    )


@pytest.mark.parametrize("rule", RULES)
def test_the_main_contracts_rules(rule):
    names = ("codewo", "safemarketing", "cortecloud", "standard")
    assert tuple(getattr(BUILT_IN[name], rule) for name in names) == RULES[rule]


@pytest.mark.parametrize("name", sorted(BUILT_IN))
def test_the_whole_schedule(name):
    contract, rng = BUILT_IN[name], random.Random(1)
    for failures, (low, high) in enumerate(WAITS[name], 1):
        drawn = [(contract.next_attempt_at(failures, NOW, None, rng) - NOW) / SECOND for _ in range(300)]
        margin = (high - low) / 10
        assert low <= min(drawn) <= low + margin
        assert high - margin <= max(drawn) <= high
    assert contract.next_attempt_at(len(WAITS[name]) + 1, NOW, "1", rng) is None


@pytest.mark.parametrize(("age", "delay"), [(0, 30_000), (10_000, 20_000), (31_000, 0), (-5_000, 35_000)])
def test_only_cortecloud_delays_the_first_attempt(age, delay):
    for name, contract in BUILT_IN.items():
        assert contract.first_attempt_at(NOW - age, NOW) == NOW + (delay if name == "cortecloud" else 0)


@pytest.mark.parametrize("name", ["cortecloud", "standard"])
@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("120", 120_000),
        (" 120 ", 120_000),
        ("Mon, 28 Sep 2026 15:41:23 GMT", 600_000 - 123),
        ("Monday, 28-Sep-26 15:41:23 GMT", 600_000 - 123),
        ("Mon Sep 28 15:41:23 2026", 600_000 - 123),
    ],
)
def test_a_longer_retry_after_is_honoured(name, header, expected):
    assert wait(name, header) == expected


@pytest.mark.parametrize("name", ["cortecloud", "standard"])
@pytest.mark.parametrize(
    "header",
    ["Sun, 06 Nov 1994 08:49:37 GMT", "0.129", "1", "0", "soon", "-500", "", "1e9", "inf", "nan", "١٢٠"],
)
def test_a_shorter_or_junk_retry_after_changes_nothing(name, header):
    assert wait(name, header) == wait(name, None)


@pytest.mark.parametrize("header", ["9999999999", "9" * 5000, "Fri, 31 Dec 9999 23:59:59 GMT"], ids=len)
def test_retry_after_is_capped(header):
    assert (wait("cortecloud", header), wait("standard", header)) == (HOUR, DAY)


def test_codewo_and_safemarketing_ignore_retry_after():
    assert (wait("codewo", "3000"), wait("safemarketing", "3000")) == (30 * SECOND, MINUTE)


@pytest.mark.parametrize(
    ("header", "span"), [(None, 5000), ("soon", 5000), ("20", 20_000), ("9999", 300_000)]
)
def test_a_429_holds_back_the_endpoint_for_a_bounded_time(header, span):
    assert BUILT_IN["standard"].endpoint_backoff(header, NOW) == span


def test_codewo_pauses_on_the_fifth_failure_in_a_row():
    assert pause_reason("codewo", 410, failures=4, failing_for=99 * DAY) is None
    assert pause_reason("codewo", None, failures=5) == "failures"


def test_standard_pauses_on_410_or_after_five_days():
    assert pause_reason("standard", 410) == "gone"
    assert pause_reason("standard", failures=9999, failing_for=5 * DAY - 1) is None
    assert pause_reason("standard", failures=2, failing_for=5 * DAY) == "failing"


@pytest.mark.parametrize("name", ["safemarketing", "cortecloud"])
def test_the_others_never_pause(name):
    assert pause_reason(name, 410, failures=9999, failing_for=99 * DAY) is None
