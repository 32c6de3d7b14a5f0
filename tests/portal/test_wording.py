from string import Formatter
from types import SimpleNamespace
from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from arauto.delivery.outcome import ErrorCode
from arauto.errors import Invalid
from arauto.portal import highlighting
from arauto.portal.explanations import explain
from arauto.portal.wording import Wording
from tests.portal import sentences


def forms(text):
    return text if isinstance(text, tuple) else (text,)


def placeholders(text):
    return sorted((name, conversion) for _, name, _, conversion in Formatter().parse(text) if name)


def test_every_sentence_is_in_portuguese():
    catalog = {message.id: message.string for message in sentences.catalog() if message.id}
    assert set(sentences.sentences()) == set(catalog), "Run python -m tests.portal.sentences, then translate."
    for id, translation in catalog.items():
        for english, portuguese in zip(forms(id), forms(translation), strict=True):
            assert portuguese, english
            assert placeholders(portuguese) == placeholders(english), english


def test_a_refusal_translates_our_phrases_and_not_the_users_text():
    words = Wording("pt-BR", "UTC", 0)
    refusal = Invalid(
        "The URL must be public, but {address} is {reason}.", address="Test", reason="a loopback address"
    )
    assert words.refusal(refusal) == "A URL deve ser pública, mas Test é um endereço da própria máquina."


def test_every_failure_has_its_own_explanation():
    words = Wording("en", "UTC", 0)

    def cause(code, status=None, detail=None):
        return explain(words, SimpleNamespace(error_code=code, status_code=status, error_detail=detail)).cause

    assert len({cause(code, 500) for code in get_args(ErrorCode)}) == len(get_args(ErrorCode))
    assert cause("timeout", detail="10000") == "No answer in 10 s"
    assert all(str(status) in cause("status", status) for status in range(300, 1000))


def test_an_expired_certificate_shows_its_day_in_any_zone():
    def cause(locale, zone, detail):
        attempt = SimpleNamespace(error_code="certificate_expired", status_code=None, error_detail=detail)
        return explain(Wording(locale, zone, 0), attempt).cause

    for zone in ("America/Sao_Paulo", "Pacific/Kiritimati"):
        assert cause("en", zone, "2020-12-31") == "The certificate expired on Dec 31, 2020"
    assert cause("pt-BR", "UTC", "2020-12-31") == "O certificado venceu em 31/12/2020"
    # The day is hidden when it is also the value of one of the endpoint's headers.
    for detail in (None, "[hidden]"):
        assert cause("en", "UTC", detail) == "The certificate has expired"


def test_json_keeps_its_order_and_digits():
    shown = highlighting.json('{"z":1.10,"a":7615917337495251231}').striptags()
    assert shown == '{ "z": 1.10, "a": 7615917337495251231 }'


@given(st.text('<>&"\\:{}[], a1'))
def test_no_body_becomes_markup(text):
    for source in (text, f'{{"{text}":"{text}"}}'):
        shown = str(highlighting.json(source))
        assert shown.count("<") == 2 * shown.count('<span class="j-')
