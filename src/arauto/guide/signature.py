"""The sections on verifying a signature and on changing the secret."""

from collections.abc import Iterator
from hashlib import sha256

from arauto.contracts.signatures import Scheme
from arauto.guide import placeholders
from arauto.guide.example import split_headers
from arauto.guide.markdown import bullets, code, fence, numbered, sentences, table
from arauto.guide.page import Page
from arauto.guide.snippets import LANGUAGES, snippet
from arauto.guide.steps import SENT_AT


def form_of(scheme: Scheme) -> str:
    spec = scheme.spec
    return spec.value.replace("{signatures}", spec.each or "")


def signature(page: Page) -> Iterator[str]:
    wire = page.wire
    by_secret = [scheme for scheme in wire.schemes.values() if not scheme.by_client_key]
    yield page.say("signature.why")
    yield page.when(len(by_secret) > 1, "signature.several")
    for scheme in wire.schemes.values():
        yield f"### {page.say('signature.heading', header=code(scheme.spec.header))}"
        yield page.when(scheme.by_client_key, "signature.client_key")
        yield fence(f"{scheme.spec.header}: {form_of(scheme)}")
        yield page.say("signature.signed_lines" if "\n" in scheme.signs.text else "signature.signed")
        yield fence(scheme.signs.text)
        yield table([page.say("words.value"), page.say("words.content")], _values(page, scheme))
        yield numbered(_steps(page, scheme))
        if scheme.spec.each_ed25519:
            yield page.say("signature.ed25519", entry=code(scheme.spec.each_ed25519))
    yield f"### {page.say('signature.pitfalls')}"
    yield bullets(
        [
            page.say("signature.raw"),
            page.when(wire.signs_url, "signature.registered_url"),
            page.when("url.sorted_query" in wire.signed, "signature.query_order"),
            page.when(
                not wire.signs_time, "signature.no_time" if page.signs_id else "signature.no_time_or_id"
            ),
            page.say("signature.not_ip"),
        ]
    )
    yield from _vector(page)


def _values(page: Page, scheme: Scheme) -> Iterator[tuple[str, str]]:
    for name in dict.fromkeys([*scheme.signs.names, *scheme.value.names]):
        if not name.startswith("signature"):
            place = "" if name in scheme.value.names else placeholders.place(page, name)
            source = page.when(place, "signature.source", place=place)
            yield code(f"{{{name}}}"), sentences(placeholders.meaning(page, name), source)


def _steps(page: Page, scheme: Scheme) -> Iterator[str]:
    spec, prefix = scheme.spec, page.spec.secret.prefix
    yield page.when("key_id" in scheme.value.names, "signature.choose")
    key = {"secret": "whole_secret" if prefix else "secret", "client_key": "the_client_key"}.get(
        spec.key, spec.key
    )
    yield page.say(
        "signature.compute",
        hash=spec.hash.upper(),
        key=page.say(f"signature.{key}", prefix=code(prefix)),
        encoding=page.say(f"signature.{spec.encoding}"),
    )
    separator = page.say("signature.space") if spec.separator == " " else code(spec.separator)
    several = spec.each and page.contract.allows_overlap and not scheme.by_client_key
    yield sentences(
        page.say("signature.compare"),
        page.when(several, "signature.any", entry=code(spec.each or ""), separator=separator),
    )
    for name in SENT_AT:
        if name in scheme.signs.names:
            yield page.say(
                "signature.window", name=code(f"{{{name}}}"), span=page.span(page.contract.tolerance)
            )


def _vector(page: Page) -> Iterator[str]:
    example, wire = page.example, page.wire
    request = example.request()
    headers = split_headers(request)
    inputs = {
        "secret": example.secret.value,
        "key_id": example.secret.key_id,
        "client_key": example.client_key,
        "url": wire.signs_url and example.url,
        "body_hash": "body.sha256" in wire.signed and sha256(request.body).hexdigest(),
    }
    yield f"### {page.say('vector.heading')}"
    yield sentences(page.say("vector.intro"), page.when(page.wire.signs_time, "vector.old"))
    yield bullets(f"{page.say(f'vector.{name}')}: {code(value)}" for name, value in inputs.items() if value)
    yield page.say("vector.request")
    yield fence("\n".join([*request.headers, "", request.body.decode()]), "http")
    for scheme in wire.schemes.values():
        header = scheme.spec.header
        yield page.say("vector.signed", header=code(header))
        yield fence(example.signed_text(scheme, request).decode())
        yield page.say("vector.result", value=code(headers[header]))


def code_samples(page: Page) -> Iterator[str]:
    yield sentences(page.say("code.intro"), page.when("ed25519" in page.contract.algorithms, "code.ed25519"))
    for language, title in LANGUAGES.items():
        yield f"### {title}"
        yield fence(snippet(page.contract, language, page.locale).rstrip("\n"), language)


def secret(page: Page) -> Iterator[str]:
    rules = page.spec.secret
    form = "secret.form" if rules.prefix else "secret.bare_form"
    if rules.overlap:
        rotation = page.say("secret.overlap", span=page.span(rules.overlap))
    else:
        rotation = page.say("secret.one_at_a_time" if rules.activate_later else "secret.at_once")
    readable = "secret.ask_support" if page.contract.operator_only else "secret.readable"
    has_key_id = rules.key_id_prefix is not None
    yield bullets(
        [
            page.say(form, prefix=code(rules.prefix), length=rules.length),
            page.when(has_key_id, "secret.key_id", prefix=code(f"{rules.key_id_prefix}…")),
            page.say(readable if rules.readable else "secret.shown_once"),
            page.say("secret.care"),
            rotation,
            *(_during_overlap(page, scheme) for scheme in page.wire.schemes.values() if rules.overlap),
            page.when(rules.activate_later, "secret.later"),
        ]
    )


def _during_overlap(page: Page, scheme: Scheme) -> str:
    spec = scheme.spec
    entries = [
        (spec.each or "").replace("{signature}", f"<{page.say(f'secret.{age}')}>") for age in ("new", "old")
    ]
    value = spec.value.replace("{signatures}", spec.separator.join(entries))
    return page.when(not scheme.by_client_key, "secret.meanwhile", form=code(f"{spec.header}: {value}"))
