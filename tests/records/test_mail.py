import asyncio
import email
import email.policy
import ssl
from contextlib import AsyncExitStack
from email.headerregistry import Address

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from arauto.errors import SetupError
from arauto.service import letters, smtp
from arauto.settings import Settings
from arauto.store import notices, tenants
from arauto.store.mailings import Mailing
from tests.records.rows import ONE_TRY, counts, query, write_contracts
from tests.support.marks import both_databases
from tests.support.waiting import until

SENDER = "Loja Ação <webhooks@loja.test>"
ANA = {"email": "ana@acme.test"}


class Mailbox:
    """An aiosmtpd handler. `replies` are given to the next recipients, in order."""

    def __init__(self):
        self.mails, self.replies, self.logins, self.tries = [], [], [], 0

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.tries += 1
        if self.replies:
            return self.replies.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        message.encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.mails.append(message)
        return "250 OK"

    def log_in(self, server, session, envelope, mechanism, data):
        self.logins.append((data.login, data.password))
        return AuthResult(success=True)


@pytest.fixture
async def start_mailbox(authority):
    async with AsyncExitStack() as stack:

        async def start(tls="starttls", issuer=authority, name="127.0.0.1"):
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            issuer.issue_cert(name).configure_cert(context)
            box = Mailbox()
            options = {"tls_context": context if tls == "starttls" else None, "auth_require_tls": False}
            server = await asyncio.get_running_loop().create_server(
                lambda: SMTP(box, hostname="mail.test", authenticator=box.log_in, **options),
                "127.0.0.1",
                0,
                ssl=context if tls == "implicit" else None,
            )
            stack.callback(server.close)
            scheme = "smtps" if tls == "implicit" else "smtp"
            box.url = f"{scheme}://ana%40loja:p%2Fw@127.0.0.1:{server.sockets[0].getsockname()[1]}"
            return box

        yield start


async def settle(arauto):
    """Also waits out an e-mail that the server's own turn of the chore is in the middle of."""
    await arauto.do_chores()
    claimed = arauto.clock.now() + 2 * smtp.TIMEOUT

    async def unclaimed():
        return not await query(arauto, "SELECT 1 FROM mailings WHERE due_at = $1", claimed)

    await until(unclaimed)


async def test_a_pause_is_mailed_and_a_tenants_text_stays_text(start_server, start_mailbox, receiver):
    box = await start_mailbox()
    arauto = await start_server(smtp_url=box.url, smtp_from=SENDER, locale="pt-BR", brand_name="Loja")
    name = "ERP\r\nBcc: eva@acme.test\r\n.\r\n=?utf-8?q?=0ABcc:_eva@acme.test?= {count}"
    await arauto.endpoint(receiver.url(), created_by=ANA, name=name)
    await arauto.endpoint(receiver.url(), created_by={"email": "=?utf-8?q?a=0ABcc:_eva?=@acme.test"})
    await arauto.endpoint(receiver.url())
    receiver.answer(410)
    await arauto.publish()
    await arauto.drain()
    await settle(arauto)

    (mail,) = box.mails
    assert (mail.recipients, mail["To"], mail["From"]) == (["ana@acme.test"], "ana@acme.test", SENDER)
    assert (mail["Subject"], mail["Bcc"]) == ("[Loja] Seu endpoint de webhooks foi pausado", None)
    lines = mail.get_content().splitlines()
    assert "410 Gone" in lines[0]
    assert {f"Endpoint: {' '.join(name.split())}", f"URL: {receiver.url()}"} <= set(lines)
    assert (mail.encrypted, box.logins) == (True, [(b"ana@loja", b"p/w")])


@both_databases
async def test_a_flood_of_exhausted_deliveries_makes_few_mails(
    start_server, start_mailbox, receiver, tmp_path
):
    box = await start_mailbox("implicit")
    folder = write_contracts(tmp_path, once=ONE_TRY)
    arauto = await start_server(smtp_url=box.url, smtp_from=SENDER, contracts_dir=folder)
    other = await start_server(smtp_url=box.url, smtp_from=SENDER, contracts_dir=folder, role="api")
    await arauto.tenant("once")
    await arauto.endpoint(receiver.url(), created_by=ANA)
    receiver.answer(500)
    box.replies = ["451 Try later"]
    event = await arauto.publish()
    await arauto.drain()
    await settle(arauto)
    await arauto.advance("59s")
    await settle(arauto)
    assert (box.tries, box.mails) == (1, [])
    await arauto.advance("1s")
    await asyncio.gather(settle(arauto), settle(other))
    (mail,) = box.mails
    assert (mail["Subject"], mail.encrypted) == ("[Arauto] A webhook could not be delivered", True)
    assert f"Event id: {event}" in mail.get_content()

    async def flood(tx):
        (endpoint,) = (await tenants.find(tx, "production", "acme")).endpoints.values()
        await notices.add(
            tx, arauto.clock.now(), "delivery.exhausted", [(endpoint, {"status_code": 500})] * 2500
        )

    await arauto.node.database.write(flood)
    await asyncio.gather(settle(arauto), settle(other))
    assert len(box.mails) == 1
    for _ in range(2):
        await arauto.advance("6h")
        await asyncio.gather(settle(arauto), settle(other))
    assert [mail["Subject"] for mail in box.mails[1:]] == ["[Arauto] 2500 webhooks could not be delivered"]
    assert "mailings" not in await counts(arauto)


@pytest.mark.parametrize(("reply", "tries"), [("550 No such user", 1), ("451 Try later", 7)])
async def test_a_mail_is_given_up(start_server, start_mailbox, receiver, reply, tries):
    box = await start_mailbox(tls=None)
    box.replies = [reply] * 20
    arauto = await start_server(smtp_url=box.url, smtp_from=SENDER)
    await arauto.endpoint(receiver.url(), created_by=ANA)
    receiver.answer(410)
    await arauto.publish()
    await arauto.drain()
    for _ in range(9):
        await settle(arauto)
        await arauto.advance("12h")
    assert box.tries == tries
    assert "mailings" not in await counts(arauto)


async def test_nothing_reaches_a_server_that_cannot_prove_who_it_is(start_mailbox, ca_file):
    for tls in ("starttls", "implicit"):
        for box in (
            await start_mailbox(tls, issuer=trustme.CA()),
            await start_mailbox(tls, name="other.test"),
        ):
            server = smtp.mail_server(Settings(smtp_url=box.url, smtp_from=SENDER, ca_file=ca_file))
            with pytest.raises(smtp.NotSent, match="certificate"):
                await server.send("ana@acme.test", "Subject", "Text", 0)
            assert (box.logins, box.tries) == ([], 0)
    box = await start_mailbox(tls=None)
    local = smtp.mail_server(Settings(smtp_url=box.url, smtp_from=SENDER))
    with pytest.raises(smtp.NotSent, match="STARTTLS"):
        await smtp.MailServer(**vars(local) | {"start_tls": True}).send("ana@acme.test", "Subject", "Text", 0)
    assert box.logins == []


def test_the_settings_are_checked_and_tls_is_required_of_another_machine():
    def server(url, sender=SENDER):
        return smtp.mail_server(Settings(smtp_url=url, smtp_from=sender))

    for url, wanted in {
        " SMTP://Mail.Test/ ": (587, False, True),
        "smtps://mail.test": (465, True, False),
        "smtp://mail.test:25?tls=off": (25, False, False),
        "smtp://localhost:25": (25, False, None),
    }.items():
        assert (server(url).port, server(url).implicit_tls, server(url).start_tls) == wanted
    assert server("smtp://mail.test", "a@ação.test").sender == Address("Arauto", "a", "xn--ao-siap.test")
    for url in (
        "mail.test:25",
        "https://mail.test",
        "smtp://u:hunter2/x@mail.test",
        "smtp://u:25#hunter2@mail.test",
        "smtp://mail.test?tls=no",
    ):
        with pytest.raises(SetupError, match="ARAUTO_SMTP_URL") as raised:
            server(url)
        assert "hunter2" not in str(raised.value)
    for sender in (None, "nobody"):
        with pytest.raises(SetupError, match="ARAUTO_SMTP_FROM"):
            server("smtp://mail.test", sender)


@pytest.mark.parametrize(("locale", "day"), [("en", "2027-02-01"), ("pt-BR", "01/02/2027")])
def test_every_letter_is_worded(locale, day):
    about = '{"endpoint_id": "ep_1", "name": "", "url": "https://erp.test", %s}'
    texts = [
        "\n".join(letters.write(Mailing(1, kind, waiting, about % details, "", 0, 0, "Acme"), locale, "Loja"))
        for kind, waiting, details in [
            *(("endpoint.paused", 2, f'"reason": "{reason}"') for reason in ("failures", "gone", "failing")),
            *(("delivery.exhausted", waiting, '"error": "Timed out."') for waiting in (1, 37)),
            *(
                ("deliveries.expiring", 1, f'"count": {n}, "expires_at": "2027-02-01T10:00:00Z"')
                for n in (1, 37)
            ),
        ]
    ]
    assert len(set(texts)) == 7
    assert not any("None" in text or "{" in text for text in texts)
    assert ["37" in text for text in texts[3:]] == [False, True, False, True]
    assert day in texts[-1]
