import ssl
import tempfile
import textwrap
from datetime import UTC, datetime
from ipaddress import ip_address

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from arauto.delivery.sender import check_tls_material
from arauto.errors import Invalid, SetupError

PRIVATE = trustme.CA()
CA_CERT = PRIVATE.cert_pem.bytes().decode()


def identity(name, authority=PRIVATE):
    issued = authority.issue_cert(name)
    return {
        "client_cert": "".join(part.bytes().decode() for part in issued.cert_chain_pems),
        "client_cert_key": issued.private_key_pem.bytes().decode(),
    }


def year(number):
    return datetime(number, 1, 1, tzinfo=UTC)


def self_signed(_authority):
    key = serialization.load_pem_private_key(PRIVATE.private_key_pem.bytes(), None)
    name = x509.Name.from_rfc4514_string("CN=receiver")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, year(2020), year(2990))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    return trustme.LeafCert(
        PRIVATE.private_key_pem.bytes(), certificate.public_bytes(serialization.Encoding.PEM), []
    )


CERTIFICATES = {
    "expired": (
        lambda ca: ca.issue_cert("127.0.0.1", not_after=year(2020)),
        "certificate_expired",
        "Renew it",
    ),
    "not yet valid": (
        lambda ca: ca.issue_cert("127.0.0.1", not_before=year(2990), not_after=year(2991)),
        "certificate_untrusted",
        "not valid yet",
    ),
    "wrong name": (lambda ca: ca.issue_cert("other.arauto.test"), "certificate_name", "covers 127.0.0.1"),
    "unknown authority": (lambda _: PRIVATE.issue_cert("127.0.0.1"), "certificate_untrusted", "not trusted"),
    "self-signed": (self_signed, "certificate_untrusted", "self-signed"),
}


@pytest.mark.parametrize(("issue", "code", "advice"), CERTIFICATES.values(), ids=CERTIFICATES)
async def test_a_bad_certificate_is_explained(lab, either_way, issue, code, advice):
    receiver = lab.receiver(context=lab.context(issue(lab.authority)))
    outcome = await lab.post(receiver.url())
    assert (outcome.error_code, outcome.own_fault, receiver.requests) == (code, False, [])
    assert advice in outcome.error


async def test_an_expired_certificate_is_dated_and_its_holder_gets_nothing(lab, either_way):
    expired = lab.authority.issue_cert("hooks.arauto.test", not_after=year(2020))
    receiver = lab.receiver(context=lab.context(expired, PRIVATE, ssl.CERT_OPTIONAL))
    identities, serve = [], receiver.serve
    receiver.serve = lambda connection, *rest: (
        identities.append(connection.getpeercert()),
        serve(connection, *rest),
    )
    client = PRIVATE.issue_cert("client.arauto.test")
    route = lab.route(
        receiver.url(host="hooks.arauto.test"),
        client_cert=client.cert_chain_pems[0].bytes().decode(),
        client_cert_key=client.private_key_pem.bytes().decode(),
    )
    for _ in range(2):
        assert (await lab.post(route)).error_detail == year(2020).date().isoformat()
    receiver.hang_up()
    await lab.until(lambda: all(connection.fileno() == -1 for connection in receiver.connections))
    assert (receiver.requests, any(identities)) == ([], False)


async def test_a_name_is_checked_against_the_certificate_and_not_its_address(lab, either_way):
    receiver = lab.receiver(context=lab.context(lab.authority.issue_cert("127.0.0.1")))
    assert (await lab.post(receiver.url())).ok
    assert (await lab.post(receiver.url(host="hooks.arauto.test"))).error_code == "certificate_name"


async def test_a_port_that_does_not_speak_tls(lab):
    receiver = lab.receiver(tls=False)
    receiver.serve = lambda connection, *_: connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    assert (await lab.post(f"https://127.0.0.1:{receiver.port}/")).error_code == "tls"


async def test_only_the_ca_file_adds_to_the_public_roots(lab, monkeypatch):
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        monkeypatch.setenv(name, str(lab.ca_file))
    lab.sender(ca_file=None)
    assert (await lab.post(lab.receiver().url())).error_code == "certificate_untrusted"


async def test_a_private_ca_is_trusted_for_its_endpoint_alone(lab, either_way):
    receiver = lab.receiver(context=lab.context(PRIVATE.issue_cert("127.0.0.1")))
    other = trustme.CA().cert_pem.bytes().decode()
    for _ in range(2):
        assert (await lab.post(receiver.url(), ca_cert=textwrap.indent(CA_CERT, "  "))).ok
        assert (await lab.post(receiver.url())).error_code == "certificate_untrusted"
        assert (await lab.post(receiver.url(), ca_cert=other)).error_code == "certificate_untrusted"
        assert (await lab.post(receiver.url(), **identity("a.test"))).error_code == "certificate_untrusted"
    assert [request.connection for request in receiver.requests] == [0, 0]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_a_client_certificate_is_shown_for_its_endpoint_alone(lab, either_way, version):
    context = lab.context(clients=PRIVATE, verify=ssl.CERT_OPTIONAL)
    context.maximum_version = version
    receiver = lab.receiver(context=context)
    materials = [identity("a.test"), {}, identity("b.test", PRIVATE.create_child_ca()), {"ca_cert": CA_CERT}]
    routes = [lab.route(receiver.url(), **material) for material in materials]
    for hang_up in (False, True, False):
        for route in routes:
            assert (await lab.post(route)).ok
        if hang_up:
            receiver.hang_up()
    assert [request.client_names for request in receiver.requests] == [["a.test"], [], ["b.test"], []] * 3
    assert [request.connection for request in receiver.requests] == [0, 1, 2, 3, 0, 1, 2, 3, 4, 5, 6, 7]


async def test_a_missing_or_rejected_client_certificate_is_explained(lab):
    url = lab.receiver(context=lab.context(clients=PRIVATE)).url()
    assert (await lab.post(url)).error == "The endpoint requires a client certificate."
    outcome = await lab.post(url, **identity("a.test", trustme.CA()))
    assert outcome.error == "The endpoint rejected the client certificate."
    outcome = await lab.post(url, **identity("a.test") | {"client_cert_key": "not a key"})
    assert outcome.error == "The client certificate or its key could not be loaded."


async def test_the_merged_roots_survive_a_cleaner_of_temporary_files(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sender, url = lab.sender(), lab.receiver().url()
    [merged] = tmp_path.iterdir()
    merged.unlink()
    assert (await lab.post(url)).own_fault
    assert (await lab.post(url)).ok
    await sender.close()
    assert list(tmp_path.iterdir()) == []


async def test_a_ca_file_without_certificates_is_a_setup_error(lab, tmp_path):
    (tmp_path / "text.pem").write_text("text")
    for name in ("text.pem", "missing.pem"):
        with pytest.raises(SetupError, match="ARAUTO_CA_FILE"):
            lab.sender(ca_file=tmp_path / name)


def test_material_is_checked_when_it_is_saved():
    certificate, key = identity("a.test").values()
    locked = serialization.load_pem_private_key(key.encode(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"passphrase"),
    )
    check_tls_material(certificate.replace("\n", "\r\n"), textwrap.indent(key, "  "), CA_CERT)
    for material, field, cause in [
        ((None, None, "text"), "ca_cert", "not a certificate"),
        ((key, key, None), "client_cert", "not a certificate"),
        ((None, key, None), "client_cert", "needs its client certificate"),
        ((certificate, " ", None), "client_cert_key", "needs its private key"),
        ((certificate, certificate, None), "client_cert_key", "not a private key"),
        ((certificate, locked.decode(), None), "client_cert_key", "passphrase"),
        ((CA_CERT, key, None), "client_cert_key", "does not match"),
    ]:
        with pytest.raises(Invalid, match=cause) as refusal:
            check_tls_material(*material)
        assert refusal.value.field == field
