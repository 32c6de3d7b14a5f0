"""The sections on registering an endpoint and on the request that it gets."""

from collections.abc import Iterator
from typing import Any

import msgspec

from arauto.contracts.template import value_at
from arauto.guide import placeholders
from arauto.guide.example import pretty
from arauto.guide.markdown import bullets, code, fence, sentences, table
from arauto.guide.page import Page
from arauto.guide.signature import form_of

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array"}


def endpoints(page: Page) -> Iterator[str]:
    rules, contract = page.spec.endpoints, page.contract
    reserved = [code(f"{prefix}*") for prefix in rules.reserved_header_prefixes]
    own_headers = {0: "no_headers", 1: "one_header"}.get(rules.max_headers, "headers")
    yield bullets(
        [
            page.say(f"endpoints.{rules.managed_by}"),
            page.say("endpoints.one_type" if rules.one_event_type else "endpoints.many_types"),
            page.when(rules.unique_url_per_type, "endpoints.unique"),
            page.say("endpoints.own_secret"),
            page.say("endpoints.https"),
            page.say("endpoints.exact"),
            page.when({"url", "url.path"} & page.wire.signed, "endpoints.plain_path"),
            sentences(
                page.say(f"endpoints.{own_headers}", count=rules.max_headers),
                page.say("endpoints.reserved", names=page.series(reserved)) if reserved else "",
            ),
            page.when(contract.takes_client_key, "endpoints.client_key"),
            page.say(f"endpoints.{page.spec.delivery.after_url_change}"),
            page.say("endpoints.deleted"),
        ]
    )


def request(page: Page) -> Iterator[str]:
    yield page.say("request.intro")
    yield f"### {page.say('request.headers')}"
    head = [page.say("words.header_title"), page.say("words.content")]
    yield table(head, [(code(name), about) for name, about in header_rows(page)])
    # A value that the body also has is verified from the body.
    covered = page.always_signed - page.wire.body.paths.keys()
    unsigned = [
        code(name) for name, value in page.wire.headers.items() if set(value.names) - covered - {"version"}
    ]
    if unsigned:
        yield page.say("request.unsigned", names=page.series(unsigned))
    yield f"### {page.say('request.body')}"
    body = page.example.body()
    if page.wire.body.paths["data"]:
        head = [page.say("words.field"), page.say("words.type"), page.say("words.content")]
        yield page.say("request.envelope")
        yield table(head, _envelope_rows(page, msgspec.json.decode(body)))
    else:
        yield sentences(page.say("request.bare"), page.say("values.data"))
    names_type = "type" in page.wire.body.names or placeholders.carrier(page.wire, "type")
    yield page.when(not names_type, "request.no_type")
    yield page.say("request.indented")
    yield fence(pretty(body), "json")
    limit = page.contract.max_data_bytes
    size = limit and (f"{limit // 2**20} MiB" if limit % 2**20 == 0 else f"{limit} bytes")
    yield sentences(page.say("request.new_fields"), page.when(limit, "request.size", size=size))


def header_rows(page: Page) -> Iterator[tuple[str, str]]:
    wire = page.wire
    for name, value in wire.headers.items():
        path = wire.body.paths.get(value.text[1:-1]) if value.names else None
        same = page.when(path, "request.same_as", name=code(placeholders.dotted(path or ())))
        yield name, sentences(placeholders.explain(page, value.text), same)
    for scheme in wire.schemes.values():
        key = "request.client_signature" if scheme.by_client_key else "request.signature"
        yield scheme.spec.header, page.say(key, form=code(form_of(scheme)))
    for name, value in wire.test_headers.items():
        yield name, page.say("request.test_header", value=code(value.text))


def json_type(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "null")


def explain_field(page: Page, value: Any) -> str:
    if placeholders.names_in(value):
        return placeholders.explain(page, value)
    return page.say("values.constant", value=code(msgspec.json.encode(value).decode()))


def _envelope_rows(page: Page, example: Any) -> Iterator[tuple[str, str, str]]:
    for path, value in placeholders.leaves(page.wire.body.outline):
        kind = (
            "any"
            if value == "{data}" and page.spec.body.data == "any"
            else json_type(value_at(example, path))
        )
        yield code(placeholders.dotted(path)), page.say(f"types.{kind}"), explain_field(page, value)
