import re

import pytest

from arauto.contracts import load_contracts
from arauto.workbench import capture
from tests.receiving.signing import BUILT_IN, CONTRACTS, FOLDER, arauto
from tests.support import verifiers


def test_list_has_the_built_in_contracts_and_the_folder_s():
    lines = arauto("contract", "list", "--contracts-dir", FOLDER).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:]] == sorted(CONTRACTS)
    assert re.search(r"^codewo +Codewo +11, closed +built in$", "\n".join(lines), re.MULTILINE)


def test_show_has_what_is_inherited():
    shown = arauto("contract", "show", "svix").stdout
    assert "webhook-signature: v1,{signature}" in shown
    assert "after failing for 5 days;" in shown
    assert arauto("contract", "show", "svix", "--source").stdout == CONTRACTS["svix"].path.read_text()


@pytest.mark.parametrize("parent", ["standard", "cortecloud"])
def test_a_new_contract_loads_as_written_and_with_its_examples_switched_on(tmp_path, parent):
    arguments = ["contract", "new", "acme", "--extends", parent, "--contracts-dir", tmp_path / "new"]
    assert arauto(*arguments).exit_code == 0
    path = tmp_path / "new" / "acme.toml"
    assert load_contracts(path.parent)["acme"].wire.body.text == CONTRACTS[parent].wire.body.text
    path.write_text(edited := re.sub(r"^# (?=\[|\S+ = )", "", path.read_text(), flags=re.MULTILINE))
    assert "x-signature" in load_contracts(path.parent)["acme"].wire.header_names
    assert "File exists" in str(arauto(*arguments).exception)
    assert path.read_text() == edited


def test_a_new_contract_stays_in_its_folder(tmp_path):
    assert "letters, digits" in str(arauto("contract", "new", "../up", "--contracts-dir", tmp_path).exception)


def test_preview_reproduces_cortecloud_s_published_example(tmp_path):
    (tmp_path / "data.json").write_bytes(
        b'\xef\xbb\xbf{\r\n "service_id": 456, "service_internal_code": "PED-789", "status": 6, "old_status": 4\r\n}'
    )
    options = {
        "--data": f"@{tmp_path}/data.json",
        "--id": "3f3584f349fc00fc06ad324d89bf976fac5dc0df043c3fe43868ad5b175aed98",
        "--occurred-at": "2026-08-04 09:00:00-03:00",
        "--secret": "sb_ws_exemplo",
        "--key-id": "sb_wk_exemplo",
        "--client-key": "token-do-cliente",
        "--url": "HTTPS://ERP.example.com:443/webhooks/cortecloud",
    }
    attributes = ["--attribute", "company_id=123", "--attribute", "company_internal_code=CENTRAL-01"]
    printed = arauto("contract", "preview", "cortecloud", *attributes, *sum(options.items(), ())).stdout
    assert printed.startswith("POST /webhooks/cortecloud HTTP/1.1\nHost: erp.example.com\n")
    assert 'signature="b184a379ea64a2af1210c4dd04e703b16f44e5227bc6c51f01b452f0c98020c6"' in printed
    assert "sha256=9608c5ca6278ceba4f977d55908b150b3d940e2cb6beb9945b41d00f3de4c962" in printed


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_independent_verifier_accepts_a_preview(name):
    secret = CONTRACTS[name].new_secret(0)
    options = ["-s", secret.value, *(["--key-id", secret.key_id] if secret.key_id else [])]
    sent = capture.read(arauto("contract", "preview", name, "--test", *options).stdout_bytes)
    assert verifiers.verify(
        name, headers=sent.headers, body=sent.body, secret=secret.value, key_id=secret.key_id, url=sent.url()
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--data", "{bad"], "not valid JSON"),
        (["--data", "{}"], "data.conversation is required"),
        (["--type", "order.nope"], "no event type"),
        (["--id", "1"], "format"),
        (["--test", "--data", "{}"], "takes no --data"),
        (["--client-key", "k"], "no client key"),
    ],
)
def test_preview_refuses_what_the_server_would(options, words):
    assert words in str(arauto("contract", "preview", "codewo", *options).exception)
