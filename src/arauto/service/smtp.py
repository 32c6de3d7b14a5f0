"""The operator's mail server."""

import asyncio
import re
import ssl
from dataclasses import dataclass, field
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid, parseaddr
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote, urlsplit

lazy import aiosmtplib

from arauto.clock import SECOND, to_datetime
from arauto.errors import ArautoError, SetupError
from arauto.settings import Settings

TIMEOUT = 60 * SECOND
_PORTS = {"smtp": 587, "smtps": 465}
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# "=?" opens an encoded word, which the e-mail package would decode, line breaks and all.
_LOCAL_PART = re.compile(r"(?!.*=\?)[\w!#$%&'*+/=?^`{|}~.-]{1,64}")
_DOMAIN = re.compile(r"[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*")


class NotSent(ArautoError):
    def __init__(self, cause: object, *, final: bool) -> None:
        super().__init__(" ".join(str(cause).split()))
        self.final = final


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    implicit_tls: bool
    # None: if the server offers it.
    start_tls: bool | None
    username: str | None
    password: str | None = field(repr=False)
    sender: Address
    ca_file: Path | None

    async def send(self, to: str, subject: str, text: str, now: int) -> None:
        if (recipient := _address(to)) is None:
            raise NotSent("the creator's e-mail is not an address", final=True)
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = self.sender, recipient, subject
        message["Date"] = format_datetime(to_datetime(now))
        message["Message-ID"] = make_msgid(domain=self.sender.domain)
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(text, cte="quoted-printable")
        try:
            async with asyncio.timeout(TIMEOUT / SECOND):
                await aiosmtplib.send(
                    message,
                    sender=self.sender.addr_spec,
                    recipients=[recipient.addr_spec],
                    hostname=self.host,
                    port=self.port,
                    username=self.username,
                    password=self.password,
                    local_hostname=self.sender.domain,
                    use_tls=self.implicit_tls,
                    start_tls=self.start_tls,
                    tls_context=await asyncio.to_thread(self._trust),
                )
        except aiosmtplib.SMTPRecipientsRefused as error:
            (refusal,) = error.recipients
            raise NotSent(
                f"the recipient was refused with {refusal.code}", final=refusal.code >= 500
            ) from None
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            raise NotSent(str(error) or type(error).__name__, final=False) from None

    def _trust(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if self.ca_file:
            context.load_verify_locations(self.ca_file)
        return context


def mail_server(settings: Settings) -> MailServer | None:
    if settings.smtp_url is None:
        return None
    try:
        url = urlsplit(settings.smtp_url.get_secret_value().strip())
        port = url.port
    except ValueError:
        _bad_url()
    plain = (url.scheme, url.query) == ("smtp", "tls=off")
    stray = url.path.strip("/") or url.fragment or (url.query and not plain)
    if url.scheme not in _PORTS or not url.hostname or stray:
        _bad_url()
    name, address = parseaddr(settings.smtp_from or "")
    if (sender := _address(address, " ".join((name or settings.brand_name).split()))) is None:
        raise SetupError("ARAUTO_SMTP_FROM: ARAUTO_SMTP_URL needs a sender, as ADDRESS or as Name <ADDRESS>.")
    implicit_tls = url.scheme == "smtps"
    return MailServer(
        host=url.hostname,
        port=port or _PORTS[url.scheme],
        implicit_tls=implicit_tls,
        start_tls=False if implicit_tls or plain else None if url.hostname in _THIS_MACHINE else True,
        username=unquote(url.username) if url.username else None,
        password=unquote(url.password) if url.password else None,
        sender=sender,
        ca_file=settings.ca_file,
    )


def _bad_url() -> NoReturn:
    raise SetupError(
        "ARAUTO_SMTP_URL: write smtp://USER:PASSWORD@HOST:PORT for STARTTLS, or smtps://… for TLS from the start. "
        "Percent-encode / ? and # in the password. Add ?tls=off to smtp:// for a relay that has no TLS."
    ) from None


def _address(text: str, name: str = "") -> Address | None:
    local_part, _, domain = text.rpartition("@")
    try:
        domain = domain.encode("idna").decode()
    except UnicodeError:
        return None
    fits = _LOCAL_PART.fullmatch(local_part) and _DOMAIN.fullmatch(domain)
    return Address(name, local_part, domain) if fits else None
