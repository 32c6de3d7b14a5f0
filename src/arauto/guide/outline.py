"""Puts the sections in order, as Markdown."""

from collections.abc import Callable, Iterator

from arauto.guide import deliveries, events, request, signature
from arauto.guide.markdown import anchor, bullets, prose, text
from arauto.guide.page import Page

_SECTIONS: dict[str, Callable[[Page], Iterator[str]]] = {
    "endpoints": request.endpoints,
    "request": request.request,
    "signature": signature.signature,
    "code": signature.code_samples,
    "answers": deliveries.answers,
    "retries": deliveries.retries,
    "pausing": deliveries.pausing,
    "duplicates": deliveries.duplicates,
    "order": deliveries.order,
    "secret": signature.secret,
    "tests": deliveries.tests,
    "history": deliveries.history,
    "events": events.events,
}
_WITH_SUBSECTIONS = ("signature", "code", "events")


def write(page: Page) -> str:
    titles = {name: page.say(f"{name}.title") for name in _SECTIONS}
    blocks = [
        f"# {page.say('guide.title', product=text(page.product))}",
        page.say("guide.intro", timeout=page.span(page.contract.timeout)),
        bullets(f"[{title}](#{anchor(title)})" for title in titles.values()),
    ]
    for name, section in _SECTIONS.items():
        notes = [
            prose(page.local(note.by_locale()))
            for note in page.spec.guide.notes.values()
            if note.section == name
        ]
        first, *rest = section(page)
        # After the subsections, a note would seem to be about the last of them.
        body = [first, *notes, *rest] if name in _WITH_SUBSECTIONS else [first, *rest, *notes]
        blocks += [f"## {titles[name]}", *body]
    return "\n\n".join(filter(None, blocks)) + "\n"
