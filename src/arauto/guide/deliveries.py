"""The sections on answering, retries, pausing, duplicates, order, tests and the history."""

from collections.abc import Iterator

from arauto.clock import MINUTE
from arauto.guide import placeholders
from arauto.guide.example import pretty
from arauto.guide.markdown import bullets, code, fence, sentences, table
from arauto.guide.page import Page


def answers(page: Page) -> Iterator[str]:
    contract = page.contract
    timeout = page.span(contract.timeout)
    yield bullets(
        [
            page.say("answers.success", timeout=timeout),
            page.say("answers.failure", timeout=timeout),
            page.say("answers.redirect"),
            page.say("answers.quickly"),
            page.say("answers.ignored"),
            page.say("answers.body"),
            page.say("answers.parallel", count=contract.max_concurrency),
        ]
    )


def retries(page: Page) -> Iterator[str]:
    rules = page.spec.delivery
    delay = rules.first_attempt_after
    rows = [
        ("1", page.say("retries.delayed", span=page.span(delay)) if delay else page.say("retries.at_once"))
    ]
    for n, (low, high) in enumerate(rules.waits, 1):
        rows.append((str(n + 1), page.say("retries.after", wait=page.between(low, high), n=n)))
    yield page.say("retries.intro", count=len(rows)) if rules.waits else page.say("retries.once")
    yield table([page.say("words.attempt"), page.say("words.when")], rows)
    total = [sum(wait[end] for wait in rules.waits) for end in (0, 1)]
    if total[0] >= 5 * MINUTE:
        total = [round(span / MINUTE) * MINUTE for span in total]
    cap = rules.retry_after_up_to
    yield bullets(
        [
            page.when(any(low != high for low, high in rules.waits), "retries.drawn"),
            page.when(rules.jitter, "retries.jitter", percent=f"{rules.jitter * 100:g}%"),
            page.when(rules.waits, "retries.total", span=page.between(*total)),
            page.say("retries.retry_after", cap=page.span(cap))
            if cap
            else page.say("retries.no_retry_after"),
            page.when(rules.slow_down_on_429, "retries.slow_down"),
            page.say("retries.same"),
            page.say("retries.last"),
        ]
    )


def pausing(page: Page) -> Iterator[str]:
    rules = page.spec.pause
    by_one_event = (rules.after_failures or 0) <= len(page.contract.waits) + 1
    failures = "pausing.failures" if by_one_event else "pausing.failures_of_several"
    causes = [
        page.when(rules.after_failures, failures, count=rules.after_failures),
        page.when(rules.after_failing_for, "pausing.failing", span=page.span(rules.after_failing_for or 0)),
        page.when(rules.on_410, "pausing.gone"),
    ]
    yield bullets(
        [
            *causes,
            page.say("pausing.told" if any(causes) else "pausing.never"),
            page.say(f"pausing.{rules.meanwhile}", history=page.span(page.contract.history)),
            page.say("pausing.resume_first"),
        ]
    )


def duplicates(page: Page) -> Iterator[str]:
    contract, wire = page.contract, page.wire
    place = placeholders.place(page, "id")
    keep = "duplicates.keep" if wire.signs_time else "duplicates.keep_forever"
    sources = [code(source) for source in page.spec.id.derived_from]
    yield page.say("duplicates.intro")
    yield bullets(
        [
            page.say("duplicates.by_id", place=place) if place else page.say("duplicates.no_id"),
            page.when(place and not page.signs_id, "duplicates.unsigned"),
            page.when(place, keep, history=page.span(contract.history)),
            page.say("duplicates.new_id" if contract.resend_new_id else "duplicates.same_id"),
            sentences(
                page.say("duplicates.derived", sources=page.series(sources)) if sources else "",
                page.when("occurred_at" in page.spec.id.derived_from, "duplicates.same_second"),
            ),
        ]
    )


def order(page: Page) -> Iterator[str]:
    rules = page.spec.receiver.order
    yield page.say("order.intro")
    if rules:
        yield page.say("order.how")
        rows = [
            (
                page.say("order.all") if rule.types == ["*"] else ", ".join(map(code, rule.types)),
                code(rule.per) if rule.per else page.say("order.own_object"),
                code(rule.by),
            )
            for rule in rules
        ]
        yield table([page.say(f"order.{column}") for column in ("types", "per", "by")], rows)
    unordered = [code(kind.name) for kind in page.types if not page.contract.order_of(kind.name)]
    changing = [path for name, path in page.wire.body.paths.items() if name.startswith("sent_at")]
    yield bullets(
        [
            page.say("order.unordered", types=page.series(unordered)) if rules and unordered else "",
            *(page.say("order.never_by", name=code(placeholders.dotted(path))) for path in changing),
            page.say("order.current"),
        ]
    )


def tests(page: Page) -> Iterator[str]:
    rules = page.spec.test
    blanked = [("tests.zero", rules.set_to_zero), ("tests.null", rules.set_to_null)]
    yield bullets(
        [
            page.say("tests.own_type", type=code(rules.type)) if rules.type else page.say("tests.example"),
            *(page.say(key, names=page.series(map(code, names))) for key, names in blanked if names),
            page.when(rules.mark, "tests.mark", mark=code(f'"{rules.mark}": true')),
            *(
                page.say("tests.header", header=code(f"{name}: {text}"))
                for name, text in rules.headers.items()
            ),
            page.say("tests.once"),
        ]
    )
    type, data = page.contract.test_event(None, endpoint_id="ep_1", endpoint_name="ERP", subscribed=None)
    yield fence(pretty(page.example.body(type, data)), "json")


def history(page: Page) -> Iterator[str]:
    contract = page.contract
    places = [placeholders.place(page, name) for name in ("id", "delivery_number", "attempt_id")]
    yield bullets(
        [
            sentences(
                page.say("history.kept", span=page.span(contract.history)),
                page.when(contract.response_chars, "history.response", count=contract.response_chars),
            ),
            page.say("history.by_operator" if contract.operator_only else "history.resend"),
            page.say("history.feed"),
            page.say("history.log", places=page.series(filter(None, places))) if any(places) else "",
        ]
    )
