"""docs/contracts.md against the engine."""

import json
import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from arauto.contracts import spec
from arauto.contracts.reader import read
from arauto.contracts.urls import URL_NAMES
from arauto.contracts.values import getters
from tests.contracts.rendering import BUILT_IN, DATA, NOW, admit, load_own, render

PAGE = (Path(__file__).parents[2] / "docs" / "contracts.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
SECTIONS = dict(re.findall(r"^#+ (.*)\n((?:(?!#).*\n)*)", PAGE, re.MULTILINE))
TABLES = {
    "Top level": spec.Spec,
    "`[body]`": spec.Body,
    "`[time]`": spec.Time,
    "`[id]`": spec.Id,
    "`[signatures.NAME]`": spec.Signature,
    "`[secret]`": spec.SecretRules,
    "`[delivery]`": spec.Delivery,
    "`[pause]`": spec.Pause,
    "`[endpoints]`": spec.Endpoints,
    "`[history]`": spec.History,
    "`[test]`": spec.Test,
    "`[receiver]`": spec.Receiver,
    "`[[receiver.order]]`": spec.Order,
    "`[guide.notes.NAME]`": spec.Note,
    "`[guide.example]`": spec.GuideExample,
    "`[catalog]`": spec.Catalog,
    '`[events."NAME"]`': spec.Event,
    "Fields": spec.Field,
}


def rows(heading):
    lines = [line for line in SECTIONS[heading].splitlines() if line.startswith("| `")]
    return {line.split("`")[1]: [cell.strip() for cell in line.split("|")[2:-1]] for line in lines}


@pytest.mark.parametrize("number", range(4))
def test_an_example_loads_and_its_requests_verify(number):
    assert len(EXAMPLES) == 4
    contract = load_own(EXAMPLES[number])
    secret = contract.new_secret(NOW)
    request = render(contract, [secret], attributes='{"account":7}')
    assert contract.verify(*request, secret.value, now=NOW).data == json.loads(DATA)
    for type, entry in contract.event_types.items():
        assert admit(contract, entry.example, type) == entry.example


@pytest.mark.parametrize("heading", TABLES)
def test_every_key_is_listed_with_its_default(heading):
    listed = rows(heading)
    fields = {field.encode_name: field for field in msgspec.structs.fields(TABLES[heading])}
    own_section = {title.strip("`[]").split(".")[0] for title in TABLES} if heading == "Top level" else set()
    assert listed.keys() == fields.keys() - own_section
    for key, (default, _) in listed.items():
        field = fields[key]
        actual = field.default_factory() if callable(field.default_factory) else field.default
        assert (default == "required", default == "none") == (field.required, actual is None), key
        if re.fullmatch("`[^`]*`", default):
            assert read(field.type, tomllib.loads(f"value = {default[1:-1]}")["value"]) == actual, key


def test_every_placeholder_is_listed():
    for name in (*getters(spec.Time()), *URL_NAMES):
        assert f"`{{{re.sub(r'[.]unix.*', '', name)}}}`" in SECTIONS["Placeholders"]


def test_the_table_of_built_in_contracts():
    listed = rows("Built-in contracts")
    assert listed.keys() == BUILT_IN.keys()
    for name, (body, headers, attempts, types, attributes) in listed.items():
        contract = BUILT_IN[name]
        sent = render(contract, [contract.new_secret(NOW)], data=b"{}")
        assert re.findall("`(.*?)`", body) == list(json.loads(sent.body))
        assert set(re.findall("`(.*?)`", headers)) <= sent.headers.keys()
        assert int(attempts) == len(contract.waits) + 1
        assert types == (str(len(contract.event_types)) if contract.closed_catalog else "open")
        assert re.findall("`(.*?)`", attributes) == list(contract.spec.tenant)
