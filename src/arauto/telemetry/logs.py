"""Log lines, as text or JSON. No one's text can begin a line of its own, and credentials are masked."""

import json
import logging
import re
from datetime import UTC, datetime
from urllib.parse import unquote

from pydantic import SecretStr

from arauto.settings import Settings

_HIDDEN = "[hidden]"
_URL_PASSWORD = re.compile(r"(://[^\s:/]*:)(\S+)(?=@)")
_PASSWORD_PARAMETER = re.compile(r"(password=)([^\s&]+)", re.IGNORECASE)
# API keys, portal tokens, endpoints' secrets and Authorization headers.
_TOKEN = re.compile(r"(ark_|arp_|whsec_|whsk_|\bBearer |\bBasic )([\w+/=.~-]{16,})")
# Masking a shorter one everywhere would garble ordinary words, and so give it away.
_SHORTEST_SECRET = 8


def configure_logs(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter((_Json if settings.log_format == "json" else _Text)(_secrets_in(settings)))
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Below warnings, libraries log what they send and receive.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("arauto").setLevel(level)
    logging.captureWarnings(True)


def _secrets_in(settings: Settings) -> list[str]:
    """Longest first, since one may be part of another."""
    whole = [value.get_secret_value().strip() for _, value in settings if isinstance(value, SecretStr)]
    passwords = [
        form
        for text in (settings.database, *whole)
        for pattern in (_URL_PASSWORD, _PASSWORD_PARAMETER)
        for _, password in pattern.findall(text)
        for form in (password, unquote(password))
    ]
    return sorted({s for s in whole + passwords if len(s) >= _SHORTEST_SECRET}, key=len, reverse=True)


class _Lines(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__()
        self._secrets = secrets

    def fields(self, record: logging.LogRecord) -> dict[str, str | int | None]:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields: dict[str, str | int | None] = {
            "time": moment.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": self._masked(record.getMessage().strip()),
        }
        if record.exc_info:
            fields["exception"] = self._masked(self.formatException(record.exc_info))
        return fields

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        for pattern in (_URL_PASSWORD, _PASSWORD_PARAMETER, _TOKEN):
            text = pattern.sub(rf"\1{_HIDDEN}", text)
        return text


class _Json(_Lines):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.fields(record))


class _Text(_Lines):
    def format(self, record: logging.LogRecord) -> str:
        fields = self.fields(record)
        lines = [f"{fields['time']} {record.levelname} [{record.process}] {fields['message']}"]
        if exception := fields.get("exception"):
            lines += [f"    {line}" for line in str(exception).split("\n")]
        return "\n".join(map(_printable, lines))


def _printable(line: str) -> str:
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in line)
