import json
import logging
import signal

import pytest

from arauto.errors import SetupError
from arauto.settings import Settings
from arauto.store.opening import open_database
from arauto.telemetry.logs import configure_logs
from tests.support.api import API_KEY, SECRET_KEY
from tests.support.waiting import until

FORGERY = 'a "name"\n2027-01-01T00:00:00.000Z ERROR forged\r\x1b[2J\u2028 %s {x} ação \ud800'
SECRETS = {
    SECRET_KEY: SECRET_KEY,
    API_KEY: API_KEY,
    "p@ss/word-1": "password p@ss/word-1 was refused",
    "hunter2": "https://ana:hunter2@127.0.0.1/hook",
    "hunter3": "postgresql://127.0.0.1/db?password=hunter3",
    "ab" * 24: f"http://127.0.0.1/portal/#arp_{'ab' * 24}",
    "cd" * 24: f"ark_{'cd' * 24}",
    "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
}


@pytest.fixture
def logged(capsys, monkeypatch):
    """What the log has after one call of `log.error` from an `except` block."""
    root, ours = logging.getLogger(), logging.getLogger("arauto")
    levels = root.level, ours.level
    monkeypatch.setattr(root, "handlers", [])

    def log(form, text):
        url = "postgresql://arauto:p%40ss%2Fword-1@127.0.0.1/db"
        configure_logs(Settings(log_format=form, database=url, api_key=API_KEY, secret_key=SECRET_KEY))
        ours.error("Refused %s", text, exc_info=ValueError(text))
        return capsys.readouterr().err

    yield log
    root.setLevel(levels[0])
    ours.setLevel(levels[1])
    logging.captureWarnings(False)


def test_users_text_cannot_forge_a_line(logged):
    (line,) = logged("json", FORGERY).splitlines()
    assert json.loads(line)["message"] == f"Refused {FORGERY}"
    first, *rest = logged("text", FORGERY).splitlines()
    assert "ação" in first and "forged" in first
    assert rest and all(line.startswith("    ") and line.isprintable() for line in rest)
    assert first.isprintable()


@pytest.mark.parametrize("form", ["text", "json"])
def test_credentials_are_masked(logged, form):
    for secret, text in SECRETS.items():
        shown = logged(form, text)
        assert secret not in shown and shown.count("[hidden]") == 2


async def test_a_malformed_url_does_not_show_its_password():
    with pytest.raises(SetupError, match="malformed") as raised:
        await open_database("postgresql://127.0.0.1:hunter2/x@127.0.0.1/db", SECRET_KEY)
    assert "hunter2" not in str(raised.value)


async def test_a_servers_log_is_json_and_holds_no_credential(start_process, receiver):
    arauto = await start_process(log_format="json", log_level="debug")
    endpoint = await arauto.endpoint(
        receiver.url().replace("//", "//ana:hunter2@"), headers={"X-A": "hunter3"}
    )
    link = await arauto.call("POST", "acme/portal-links", {"role": "manage"})
    await arauto.http.get("/portal/", headers={"Authorization": f"Bearer {link['token']}"})
    receiver.answer(500)
    await arauto.publish()
    await receiver.wait()
    await until(lambda: "listening" in arauto.log)
    arauto.signal(signal.SIGTERM)
    assert await arauto.wait() == 0
    lines = [json.loads(line) for line in arauto.log.splitlines()]
    assert lines[-1].items() >= {"level": "info", "logger": "arauto", "process": arauto.process.pid}.items()
    for secret in ("hunter", endpoint["secret"], link["token"], API_KEY, SECRET_KEY, "[hidden]"):
        assert secret not in arauto.log
