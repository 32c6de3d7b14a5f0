import hmac
import json
import re
import string
from html import unescape
from html.parser import HTMLParser
from urllib.parse import unquote

import jsonschema_rs
import pytest
from markdown_it import MarkdownIt

from arauto import guide
from arauto.contracts import LOCALES, EventType
from arauto.errors import Invalid
from arauto.guide.example import Example
from arauto.guide.page import phrases
from arauto.workbench import capture
from tests.receiving.signing import BUILT_IN, CONTRACTS, FOLDER, arauto
from tests.support import verifiers

TAGS = {"h1", "h2", "h3", "p", "ul", "ol", "li", "a", "pre", "code", "strong"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


def elements(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def fences(markdown, language):
    return [block.content[:-1] for block in MarkdownIt().parse(markdown) if block.info == language]


def described(text, schema):
    texts = dict.fromkeys(LOCALES, text)
    return EventType("a.b", texts, texts, texts, schema, json.dumps({"note": text}).encode())


def test_both_languages_have_the_same_phrases_with_the_same_values():
    def values(locale):
        return {
            key: {part[1] for part in string.Formatter().parse(text)} - {None}
            for key, text in phrases(locale).items()
        }

    assert values("en") == values("pt-BR")


@pytest.mark.parametrize("locale", LOCALES)
@pytest.mark.parametrize("name", CONTRACTS)
def test_a_fragment_has_no_style_or_script_and_no_broken_link(name, locale):
    html = guide.render(CONTRACTS[name], locale=locale, format="fragment")
    found = elements(html)
    assert {tag for tag, _ in found} <= TAGS
    assert {key for _, attributes in found for key in attributes} <= {"id", "href", "class"}
    ids = [attributes["id"] for _, attributes in found if "id" in attributes]
    assert len(ids) == len(set(ids))
    assert {unquote(attributes["href"]) for tag, attributes in found if tag == "a"} <= {
        f"#{id}" for id in ids
    }
    assert all(f"<code>{type}</code></h3>" in html for type in CONTRACTS[name].event_types)


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_independent_verifier_accepts_the_test_vector(name):
    contract = CONTRACTS[name]
    page = guide.render(contract, locale="en")
    assert page == guide.render(contract, locale="en")
    given = dict(re.findall(r"^- (Secret|Key id|Client key|Registered URL): `(.*)`$", page, re.MULTILINE))
    sent = capture.read(fences(page, "http")[0].encode())
    known = {
        "key_id": given.get("Key id"),
        "client_key": given.get("Client key"),
        "url": given.get("Registered URL"),
    }
    assert verifiers.verify(
        name, headers=sent.headers, body=sent.body, secret=given["Secret"], now=Example(contract).at, **known
    )


@pytest.mark.parametrize("name", ["codewo", "cortecloud", "slack"])
def test_the_vector_s_signed_text_gives_its_signature(name):
    page = guide.render(CONTRACTS[name], locale="en").partition("### A test vector")[2]
    secret = re.search(r"Secret: `(.*)`", page)[1]
    assert hmac.new(secret.encode(), fences(page, "text")[0].encode(), "sha256").hexdigest() in page


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> &amp; <b>",
        "[click](javascript:alert(1)) ![x](https://a.example/x.png) <https://a.example>",
        "# a | b \\| c *d* _e_ ~~f~~ {product} \\",
        "1. not a list ``` ",
        "---",
    ],
)
def test_users_text_stays_text(text):
    def page(words):
        schema = {"properties": {"f": {"description": words, "enum": [words]}, words: True}}
        types = [described(words, schema)]
        return guide.render(
            CONTRACTS["standard"], locale="en", format="html", product_name=words, event_types=types
        )

    html = page(text)
    assert [tag for tag, _ in elements(html)] == [tag for tag, _ in elements(page("plain"))]
    assert unescape(html).count(text.strip()) >= 9


def test_an_open_catalog_s_types_are_listed_with_any_schema():
    node = {"properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
    schema = {
        "$defs": {"node": node},
        "properties": {
            "tree": {"$ref": "#/$defs/node", "description": "The tree."},
            "size": {"anyOf": [{"type": "integer"}, {"type": "null"}], "examples": [3]},
            "free": True,
            # Draft 4 has no such keyword, so it may hold anything.
            "odd": {"examples": 5},
        },
    }
    options = {"locale": "pt-BR", "event_types": [described("Algo.\n\n- um\n- dois `x`", schema)]}
    page = guide.render(CONTRACTS["standard"], **options)
    assert "| `data.tree.children` | lista |" in page
    assert "| `data.size` | inteiro ou `null` | Por exemplo, `3`. |" in page
    assert "Algo.\n\n- um\n- dois `x`" in page
    document = json.loads(guide.render(CONTRACTS["standard"], format="openapi", **options))
    validator = body_validator(document, "a.b")
    body = {"type": "a.b", "timestamp": "2026-01-01T00:00:00Z"}
    assert validator.is_valid(body | {"data": {"tree": {"children": [{"children": []}]}}})
    assert not validator.is_valid(body | {"data": {"tree": {"children": [{"children": 1}]}}})


def body_validator(document, type):
    schema = document["webhooks"][type]["post"]["requestBody"]["content"]["application/json"]["schema"]
    return jsonschema_rs.validator_for(schema | {"components": document["components"]})


@pytest.mark.parametrize("name", CONTRACTS)
def test_the_openapi_document_is_valid_and_describes_the_bodies(name):
    from schemathesis.specs.openapi.definitions import OPENAPI_31

    contract = CONTRACTS[name]
    document = json.loads(guide.render(contract, locale="pt-BR", format="openapi"))
    jsonschema_rs.validate(OPENAPI_31, document)
    assert list(document["webhooks"]) == (list(contract.event_types) or ["*"])
    for type in document["webhooks"]:
        kind, validator = contract.event_types.get(type), body_validator(document, type)
        body = json.loads(Example(contract).body(type, kind and kind.example))
        validator.validate(body)
        assert not validator.is_valid(body | {"data": {}} if kind else [])


def test_the_command_writes_each_format(tmp_path):
    printed = arauto("guide", "--contract", "odd", "--contracts-dir", FOLDER, "--locale", "pt_br").stdout
    assert printed == guide.render(CONTRACTS["odd"], locale="pt-BR")
    assert json.loads(arauto("guide", "--format", "OpenAPI").stdout)["openapi"] == "3.1.0"
    assert arauto("guide", "--product", "Acme", "-o", tmp_path / "page.html").stdout == ""
    assert "<title>Webhook guide: Acme</title>" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "en and pt-BR" in str(arauto("guide", "--locale", "es").exception)


def test_an_unknown_format_is_refused():
    with pytest.raises(Invalid, match="formats"):
        guide.render(CONTRACTS["standard"], locale="en", format="pdf")
