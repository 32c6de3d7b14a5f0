"""A contract in a few lines, after `extends` and the defaults are applied."""

from collections.abc import Iterator

from arauto.contracts import Contract
from arauto.guide.page import Page
from arauto.guide.signature import form_of


def summary(contract: Contract) -> Iterator[tuple[str, list[str]]]:
    """Each topic with its lines; a topic that does not apply has none."""
    spec, wire = contract.spec, contract.wire
    page = Page(contract, "en", contract.title, [])
    delivery, pause, secret = spec.delivery, spec.pause, spec.secret
    yield "Contract", [f"{contract.name} ({contract.title})"]
    yield "File", [str(contract.path)]
    yield "Extends", [spec.extends] if spec.extends else []
    yield "Body", [wire.body.text]
    yield "Attributes", [f"{name} ({kind})" for name, kind in spec.tenant.items()]
    derived = f", from {', '.join(spec.id.derived_from)}" if spec.id.derived_from else ""
    yield "Event id", [f"{spec.id.prefix}<{spec.id.format}>{derived}"]
    yield "Headers", [f"{name}: {value.text}" for name, value in wire.headers.items()]
    for scheme in wire.schemes.values():
        rules = scheme.spec
        how = f"HMAC-{rules.hash.upper()} in {rules.encoding} of {rules.signs!r}, keyed with the {rules.key}"
        yield "Signature", [f"{rules.header}: {form_of(scheme)}", how]
    shown = "can be read again" if secret.readable else "shown once"
    overlap = f"overlap of {page.span(secret.overlap)}" if secret.overlap else "no overlap"
    yield "Secret", [f"{secret.prefix}<{secret.length} characters>, {shown}, {overlap}"]
    yield "Timeout", [page.span(delivery.timeout)]
    yield (
        "First attempt",
        [f"after {page.span(delivery.first_attempt_after)}"] * bool(delivery.first_attempt_after),
    )
    jitter = f" (±{delivery.jitter * 100:g}%)" if delivery.jitter else ""
    yield "Waits", [(", ".join(page.between(*wait) for wait in delivery.waits) or "no retries") + jitter]
    cap = delivery.retry_after_up_to
    yield "Retry-After", [f"up to {page.span(cap)}" if cap else "ignored"]
    causes = [
        pause.after_failures and f"after {pause.after_failures} failures in a row",
        pause.after_failing_for and f"after failing for {page.span(pause.after_failing_for)}",
        pause.on_410 and "on 410",
    ]
    when = ", or ".join(cause for cause in causes if isinstance(cause, str)) or "only by hand"
    yield (
        "Pause",
        [f"{when}; meanwhile deliveries are {'held' if contract.holds_while_paused else 'skipped'}"],
    )
    yield "History", [page.span(contract.history)]
    yield "Catalog", ["closed" if contract.closed_catalog else "open", *contract.event_types]
