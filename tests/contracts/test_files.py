"""Users' own contract files."""

import hmac
import json
import re

import pytest

from arauto.contracts import Secret, load_contracts
from arauto.contracts.files import BUILT_IN as BUILT_IN_FOLDER
from arauto.errors import Invalid, SetupError
from tests.contracts.rendering import BUILT_IN, NOW, OWN_FILE, admit, load_own, render

SECRETS = [Secret("secret", "key")]
MISTAKES = [
    ('delivery.timout = "1s"', "delivery.timout", 'Did you mean "timeout"?'),
    ('delivry.timeout = "1s"', "delivry", 'Did you mean "delivery"?'),
    ('timeout = "1s"', "timeout", "belongs under [delivery]"),
    ("delivery.timeout = 10", "delivery.timeout", 'as in "30s"'),
    ('delivery.timeout = "0s"', "delivery.timeout", "longer than zero"),
    ('delivery.waits = "5s"', "delivery.waits", "square brackets"),
    ('delivery.waits = ["5s", "soon"]', "delivery.waits[1]", 'as in "30s"'),
    ('delivery.waits = ["30s..15s"]', "delivery.waits[0]", 'write "15s..30s"'),
    ("delivery.jitter = 0.1", "delivery.jitter", '"100%"'),
    ("pause.after_failures = 0", "pause.after_failures", "between 1 and"),
    ('pause.after_failures = "5"', "pause.after_failures", "a whole number"),
    ('pause.meanwhile = "held"', "pause.meanwhile", 'Did you mean "hold"?'),
    ('time.zone = "America/Sao Paulo"', "time.zone", '"America/Sao_Paulo"'),
    ('id.prefix = "a.b"', "id.prefix", "letters, digits"),
    ('id.derived_from = ["type"]', "id.format", '"sha256"'),
    ('id = { format = "sha256", derived_from = ["tennant"] }', "id.derived_from", '"tenant"'),
    ('body.max_data = "8 megs"', "body.max_data", '"8MiB"'),
    ("""body.template = '{"a": "{tpye}", "d": {data}}'""", "body.template", 'Did you mean "type"?'),
    ("""body.template = '{"a": {id}, "d": {data}}'""", "body.template", "Put it in quotes"),
    ("""body.template = '{"d": "{data}"}'""", "body.template", "Remove the quotes"),
    ("""body.template = '{"d": {data},}'""", "body.template", "commas and quotes"),
    ("""body.template = '{ {sent_at.unix}: {data}}'""", "body.template", "a fixed name"),
    ("""body.template = '{"a{type}": {data}}'""", "body.template", "a fixed name"),
    ("""body.template = '{"a": 1}'""", "body.template", "Add {data}"),
    ("""body.template = '{"a": {data}, "a": 1}'""", "body.template", "Add {data}"),
    ('headers.X-Shop = "{tenant.shop}"', "headers.X-Shop", "Declare it under [tenant]"),
    ('headers.X-A = "a\\r\\nb: c"', "headers.X-A", "one line"),
    ('headers."X A" = "a"', 'headers."X A"', "not a header name"),
    ('headers.Host = "a"', "headers.Host", "Remove it"),
    ('headers.user-agent = "a"', "headers.user-agent", '"User-Agent"'),
    ('signatures.main.signs = "{id}"', "signatures", "signs {body}"),
    ('signatures.main.signs = "{attempt_id}{body}"', "signatures.main.signs", "Send it too"),
    ('signatures.main.value = "t={sent_at.unix}"', "signatures.main.value", "{signature} once"),
    ('signatures.main.value = "{sent_at.unix}{signatures}"', "signatures.main.value", "between them"),
    ('signatures.main.separator = "="', "signatures.main.separator", "inside a signature"),
    ('signatures.other.header = "X-A"', "signatures.other.signs", "missing"),
    ('signatures.other = { header = "X-A", signs = "{body}" }', "secret.overlap", "overlap = false"),
    ('events."a.b".group = "sale"', 'events."a.b".group', 'Did you mean "sales"?'),
    ('events."a.b".shape = "ordr"', 'events."a.b".shape', 'Did you mean "order"?'),
    ('[events.order.paid]\ngroup = "sales"', "events.order.paid", '[events."order.paid"]'),
    ('events."a.b".example = "{"', 'events."a.b".example', "not valid JSON"),
    ("""events."a.b".schema = '{"type": 1}'""", 'events."a.b".schema', "JSON Schema"),
    ('shapes.tag.parent.shape = "tag"', "shapes.tag.parent.shape", "contains itself"),
    ('shapes.tag.id.one_of = ["1"]', "shapes.tag.id.one_of", 'type = "string"'),
]


def complaint(text, **other_files):
    with pytest.raises(SetupError) as error:
        load_own(text, **other_files)
    return str(error.value)


def test_a_file_needs_only_a_body_and_a_signature():
    contract = load_own(OWN_FILE)
    headers, body = render(contract, SECRETS, id="1", data=b"{}")
    assert body == b'{"id":"1","data":{}}'
    assert headers["X-Signature"] == hmac.new(b"secret", body, "sha256").hexdigest()
    assert (contract.title, contract.timeout, len(contract.waits)) == ("acme", 15_000, 5)


def test_tables_merge_key_by_key_and_lists_are_replaced():
    contract = load_own(
        """
        extends = "base"
        delivery = { first_attempt_after = "1 min", waits = ["500ms", "15s..30s", "1h30m"] }
        pause.after_failures = false
        headers = { X-Codewo-Event = false, X-Extra = "100% {type}" }
        events."quote.accepted" = false
        """,
        base='extends = "codewo"\ndelivery.timeout = "2.5s"',
    )
    assert contract.waits == [(500, 500), (15_000, 30_000), (5_400_000, 5_400_000)]
    assert (contract.timeout, contract.first_attempt_after, contract.resend_new_id) == (2500, 60_000, True)
    assert contract.pause_reason(status_code=500, failures=99, failing_since=0, now=NOW) is None
    headers = render(contract, SECRETS).headers
    assert (headers["X-Extra"], headers.get("X-Codewo-Event")) == ("100% order.created", None)
    assert set(BUILT_IN["codewo"].event_types) - set(contract.event_types) == {"quote.accepted"}


def test_a_file_may_replace_the_built_in_contract_that_it_extends(tmp_path):
    (tmp_path / "standard.toml").write_text('extends = "standard"\ndelivery.timeout = "1s"')
    (tmp_path / ".#standard.toml").write_text("an editor's lock")
    (tmp_path / "notes.txt").write_text("not a contract")
    contracts = load_contracts(tmp_path)
    assert contracts.keys() == BUILT_IN.keys()
    assert (contracts["standard"].timeout, contracts["svix"].timeout) == (1000, 15_000)


def test_an_included_file_is_merged_and_blamed_for_its_own_mistakes(tmp_path):
    (tmp_path / "parts").mkdir()
    part = tmp_path / "parts" / "events.toml"
    (tmp_path / "acme.toml").write_text('extends = "standard"\ninclude = ["parts/events.toml"]')
    part.write_text("""events."a.b".schema = '{"required": ["n"]}'""")
    with pytest.raises(Invalid, match=r"data\.n is required"):
        admit(load_contracts(tmp_path)["acme"], b"{}", "a.b")
    part.write_text('events."a.b".lable.en = "A"')
    with pytest.raises(SetupError, match=re.escape(f"{part}: events")):
        load_contracts(tmp_path)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
        lambda text: text.replace(" = ", "\t=\t").replace("\n  ", "\n\t") + "\n\n",
    ],
    ids=["bom", "crlf", "notepad", "tabs"],
)
def test_however_a_file_is_saved_the_request_is_the_same(saved):
    text = re.sub("include = .*", "", (BUILT_IN_FOLDER / "cortecloud.toml").read_text(encoding="utf-8"))
    assert render(load_own(saved(text)), SECRETS, id="1") == render(BUILT_IN["cortecloud"], SECRETS, id="1")


@pytest.mark.parametrize(
    ("time", "written"),
    [
        ("digits = 0", "2026-09-28T15:30:23Z"),
        ("digits = 6", "2026-09-28T15:30:23.123000Z"),
        ('zone = "Asia/Kolkata"', "2026-09-28T21:00:23.123+05:30"),
    ],
)
def test_times_are_written_as_the_file_says(time, written):
    body = render(load_own(f'extends = "standard"\ntime.{time}'), SECRETS).body
    assert json.loads(body)["timestamp"] == written


@pytest.mark.parametrize(("text", "key", "suggestion"), MISTAKES, ids=[key for _, key, _ in MISTAKES])
def test_a_mistake_is_reported_with_file_key_and_suggestion(text, key, suggestion):
    said = complaint(f'extends = "codewo"\n{text}')
    assert f"acme.toml: {key}: " in said
    assert suggestion in said


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('extends = "codwo"', 'acme.toml: extends: there is no contract "codwo". Did you mean "codewo"?'),
        ('extends = "acme"', "circle (acme → acme)"),
        ("", "acme.toml: body: this key is missing"),
        ('title = "a"\ntitle = b', "line 2"),
        ('title = "ação"'.encode("cp1252"), "acme.toml: not valid TOML in UTF-8"),
        ('title = "a"'.encode("utf-16"), "acme.toml: not valid TOML in UTF-8"),
        ("a = " + "[" * 5000, "acme.toml: not valid TOML"),
        (f'extends = "standard"\nbody.template = "{"[" * 500_000}"', "nested too deeply"),
        ('include = ["absent.toml"]', "absent.toml: cannot be read"),
        (f"catalog.closed = true\n{OWN_FILE}", "acme.toml: catalog.closed"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_used_says_why(text, said):
    assert said in complaint(text)


def test_a_parents_mistake_is_the_parents():
    assert "base.toml: pause.on410" in complaint(
        'extends = "base"', base='extends = "codewo"\npause.on410 = true'
    )


def test_a_missing_folder_is_reported(tmp_path):
    with pytest.raises(SetupError, match="does not exist"):
        load_contracts(tmp_path / "absent")
